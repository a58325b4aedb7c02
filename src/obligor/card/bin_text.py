"""Read a bin's label as people write it: `< 25`, `25 - 34`, `[25, 35)`, `35+`, `OWN`, `other`."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from decimal import Decimal
from typing import Literal, TypeAlias

from obligor.data.text import BLANKS

_MOST_DECADES = 100
_SIGNS = str.maketrans({"≤": "<=", "≥": ">=", "–": "-", "—": "-", "−": "-", "∞": "inf"})
_DIGITS = r"(?:[1-9]\d{0,2}(?:,\d{3})+|\d+)(?:\.\d+)?|\.\d+"
_NUMBER = rf"([-+]?(?:inf(?:inity)?|[$£€]?(?:{_DIGITS})(?:e[-+]?\d{{1,3}})?(?: ?%|k)?))"
_SCORECARDPY = "%,%"
_OPEN_ENDS = "less|under|below|fewer|younger|more|over|above|up|older"
_UNIT = re.compile(r" ?\b(year|month|day)s?\b", re.IGNORECASE)
_OTHER = ("other", "others", "all other", "all others", "else", "otherwise")
_MISSING = ("missing", "blank", *BLANKS)
_QUOTED = '"[^"]*"|“[^“”]*”'
_NEEDS_QUOTES = re.compile(
    rf'[,;"“]|(?:^|\s)or(?:\s|$)|^(?:code|special|=) ?{_NUMBER}$', re.IGNORECASE
)
# Each form, and whether its low and high ends are included. None is an open end.
_FORMS: tuple[tuple[str, bool | None, bool | None], ...] = (
    (r"(?:x ?<|<|under|below|less than) ?#", None, False),
    (r"(?:x ?<=|<=|=<|up to|at most) ?#", None, True),
    (r"# (?:or|and) (?:less|under|below|fewer|younger)", None, True),
    (r"(?:x ?>|>|over|above|more than) ?#", False, None),
    (r"# ?< ?x", False, None),
    (r"(?:x ?>=|>=|=>|from|at least) ?#", True, None),
    (r"#(?: ?\+| plus| ?<= ?x| (?:or|and) (?:more|over|above|up|older))", True, None),
    (r"# ?(?:- ?<|to ?<|to under|<= ?x ?<) ?#", True, False),
    (r"# ?< ?x ?<= ?#", False, True),
    (r">= ?# (?:and|to|&) < ?#", True, False),
    (r"> ?# (?:and|to|&) <= ?#", False, True),
    (r">= ?# (?:and|to|&) <= ?#", True, True),
    (r"# ?(?:-|to|~|\.\.|<= ?x ?<=) ?#", True, True),
    (r"#", True, True),
)


@dataclass(frozen=True)
class Span:
    """Numbers from low to high, with the digits that were typed."""

    text: str
    low: Decimal
    high: Decimal
    has_low: bool
    has_high: bool

    @property
    def is_point(self) -> bool:
        return self.low == self.high


@dataclass(frozen=True)
class Word:
    """A part of a label that is no interval."""

    kind: Literal["missing", "other", "code", "category"]
    text: str


Part: TypeAlias = Span | Word


def label_parts(label: str) -> list[Part]:
    """The intervals, categories and words that a label lists. Quotes make a category.

    >>> [type(each).__name__ for each in label_parts('[1, 2) or missing')]
    ['Span', 'Word']
    >>> [each.text for each in label_parts('OWN, "rent, shared"')]
    ['OWN', 'rent, shared']
    """
    if _SCORECARDPY in label:
        listed = map(str.strip, label.split(_SCORECARDPY))
        return [_span(e) or Word("missing" if e == "missing" else "category", e) for e in listed]
    parts: list[Part] = []
    for piece in _split(label, rf"\sor\s+(?!\s|(?:{_OPEN_ENDS})$)"):
        if whole := _span(piece):
            parts.append(whole)
        else:
            parts += [_span(each) or _word(each) for each in _split(piece, "[,;]")]
    return parts


def plain_labels(name: str, labels: Sequence[str]) -> tuple[list[str], str | None]:
    """Labels without the name in `age < 25` or the word in `25 - 34 years`, and that word.

    A word stays unless the labels are all ranges that could meet, since `< 1 year`, `3 years` and
    `10+ years` are more often categories.

    >>> plain_labels("age", ["age < 25", "25+ years", "missing"])
    (['x < 25', '25+', 'missing'], 'year')
    """
    own = re.compile(rf"(?<!\w){re.escape(name)}(?!\w)", re.IGNORECASE)
    named = [plain if _span(plain := own.sub("x", each)) else each for each in labels]
    bare = [_UNIT.sub("", each) for each in named]
    units = {word.lower() for each in named for word in _UNIT.findall(each)}
    parts = [part for each in bare for part in label_parts(each)]
    spans = [part for part in parts if isinstance(part, Span) and not part.is_point]
    others = [part for part in parts if isinstance(part, Word) and part.kind != "category"]
    could_meet = any((s.high - s.low).is_finite() or s.low == spans[0].high for s in spans)
    if len(units) == 1 and could_meet and len(spans) + len(others) == len(parts):
        return bare, units.pop()
    return named, None


def category_label(category: str) -> str:
    """A category as a label lists it: in quotes, if it would be read as something else.

    >>> print(*map(category_label, ["Rent", "Other", "Rent or board"]))
    Rent "Other" "Rent or board"
    """
    if _NEEDS_QUOTES.search(category) or category.lower() in (*_OTHER, *_MISSING):
        return '"' + category.replace('"', '""') + '"'
    return category


def _split(text: str, separator: str) -> list[str]:
    """A quotation mark that nothing closes, as in 5" disk, is an ordinary character."""
    found = re.finditer(f"{_QUOTED}|(?P<gap>{separator})", text, re.IGNORECASE)
    ends = [0, *(end for each in found if each["gap"] for end in each.span()), len(text)]
    pieces = (text[start:end].strip() for start, end in zip(ends[::2], ends[1::2], strict=True))
    return list(filter(None, pieces))


def _word(text: str) -> Word:
    if quoted := re.fullmatch(r'["“](.+)["”]', text, re.DOTALL):
        return Word("category", quoted[1].replace('""', '"').strip())
    if code := re.fullmatch(rf"(?:code|special|=) ?{_NUMBER}", text.lower()):
        return Word("code", str(_number(code[1])))
    lower = text.lower()
    return Word(
        "other" if lower in _OTHER else "missing" if lower in _MISSING else "category", text
    )


def _number(text: str) -> Decimal:
    """`5%` is 0.05, and `30k` is 30000."""
    number = Decimal(re.sub(r"[$£€,%k ]", "", text))
    if number.is_finite() and abs(number.adjusted()) > _MOST_DECADES:
        raise ValueError(f"the number {text} is too large or too small")
    return number * 1000 if text.endswith("k") else number.scaleb(-2 * text.endswith("%"))


def _span(label: str) -> Span | None:
    text = " ".join(label.lower().translate(_SIGNS).split())
    if found := re.fullmatch(rf"([\[(]) ?{_NUMBER} ?[,;~] ?{_NUMBER} ?([\])])", text):
        return _between(label, found[2], found[3], found[1] == "[", found[4] == "]")
    for form, has_low, has_high in _FORMS:
        if found := re.fullmatch(form.replace("#", _NUMBER), text):
            low = "-inf" if has_low is None else found[1]
            high = "inf" if has_high is None else found.groups()[-1]
            return _between(label, low, high, bool(has_low), bool(has_high))
    return None


def _between(label: str, low: str, high: str, has_low: bool, has_high: bool) -> Span:
    if high[-1] in "%k" and low[-1].isdigit() and not (high[-1] == "k" and _number(low) >= 1000):
        low += high[-1]  # 10 - 20% is from 10% to 20%
    return Span(label, _number(low), _number(high), has_low, has_high)
