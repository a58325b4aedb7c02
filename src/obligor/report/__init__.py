"""Charts, findings and pages. They format tables and compute no statistics."""
