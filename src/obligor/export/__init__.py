"""A card in other formats, each of which gives the card's own results, and probes to prove it."""

from obligor.card.points_table import points_table
from obligor.export.comparison import ProbeCheck, verify_probes
from obligor.export.excel import to_xlsx
from obligor.export.pmml import to_pmml
from obligor.export.probing import probes
from obligor.export.python import to_python
from obligor.export.sql import to_sql

__all__ = [
    "ProbeCheck",
    "points_table",
    "probes",
    "to_pmml",
    "to_python",
    "to_sql",
    "to_xlsx",
    "verify_probes",
]
