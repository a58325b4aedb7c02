"""The loan book over time."""
