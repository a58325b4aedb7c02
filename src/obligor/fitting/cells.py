"""Each loan's cell under the rules of several characteristics."""

from collections.abc import Mapping
from functools import partial

from obligor.arrays import Ints
from obligor.card.coding import Coder
from obligor.card.inputs import input_values
from obligor.card.rules import Rule
from obligor.data.column_type import ColumnType
from obligor.engine import Batch, parallel
from obligor.fitting.memo import Memo, Same


class Cells:
    """Codes typed batches. With a memo, a batch is coded once under the same rules."""

    def __init__(
        self, rules: Mapping[str, tuple[Rule, ...]], types: Mapping[str, ColumnType], memo: Memo
    ) -> None:
        self._types, self._memo = types, memo
        self.coders = {
            name: memo.recall(("coder", own, Same(types)), partial(Coder, own, types))
            for name, own in rules.items()
        }

    def of(self, batch: Batch) -> dict[str, Ints]:
        """Each row's cell in each characteristic. `coders[name].bins` gives the cell's bin."""

        def code(name: str) -> Ints:
            coder = self.coders[name]
            return coder.cells({n: input_values(batch[n], self._types[n])[0] for n in coder.axes})

        return self._memo.recall_each(
            {name: ("cells", Same(batch), Same(coder)) for name, coder in self.coders.items()},
            lambda names: dict(zip(names, parallel(code, names, len(batch)), strict=True)),
        )
