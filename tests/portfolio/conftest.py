import polars as pl
import pytest

from obligor import portfolio, simulate


@pytest.fixture
def history():
    """A panel from {id: (first month, [days past due, ...])}.

    None is a month without a row, and "closed" or "written_off" is an exit.
    """

    def table(**loans):
        rows = [
            (name, first + step, *((None, cell) if isinstance(cell, str) else (cell, None)))
            for name, (first, cells) in loans.items()
            for step, cell in enumerate(cells)
            if cell is not None
        ]
        schema = {"id": pl.String, "month": pl.Int64, "dpd": pl.Int64, "exit": pl.String}
        return pl.DataFrame(rows, schema, orient="row")

    return table


@pytest.fixture
def columns():
    return {name: name for name in ("id", "month", "dpd", "exit")}


@pytest.fixture(scope="session")
def book():
    return simulate.book(150, months=30, seed=3)


@pytest.fixture(scope="session")
def panel(book):
    return portfolio.read_panel(book.panel, book.loans, **book.columns)
