"""Turn a characteristic's typed labels into rules, and name any gap or overlap."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass
from decimal import Decimal
from itertools import pairwise

from obligor.card.bin_text import Part, Span, Word, label_parts, plain_labels
from obligor.card.parts import Bin, Characteristic, Flag, Input
from obligor.card.rules import InCategories, InRange, IsCode, IsMissing, Rule
from obligor.data.column_type import BOOLEANS
from obligor.data.text import category_key, cell_text, clean
from obligor.errors import quoted

_LARGEST_PERCENTAGE = 2.0


@dataclass(frozen=True)
class _Interval:
    span: Span
    bin: int


def typed_characteristic(
    name: str, labels: Sequence[str], bins: Sequence[Bin], known: Input | None = None
) -> tuple[Characteristic, Input]:
    """A characteristic on the input of its own name. A fault is a ValueError."""
    labels, unit = (
        (labels, None) if known and known.kind != "number" else plain_labels(name, labels)
    )
    parts = [(part, at) for at, label in enumerate(labels) for part in label_parts(label)]
    for kind in ("missing", "other"):
        if len({at for part, at in parts if _is(part, kind)}) > 1:
            raise ValueError(f"{quoted(kind)} is listed twice")
    column = known or _input(name, [part for part, _ in parts]).model_copy(update={"unit": unit})
    for label in labels:
        _refuse_decimal_commas(label)
    if column.kind == "number":
        _refuse_thousands_points(labels)
    listed = [(p, at) for p, at in parts if not _is(p, "missing") and not _is(p, "other")]
    if column.kind == "number":
        rules, covers_all = _number_rules(name, listed)
    else:
        rules, covers_all = _category_rules(column, listed), False
    blank, other = (
        next((at for part, at in parts if _is(part, kind)), None) for kind in ("missing", "other")
    )
    bins = list(bins)
    if other is not None and not any(at == other for _, at in listed):
        bins[other] = bins[other].model_copy(update={"flag": bins[other].flag or "other"})
    unseen: Flag = "no_evidence" if column.kind == "number" else "other"
    if other is not None or not covers_all:
        rules.append(Rule(when=(), bin=add_unlisted(bins, unseen) if other is None else other))
    blank = add_unlisted(bins, "no_evidence") if blank is None else blank
    rules.insert(0, Rule(when=(IsMissing(input=name),), bin=blank))
    return Characteristic(name=name, rules=tuple(rules), bins=tuple(bins)), column


def _refuse_thousands_points(labels: Sequence[str]) -> None:
    """As it stands, 10.000 would be ten."""
    dotted = re.findall(r"\d*\.\d+", " ".join(labels))
    in_thousands = all(re.fullmatch(r"[1-9]\d{0,2}\.\d{3}", each) for each in dotted)
    if in_thousands and (round_ := next((each for each in dotted if each[-1] == "0"), None)):
        raise ValueError(
            f"{quoted(round_)} could be thousands or a decimal. Write {round_.replace('.', '')} "
            f"or {float(round_):g}"
        )


def _refuse_decimal_commas(label: str) -> None:
    """As it stands, < 2,5 would be < 2 or 5."""
    dotted = label_parts(re.sub(r"(?<=\d),(?=\d)", ".", label))
    is_range = len(dotted) == 1 and isinstance(dotted[0], Span) and not dotted[0].is_point
    if is_range and len(label_parts(label)) > 1:
        raise ValueError(f"write the decimals of {quoted(label)} with a point, not a comma")


def add_unlisted(bins: list[Bin], flag: Flag) -> int:
    """Add a bin for values that the card does not list: the lowest points, and a flag."""
    lowest = min(bins, key=lambda each: each.exact)
    bins.append(Bin(points=lowest.points, points_exact=lowest.points_exact, flag=flag))
    return len(bins) - 1


def _is(part: Part, kind: str) -> bool:
    return isinstance(part, Word) and part.kind == kind


def _input(name: str, parts: Sequence[Part]) -> Input:
    spans = [part for part in parts if isinstance(part, Span)]
    words = [part.text.lower() for part in parts if _is(part, "category")]
    is_number = any(not each.is_point for each in spans) or any(_is(p, "code") for p in parts)
    if is_number or (spans and not words):
        if any("%" in each.text for each in spans):
            # Then 35 where 35% was meant is invalid, and not the top bin.
            ends = [abs(float(e)) for s in spans for e in (s.low, s.high) if e.is_finite()]
            largest = max(_LARGEST_PERCENTAGE, math.ceil(2 * max(ends)))
            return Input(name=name, kind="number", percent=True, largest_fraction=largest)
        largest_end = max((e for s in spans for e in (s.low, s.high) if e.is_finite()), default=0)
        return Input(name=name, kind="number", takes_percent=largest_end <= _LARGEST_PERCENTAGE)
    if not spans and not words:
        return Input(name=name, kind="text")
    truths = [BOOLEANS.get(word) for word in words]
    is_flag = not spans and len(truths) == 2 and set(truths) == {True, False}
    return Input(name=name, kind="boolean" if is_flag else "text")


def _category_rules(column: Input, parts: Sequence[tuple[Part, int]]) -> list[Rule]:
    homes: dict[str, int] = {}
    values: dict[int, list[str]] = {}
    for part, at in parts:
        if (text := clean(part.text, column.blanks)) is None:
            raise ValueError(f"{quoted(part.text)} is read as a blank, so it cannot be a category")
        if homes.setdefault(category_key(text, column.case_sensitive), at) != at:
            raise ValueError(f"the category {quoted(text)} is in two bins")
        values.setdefault(at, []).append(text)
    return [
        Rule(when=(InCategories(input=column.name, values=tuple(own)),), bin=at)
        for at, own in values.items()
    ]


def _number_rules(name: str, parts: Sequence[tuple[Part, int]]) -> tuple[list[Rule], bool]:
    """Codes, then intervals, and whether those run from minus to plus infinity."""
    codes, intervals = [], []
    for part, at in parts:
        if isinstance(part, Span):
            if part.low > part.high or (part.is_point and not (part.has_low and part.has_high)):
                raise ValueError(f"the bin {quoted(part.text)} holds no number")
            intervals.append(_Interval(part, at))
        elif part.kind == "code":
            codes.append((float(part.text), at))
        else:
            raise ValueError(
                f"cannot read {quoted(part.text)} as numbers, as its other bins are. Write such as "
                '< 25, 25 - 34, [25, 35) or 35+; or put every category in "quotes"'
            )
    chain = _without_codes(sorted(intervals, key=lambda e: (e.span.low, e.span.high)))
    codes += [(float(each.span.low), each.bin) for each in intervals if each not in chain]
    values = [value for value, _ in codes]
    if twice := [value for value in values if values.count(value) > 1]:
        raise ValueError(f"the value {cell_text(twice[0])} is in two bins")
    rules = [Rule(when=(IsCode(input=name, value=value),), bin=at) for value, at in codes]
    if not chain:
        return rules, False
    first, last = chain[0].span, chain[-1].span
    cuts = [_cut(first.low, past=not first.has_low)]
    cuts += [_meeting(below.span, above.span) for below, above in pairwise(chain)]
    cuts += [_cut(last.high, past=last.has_high)]
    for each, (low, high) in zip(chain, pairwise(cuts), strict=True):
        rules.append(Rule(when=(InRange(input=name, low=low, high=high),), bin=each.bin))
    return rules, cuts[0] is None and cuts[-1] is None


def _without_codes(intervals: list[_Interval]) -> list[_Interval]:
    """A lone number is a special code, unless it lies between intervals or leads up to them."""
    wide = [each.span for each in intervals if not each.span.is_point]
    if not wide:
        return []

    def is_within_an_open_end(point: Decimal) -> bool:
        return any(s.low < point < s.high and (s.high - s.low).is_infinite() for s in wide)

    chain = [e for e in intervals if not (e.span.is_point and is_within_an_open_end(e.span.low))]
    bounds = [n for n, each in enumerate(chain) if not each.span.is_point]
    start, end = bounds[0], bounds[-1]
    while start and _gap(chain[start - 1].span, chain[start].span) is None:
        start -= 1
    while end + 1 < len(chain) and _gap(chain[end].span, chain[end + 1].span) is None:
        end += 1
    return chain[start : end + 1]


def _cut(end: Decimal, past: bool) -> float | None:
    """Bins are [low, high), so an end that belongs below lies just past the number."""
    if end.is_infinite():
        return None
    return math.nextafter(float(end), math.inf) if past else float(end)


def _gap(below: Span, above: Span) -> str | None:
    """What neither bin holds. 25 - 34 meets 35+, as they differ by one in the last digit typed."""
    if below.high > above.low:
        return None
    if below.high == above.low:
        return None if below.has_high or above.has_low else f"{below.high:f}"
    places = min(int(end.as_tuple().exponent) for end in (below.high, above.low))
    next_to = above.low - below.high == Decimal(1).scaleb(min(places, 0))
    if next_to and below.has_high and above.has_low:
        return None
    return f"the values between {below.high:f} and {above.low:f}"


def _meeting(below: Span, above: Span) -> float | None:
    both = f"the bins {quoted(below.text)} and {quoted(above.text)}"
    if below.high > above.low:
        raise ValueError(f"{both} overlap")
    if below.high == above.low and below.has_high and above.has_low:
        raise ValueError(
            f"{both} overlap: both hold {above.low:f}. Say which does, such as with "
            f"[{below.low:f}, {below.high:f})"
        )
    if gap := _gap(below, above):
        raise ValueError(f"{both} leave a gap: no bin holds {gap}")
    return _cut(above.low, past=not above.has_low)
