"""Labels, vintages and roll rates, against pandas."""


def run() -> None:
    """Labels, vintages and roll rates"""
