"""Speed of the metrics."""


def run() -> None:
    """Metrics on 1,000,000 rows."""
