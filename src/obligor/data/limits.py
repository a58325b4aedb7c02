"""Sizes past which a file is refused. Each is far above what a loan file needs."""

from obligor.errors import ObligorError

MAX_COLUMNS = 20_000
MAX_CELL_CHARACTERS = 100_000
MAX_RECORD_CHARACTERS = 2**27
MAX_UNPACKED_BYTES = 8 * 2**30
MAX_SHEET_CELLS = 300_000_000
# Loan files pack about tenfold. Small files are exempt, since they do no harm at any ratio.
MAX_PACKING_RATIO = 200
ALWAYS_UNPACKED_BYTES = 256 * 2**20


def check_columns(name: str, columns: int) -> None:
    """Refuse a table that is too wide."""
    if columns > MAX_COLUMNS:
        raise ObligorError(f"{name} has {columns:,} columns; the limit is {MAX_COLUMNS:,}.")


def check_unpacked(name: str, packed: int, unpacked: int, streamed: bool = False) -> None:
    """Refuse a file that is, or unpacks to, more than the limit."""
    limit = max(ALWAYS_UNPACKED_BYTES, MAX_PACKING_RATIO * packed)
    limit = limit if streamed else min(limit, MAX_UNPACKED_BYTES)
    if unpacked > limit:
        raise ObligorError(
            f"{name} holds more than {limit / 2**20:,.0f} MiB unpacked. The limit is "
            f"{MAX_PACKING_RATIO} times the packed size, and {MAX_UNPACKED_BYTES // 2**30} GiB for "
            "a file that is not streamed. Save it as Parquet."
        )


def long_cell(place: str) -> ObligorError:
    """The refusal of a cell that is too long."""
    return ObligorError(
        f"{place}: a cell is longer than the limit of {MAX_CELL_CHARACTERS:,} characters. "
        "A quote may be left open."
    )


def widening(columns: int) -> int:
    """Each column of a batch costs some calls, so a wide table's batches are this much larger."""
    return min(max(columns // 250, 1), 4)
