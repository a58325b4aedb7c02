"""How often the diagnosis names a planted pattern, and how often it flags a calm book."""


def run() -> None:
    """Diagnosis of simulated books"""
