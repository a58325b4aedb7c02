"""The batch interface: the only code that knows where rows live."""

from obligor.engine.chunks import CACHED_ROWS, look_up, occurrences, row_chunks
from obligor.engine.joins import left_join
from obligor.engine.lazy import LazyRows
from obligor.engine.memory import MemoryRows
from obligor.engine.passes import watching
from obligor.engine.rows import (
    PLAIN_TEXT,
    Batch,
    ByKey,
    Rows,
    batches_of,
    collect,
    no_rows,
    numbered,
    stack,
)
from obligor.engine.sharing import sharing_passes
from obligor.engine.stream import Piece, spilled, streamed
from obligor.engine.threads import one_blas_thread, parallel

__all__ = [
    "CACHED_ROWS",
    "PLAIN_TEXT",
    "Batch",
    "ByKey",
    "LazyRows",
    "MemoryRows",
    "Piece",
    "Rows",
    "batches_of",
    "collect",
    "left_join",
    "look_up",
    "no_rows",
    "numbered",
    "occurrences",
    "one_blas_thread",
    "parallel",
    "row_chunks",
    "sharing_passes",
    "spilled",
    "stack",
    "streamed",
    "watching",
]
