"""Coverage of intervals."""


def run() -> None:
    """Coverage of intervals and size of tests."""
