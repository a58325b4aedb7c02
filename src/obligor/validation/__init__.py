"""Evidence that a model works, as tables."""
