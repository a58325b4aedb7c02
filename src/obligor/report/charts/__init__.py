"""Charts of result tables, for the report and for notebooks."""
