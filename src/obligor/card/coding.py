"""Rules compiled for speed.

Each input's values fall into a few *atoms* that no test tells apart: the stretches between cuts,
the codes, the categories, anything else, and blanks. The rules are applied to the atoms once.
After that, a row needs only its atoms and a table.
"""

from bisect import bisect_right
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from math import prod
from typing import TypeAlias

import numpy as np

from obligor.arrays import Floats, Ints, Mask
from obligor.card.rules import InCategories, InRange, IsCode, IsMissing, Rule, Test, inputs_of
from obligor.data.column_type import BOOLEANS, ColumnType
from obligor.data.text import Categories, Unspelt, category_key, cell_text
from obligor.engine import look_up, row_chunks

Values: TypeAlias = Floats | Categories

MAX_CELLS = 2**16


class NumberAxis:
    """Atoms of a number: the intervals, then the codes, then blank."""

    def __init__(self, tests: Sequence[Test]) -> None:
        ranges = [test for test in tests if isinstance(test, InRange)]
        self.cuts = sorted({end for r in ranges for end in (r.low, r.high) if end is not None})
        codes = sorted({test.value for test in tests if isinstance(test, IsCode)})
        self.codes = {code: len(self.cuts) + 1 + i for i, code in enumerate(codes)}
        self.blank = len(self.cuts) + 1 + len(codes)
        self._least = np.array([-np.inf, *self.cuts, *self.codes, np.nan])

    def passing(self, test: Test) -> Mask:
        """The atoms for which a test holds."""
        if isinstance(test, InCategories):
            raise ValueError(f"{test.input!r} is a number, but a rule tests it for categories")
        if isinstance(test, InRange):
            low, high = test.ends
            return (self._least >= low) & (self._least < high)
        atom = self.blank if isinstance(test, IsMissing) else self.codes[test.value]
        return np.asarray(np.arange(self.blank + 1) == atom)

    def atoms(self, values: Values) -> Ints:
        assert isinstance(values, np.ndarray)
        atoms = np.empty(len(values), dtype=np.min_scalar_type(self.blank))
        cuts = np.array(self.cuts, dtype=np.float64)[:, None]
        # Adding comparisons is several times faster than a binary search over so few cuts.
        for rows in row_chunks(len(values)):
            part, found = values[rows], atoms[rows]
            np.add.reduce((part >= cuts).view(np.uint8), axis=0, dtype=found.dtype, out=found)
            # NaN is below every cut and a code is in a known interval, so adding sets them too.
            if (blank := np.isnan(part)).any():
                found += blank.view(np.uint8) * found.dtype.type(self.blank)
            for code, atom in self.codes.items():
                step = found.dtype.type(atom - bisect_right(self.cuts, code))
                found += (part == code).view(np.uint8) * step
        return atoms

    def atom(self, value: float) -> int:
        if value != value:
            return self.blank
        return self.codes.get(value) or bisect_right(self.cuts, value)


class CategoryAxis:
    """Atoms of a category: the named ones, then any other, then blank."""

    def __init__(self, tests: Sequence[Test], case_sensitive: bool) -> None:
        self.case_sensitive = case_sensitive
        named = (v for test in tests if isinstance(test, InCategories) for v in test.values)
        keys = dict.fromkeys(category_key(value, case_sensitive) for value in named)
        self.named = {key: atom for atom, key in enumerate(keys)}
        self.blank = len(self.named) + 1
        # Other tools read the text 01 as a number, and Y as a flag.
        forms = [(form, atom) for key, atom in self.named.items() for form in _typed_forms(key)]
        times = Counter(form for form, _ in forms)
        self._typed = {form: atom for form, atom in forms if times[form] == 1}

    def passing(self, test: Test) -> Mask:
        """The atoms for which a test holds."""
        if isinstance(test, InRange | IsCode):
            raise ValueError(f"{test.input!r} is a category, but a rule tests it as a number")
        passing = np.zeros(self.blank + 1, dtype=bool)
        passing[-1 if isinstance(test, IsMissing) else [self.atom(v) for v in test.values]] = True
        return passing

    def atoms(self, values: Values) -> Ints:
        assert isinstance(values, Categories)
        by_value = np.array([self.atom(v) for v in values.values], np.min_scalar_type(self.blank))
        return look_up(by_value, values.codes)

    def atom(self, value: str | None) -> int:
        if value is None:
            return self.blank
        atom = self.named.get(category_key(value, self.case_sensitive))
        if atom is None and isinstance(value, Unspelt):
            atom = self._typed.get(value)
        return self.blank - 1 if atom is None else atom


def _typed_forms(key: str) -> Iterator[str]:
    if key.lower() in BOOLEANS:
        yield cell_text(BOOLEANS[key.lower()])
    with suppress(ValueError):
        yield cell_text(float(key))


class Coder:
    """One characteristic's rules as a table from cells, each a combination of atoms, to bins."""

    def __init__(self, rules: Sequence[Rule], types: Mapping[str, ColumnType]) -> None:
        tests = [test for rule in rules for test in rule.when]
        self.axes = {
            name: _axis([test for test in tests if test.input == name], name, types)
            for name in inputs_of(rules)
        }
        shape = [axis.blank + 1 for axis in self.axes.values()]
        if not shape or prod(shape) > MAX_CELLS:
            raise ValueError(
                f"rules must test an input, and tell at most {MAX_CELLS:,} cases apart"
            )
        bins = np.full(shape, -1)
        for rule in reversed(rules):
            if len(rule.when) == len(shape) == 1:
                bins[self.axes[rule.when[0].input].passing(rule.when[0])] = rule.bin
                continue
            passing = {
                name: np.ones(n, dtype=bool) for name, n in zip(self.axes, shape, strict=True)
            }
            for test in rule.when:
                passing[test.input] &= self.axes[test.input].passing(test)
            bins[np.ix_(*passing.values())] = rule.bin
        if (bins < 0).any():
            raise ValueError("some values, or blanks, fall in no bin")
        self.bins: Ints = bins.ravel()

    def cells(self, columns: Mapping[str, Values]) -> Ints:
        """Each row's cell."""
        (name, axis), *others = self.axes.items()
        cells = axis.atoms(columns[name])
        for name, axis in others:
            cells = cells.astype(np.uint16) * (axis.blank + 1) + axis.atoms(columns[name])
        return cells


def _axis(
    tests: Sequence[Test], name: str, types: Mapping[str, ColumnType]
) -> NumberAxis | CategoryAxis:
    if name not in types or types[name].kind == "date":
        raise ValueError(f"a rule tests {name!r}, which is not a number or category of the card")
    if types[name].kind == "number":
        return NumberAxis(tests)
    return CategoryAxis(tests, types[name].case_sensitive)
