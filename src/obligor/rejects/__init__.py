"""Reject inference: what a card trained on approved loans assumes of those who were declined."""
