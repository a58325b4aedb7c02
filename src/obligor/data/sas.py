"""Read a SAS data set."""

from io import BytesIO

import polars as pl

from obligor.data.extras import from_extra
from obligor.data.frames import to_polars
from obligor.errors import ObligorError

_SIGNATURE = bytes.fromhex("c2ea8160b31411cfbd92080009c7318c181f1011")


def is_sas(content: bytes) -> bool:
    return content[12:32] == _SIGNATURE


def read_sas(content: bytes, name: str, encoding: str | None) -> pl.DataFrame:
    """The rows of a .sas7bdat file. Dates are dates, and `.` and `.A` to `.Z` are blank."""
    reader = from_extra("pyreadstat", "sas", f"Reading {name}")
    try:
        frame, _ = reader.read_sas7bdat(BytesIO(content), encoding=encoding, output_format="polars")
    except (reader.ReadstatError, reader.PyreadstatError, UnicodeError, OverflowError) as error:
        raise ObligorError(f"{name} is not a readable SAS data set: {error}.") from None
    return to_polars(frame, name)
