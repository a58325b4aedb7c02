"""The record of what a modeller changed by hand, and why."""

from obligor.study.values import Settings


class Change(Settings):
    """One change to a column's bins or selection. It is a record, and changes no result."""

    column: str
    """The column that was changed."""
    change: str
    """What was done, in words."""
    reason: str = ""
    """Why. The model report lists it."""
