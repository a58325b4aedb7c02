"""The batch interface: the only code that knows where rows live."""

from obligor.engine.chunks import CACHED_ROWS, look_up, row_chunks
from obligor.engine.memory import MemoryRows
from obligor.engine.rows import Batch, ByKey, Rows, collect
from obligor.engine.threads import one_blas_thread, parallel

__all__ = [
    "CACHED_ROWS",
    "Batch",
    "ByKey",
    "MemoryRows",
    "Rows",
    "collect",
    "look_up",
    "one_blas_thread",
    "parallel",
    "row_chunks",
]
