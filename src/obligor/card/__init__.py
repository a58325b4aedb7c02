"""The card as a value: its rules, its file, and scoring."""
