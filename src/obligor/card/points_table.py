"""A card as a table of characteristic, bin and points: written by Obligor, or typed by hand."""

import json
import re
from dataclasses import dataclass
from typing import Any

import polars as pl

from obligor.card.model import Card
from obligor.card.parts import Bin, Characteristic, Derived, Input, Points
from obligor.card.policy import Policy
from obligor.card.rules import Rule
from obligor.card.table import BASE
from obligor.card.typed_bins import typed_characteristic
from obligor.data.names import Names, name_key, tidy_name
from obligor.data.numbers import parse_number
from obligor.data.sheets import open_table_with
from obligor.data.table import Source, Table, row_place
from obligor.data.text import cell_text
from obligor.data.typed import type_table
from obligor.engine import collect
from obligor.errors import ObligorError, listed, quoted
from obligor.study.reading import Reading
from obligor.study.values import Value

_REQUIRED = {
    "characteristic": ("characteristic", "variable", "feature"),
    "bin": ("bin", "attribute"),
    "points": ("points", "score"),
}
_OPTIONAL = ("points_exact", "flag", "details")
_SETTINGS = {
    **dict.fromkeys(("base", "base_points", "basepoints", "intercept", "constant"), "base"),
    **dict.fromkeys(("cutoff", "cut_off"), "cutoff"),
    **dict.fromkeys(("approve_from", "approval_from"), "approve_from"),
    **{name: name for name in ("score", "odds", "pdo")},
}
_CARD_DETAILS = {"inputs", "derived", "scale", "calibration", "id", "policy", "reasons"}


def points_table(card: Card) -> pl.DataFrame:
    """The card's bins and points. `details` holds, as JSON, what the labels cannot say."""
    baselines = {"baselines": card.compiled.reasons.baselines}
    whole = card.model_copy(update={"reasons": card.reasons.model_copy(update=baselines)})
    details = whole.model_dump(mode="json", include=_CARD_DETAILS, exclude_none=True)
    details["inputs"] = [e.model_dump(mode="json", exclude_defaults=True) for e in card.inputs]
    rows: list[tuple[Any, ...]] = [
        (BASE, "all", card.base.points, card.base.exact, None, json.dumps(details))
    ]
    for each in card.characteristics:
        own = each.model_dump(mode="json", include={"name", "rules"}, exclude_none=True)
        own["refuse"] = [at for at, bin_ in enumerate(each.bins) if bin_.refuse]
        rows += [
            (each.name, label, b.points, b.exact, b.flag, None if at else json.dumps(own))
            for at, (label, b) in enumerate(zip(each.labels, each.bins, strict=True))
        ]
    types = [pl.String, pl.String, pl.Int64, pl.Float64, pl.String, pl.String]
    return pl.DataFrame(rows, dict(zip([*_REQUIRED, *_OPTIONAL], types, strict=True)), orient="row")


class _Features(Value, extra="ignore"):
    """What reading the bins needs of the base row's details."""

    inputs: tuple[Input, ...] = ()
    derived: tuple[Derived, ...] = ()


class _Stored(Value):
    """The details of a characteristic."""

    name: str
    rules: tuple[Rule, ...]
    refuse: tuple[int, ...] = ()


@dataclass(frozen=True)
class _Row:
    place: str
    characteristic: str
    bin: str
    points: float
    exact: float | None
    flag: str
    details: dict[str, Any]

    @property
    def setting(self) -> str | None:
        """A row such as `cutoff` has no bin, so a characteristic may still have that name."""
        if self.bin.lower() not in ("", "all", "nan"):
            return None
        return _SETTINGS.get(name_key(self.characteristic.strip("()")))

    def whole(self) -> int:
        if self.points != round(self.points):
            raise ObligorError(
                f"{self.place}: {cell_text(self.points)} is not a whole number of points. Round "
                "it, and keep the decimals in a column points_exact."
            )
        return round(self.points)

    def as_bin(self) -> Bin:
        values = {"points": self.whole(), "points_exact": self.exact, "flag": self.flag or None}
        return Bin.checked(values, self.place)


def read_points_table(source: Source, reading: Reading | None = None) -> Card:
    """The card in a CSV or Excel file, or in a table in memory."""
    reading = reading or Reading()
    table = open_table_with(source, reading, lambda names: all(_found(names).values()))
    settings: dict[str, _Row] = {}
    groups: dict[str, list[_Row]] = {}
    for row in _rows(table, reading):
        if row.setting is None:
            groups.setdefault(name_key(row.characteristic), []).append(row)
        elif settings.setdefault(row.setting, row) is not row:
            raise ObligorError(f"{row.place}: {quoted(row.characteristic)} is given twice.")
    if not groups:
        raise ObligorError(f"{table.name} has no bins.")
    parts = dict(settings["base"].details) if "base" in settings else {}
    features = _Features.checked(parts, f"{table.name}: the details are damaged")
    inputs = {each.name: each for each in features.inputs}
    derived = [each.name for each in features.derived]
    characteristics = []
    for rows in groups.values():
        if stored := _as_exported(rows):
            characteristics.append(stored)
            continue
        name = rows[0].characteristic
        known = Input(name=name, kind="number") if name in derived else inputs.get(name)
        characteristic, column = _as_typed(table.name, rows, known)
        characteristics.append(characteristic)
        inputs |= {} if name in derived else {name: column}
    parts |= {"inputs": list(inputs.values()), "characteristics": characteristics}
    card = Card.checked(parts | _base_and_scale(settings, table.name), table.name)
    cutoff, approve_from = (
        settings[key].whole() if key in settings else None for key in ("cutoff", "approve_from")
    )
    return with_cutoff(card, cutoff, approve_from)


def with_cutoff(card: Card, cutoff: int | None, approve_from: int | None = None) -> Card:
    """The card, declining under `cutoff` and sending scores under `approve_from` to review."""
    if cutoff is None and approve_from is None:
        return card
    if cutoff is None:
        cutoff = card.policy.cutoff if card.policy else approve_from
    approve_from = cutoff if approve_from is None else approve_from
    changes = {"cutoff": cutoff, "approve_from": approve_from, "chosen_by": "given"}
    policy = Policy.checked({**dict(card.policy or {}), **changes})
    # Baselines belong to a cut-off.
    return card.model_copy(update={"policy": policy, "reasons": {"texts": card.reasons.texts}})


def _base_and_scale(settings: dict[str, _Row], where: str) -> dict[str, Any]:
    parts: dict[str, Any] = {}
    if base := settings.get("base"):
        parts["base"] = Points.checked({"points": base.whole(), "points_exact": base.exact}, where)
    scale = {key: settings[key].points for key in ("score", "odds", "pdo") if key in settings}
    return parts | ({"scale": scale} if scale else {})


def _as_exported(rows: list[_Row]) -> Characteristic | None:
    """The stored rules, unless someone has changed the labels since."""
    if (row := next((row for row in rows if row.details), None)) is None:
        return None
    damaged = f"{row.place}: the details are damaged"
    details = _Stored.checked(row.details, damaged)
    blank = [{"points": 0}] * len({rule.bin for rule in details.rules})
    given = {"name": details.name, "rules": details.rules, "bins": blank}
    stored = Characteristic.checked(given, damaged)
    labels, by_label = list(map(_unguarded, stored.labels)), {row.bin: row for row in rows}
    renamed = tidy_name(_unguarded(stored.name)) != rows[0].characteristic
    if renamed or sorted(labels) != sorted(row.bin for row in rows) or len(by_label) < len(rows):
        if stored.inputs != (stored.name,):
            raise ObligorError(
                f"{rows[0].place}: the bins of {quoted(stored.name)} were changed, and only its "
                "points can be, since it is not a characteristic of one input."
            )
        return None
    bins = [
        by_label[label].as_bin().model_copy(update={"refuse": at in details.refuse})
        for at, label in enumerate(labels)
    ]
    return stored.model_copy(update={"bins": bins})


def _as_typed(where: str, rows: list[_Row], known: Input | None) -> tuple[Characteristic, Input]:
    if bare := next((row for row in rows if not row.bin.strip(",; ")), None):
        raise ObligorError(f"{bare.place}: the bin is empty. Write missing for blanks.")
    name, labels = rows[0].characteristic, [row.bin for row in rows]
    try:
        return typed_characteristic(name, labels, [row.as_bin() for row in rows], known)
    except ValueError as error:
        fault = error.errors()[0]["msg"] if hasattr(error, "errors") else error
        raise ObligorError(f"{where}, characteristic {quoted(name)}: {fault}.") from None


def _unguarded(text: str) -> str:
    """Without the apostrophe that keeps a spreadsheet from taking the text as a formula."""
    return re.sub(r"^'(?=\s*[=+@-])", "", text.strip()).strip()


def _found(names: Names) -> dict[str, str | None]:
    return {key: next(filter(None, map(names.get, own)), None) for key, own in _REQUIRED.items()}


def _columns(names: Names) -> dict[str, str | None]:
    found = _found(names)
    if absent := [key for key, column in found.items() if column is None]:
        raise ObligorError(
            f"{names.where} is not a card file, and as a points table it lacks {listed(absent)}. "
            "A points table has the columns characteristic, bin and points. If this is the data, "
            "give the card before it."
        )
    return found | {key: names.get(key) for key in _OPTIONAL}


def _rows(table: Table, reading: Reading) -> list[_Row]:
    columns = _columns(table.names)
    figures = table.only(columns["points"], columns["points_exact"])
    batch = collect(type_table(figures, reading).rows)
    rows: list[_Row] = []
    for index, cells in enumerate(batch.iter_rows(named=True)):
        values = {key: cells[column] if column else None for key, column in columns.items()}
        text = {key: "" if v is None else _unguarded(cell_text(v)) for key, v in values.items()}
        if not any(text.values()):
            continue
        place = f"{table.name}, {row_place(batch, index)}"
        # A name is often typed once, above its other bins.
        name = tidy_name(text["characteristic"]) or (rows[-1].characteristic if rows else "")
        if not name:
            raise ObligorError(f"{place}: the characteristic is empty.")
        points = _points(text["points"], place)
        exact = _points(text["points_exact"], place) if text["points_exact"] else None
        details = _details(text["details"], place)
        rows.append(_Row(place, name, text["bin"], points, exact, text["flag"], details))
    return rows


def _points(text: str, place: str) -> float:
    number = parse_number(text.replace("−", "-").removeprefix("+"), ".", None)
    if number is None or "%" in text or not abs(number) < 1e15:
        raise ObligorError(f"{place}: the points, {quoted(text)}, are not a number.")
    return number


def _details(text: str, place: str) -> dict[str, Any]:
    """Anything but a JSON object is someone's own note."""
    try:
        return dict(json.loads(text)) if text.startswith("{") else {}
    except (ValueError, RecursionError):
        raise ObligorError(f"{place}: the details are damaged.") from None
