"""Wire the steps together, and write their results."""
