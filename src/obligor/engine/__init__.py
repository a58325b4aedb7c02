"""The batch interface: the only code that knows where rows live."""

from obligor.engine.memory import MemoryRows
from obligor.engine.rows import Batch, ByKey, Rows, collect
from obligor.engine.threads import parallel, row_chunks

__all__ = ["Batch", "ByKey", "MemoryRows", "Rows", "collect", "parallel", "row_chunks"]
