"""A card as a workbook: its points, its evidence, and calculators with live formulas."""

import math
from collections.abc import Sequence
from datetime import date, datetime
from io import BytesIO
from typing import Any

import polars as pl
from xlsxwriter import Workbook  # type: ignore[import-untyped]
from xlsxwriter.utility import xl_col_to_name  # type: ignore[import-untyped]

from obligor.card.file import CardSource, as_card
from obligor.card.inputs import find_inputs
from obligor.card.model import Card
from obligor.card.points_table import points_table
from obligor.data.table import Source, open_table
from obligor.engine import collect
from obligor.errors import ObligorError
from obligor.export.description import input_note, provenance, summary
from obligor.export.excel_formulas import LISTS, PADDING_FORMULA, FormulaWriter, Lists
from obligor.export.program import Program
from obligor.export.reading import Target, named_categories
from obligor.export.translate import DEFAULT_REASONS, translate
from obligor.study.reading import Reading

_MOST_APPLICANTS = 50_000
_MOST_COLUMNS = 16_384
_FIRST_ROW = 4
_MOST_LINES = 20
_RULE = "#D9D9D9"
_INPUT_FORMATS = {"number": "General", "text": "@", "boolean": "@", "date": "yyyy-mm-dd"}
_FORMATS = {
    **dict.fromkeys(("pd", "rate", "bad_rate", "share"), "0.00%"),
    **dict.fromkeys(("score_exact", "points_exact", "z"), "0.00"),
    **dict.fromkeys(("woe", "iv", "coefficient", "error", "p"), "0.0000"),
    **dict.fromkeys(("count", "bads", "limit"), "#,##0"),
}
_HEADING = {"bold": True, "font_color": "white", "bg_color": "#1F3A5F"}
_EVIDENCE = ("characteristic", "bin", "count", "bads", "share", "bad_rate", "woe", "iv")


def to_xlsx(
    card: CardSource, *, applicants: Source = None, reasons: int = DEFAULT_REASONS
) -> bytes:
    """The bytes of a workbook. Typed `applicants` fill its Batch sheet, and the first its form."""
    card = as_card(card)
    program = translate(card, Target(), reasons)
    rows = [(None,) * len(card.inputs)] if applicants is None else _rows(card, applicants)
    content = BytesIO()
    # A fixed date makes the same card give the same bytes.
    with Workbook(content, {"in_memory": True, "remove_timezone": True}) as workbook:
        workbook.set_properties({"comments": provenance(card), "created": datetime(2000, 1, 1)})
        book = _Book(workbook, program)
        book.table("Card", points_table(card))
        book.calculator(card, rows[0])
        book.batch(rows)
        book.table("Settings", pl.DataFrame(summary(card), ["setting", "value"], orient="row"))
        if len(counted := card.table().filter(pl.col("count").is_not_null())):
            book.table("Evidence", counted.select(_EVIDENCE))
        if len(coefficients := card.coefficients()):
            book.table("Coefficients", coefficients)
        book.working()
    return content.getvalue()


def _rows(card: Card, applicants: Source) -> list[tuple[Any, ...]]:
    table = open_table(applicants, Reading())
    if not 0 < (size := table.rows.fold(len)) <= _MOST_APPLICANTS:
        raise ObligorError(f"A workbook takes 1 to {_MOST_APPLICANTS:,} applicants (got {size:,}).")
    frame, columns = collect(table.rows), find_inputs(card.compiled.inputs, table.names)
    return list(zip(*(frame[name].to_list() for name in columns.values()), strict=True))


class _Book:
    def __init__(self, workbook: Any, program: Program) -> None:
        self._workbook, self._program, self._lists = workbook, program, Lists()
        self._styles: dict[str, Any] = {}
        self._form = FormulaWriter(
            {
                each.name: f"Calculator!$B${n}"
                for n, each in enumerate(program.inputs, _FIRST_ROW + 1)
            },
            {each.name: f"Working!$B${n}" for n, each in enumerate(program.steps, 2)},
            self._lists,
        )

    def _style(self, **properties: Any) -> Any:
        if (key := repr(properties)) not in self._styles:
            self._styles[key] = self._workbook.add_format(properties)
        return self._styles[key]

    def _entry(self, kind: str) -> Any:
        look = {"bg_color": "#FFF8DC", "border": 1, "border_color": _RULE, "align": "right"}
        return self._style(num_format=_INPUT_FORMATS[kind], locked=False, indent=1, **look)

    def _result(self, name: str, **more: Any) -> Any:
        look = {"align": "right", "valign": "top", "indent": 1} | more
        return self._style(num_format=_FORMATS.get(name, "General"), **look)

    def _sheet(self, name: str, protect: bool = True) -> Any:
        """Protected, with no password, so that a slip of the hand changes no rule."""
        sheet = self._workbook.add_worksheet(name)
        sheet.fit_to_pages(1, 0)
        sheet.hide_gridlines(2 * protect)
        if protect:
            sheet.protect(options={"format_columns": True})
        return sheet

    def _headings(self, sheet: Any, row: int, names: Sequence[str], right: Sequence[bool]) -> None:
        for column, (name, is_right) in enumerate(zip(names, right, strict=True)):
            style = self._style(**_HEADING, align="right" if is_right else "left", indent=1)
            sheet.write_string(row, column, name, style)

    def table(self, name: str, table: pl.DataFrame) -> None:
        """A line is ruled wherever the first column changes."""
        sheet = self._sheet(name)
        self._headings(sheet, 0, table.columns, [each.is_numeric() for each in table.dtypes])
        sheet.freeze_panes(1, 0)
        sheet.repeat_rows(0)
        groups = table.to_series()
        starts = groups.ne_missing(groups.shift()).to_list()
        for column, values in enumerate(table):
            is_text, hidden = values.dtype == pl.String, values.name == "details"
            longest = max(map(len, values.drop_nulls()), default=0) if is_text else 0
            sheet.set_column(
                column, column, min(max(longest + 5, 15), 80), None, {"hidden": hidden}
            )
            look = {"align": "left", "text_wrap": not hidden} if is_text else {}
            for row, (value, start) in enumerate(zip(values, starts, strict=True), start=1):
                style = self._result(values.name, top=int(start), top_color=_RULE, **look)
                _write(sheet, row, column, value, style)

    def calculator(self, card: Card, applicant: tuple[Any, ...]) -> None:
        sheet, program = self._sheet("Calculator"), self._program
        sheet.activate()
        sheet.set_landscape()
        for column, width in enumerate((30, 24, 54, 34, 40)):
            sheet.set_column(column, column, width)
        title = "Score an applicant: type in the shaded cells"
        sheet.write_string(0, 0, title, self._style(bold=True, font_size=14, indent=1))
        quiet = self._style(font_color="#666666", indent=1)
        sheet.write_string(1, 0, "A cell left empty is scored as a blank.", quiet)
        headings = ["Input", "Value", "", "Result", "Value"]
        self._headings(sheet, _FIRST_ROW - 1, headings, [each == "Value" for each in headings])
        for row, (each, value) in enumerate(zip(card.inputs, applicant, strict=True), _FIRST_ROW):
            sheet.write_string(row, 0, each.name, self._style(indent=1))
            _write(sheet, row, 1, value, self._entry(each.kind))
            sheet.write_string(row, 2, input_note(each), quiet)
            if choices := tuple(named_categories(card, each.name)):
                source = f"={self._lists.cells(choices, each.name)}"
                offer = {"validate": "list", "source": source, "show_error": False}
                sheet.data_validation(row, 1, row, 1, offer)
        untouched = f"COUNTA($B${_FIRST_ROW + 1}:$B${_FIRST_ROW + len(card.inputs)})=0"
        # The flags come last, where there is room for them to run over several lines.
        outputs = sorted(program.outputs, key=lambda each: each.name == "flags")
        for row, step in enumerate(outputs, _FIRST_ROW):
            look = {"bold": step.name in ("score", "decision"), "top": 1, "top_color": _RULE}
            sheet.write_string(row, 3, step.name, self._result("", align="left", **look))
            formula = f'=IF({untouched},"",{self._form.formula(step)[1:]})'
            style = self._result(step.name, text_wrap=step.name == "flags", **look)
            sheet.write_formula(row, 4, formula, style, "")
        if len(outputs) > len(card.inputs):
            sheet.set_row(row, 15 * min(len(card.characteristics), _MOST_LINES))

    def batch(self, rows: list[tuple[Any, ...]]) -> None:
        """A row per applicant: inputs, results, then the working, folded away."""
        sheet, program = self._sheet("Batch", protect=False), self._program
        computed, first = (*program.outputs, *program.steps), len(program.inputs)
        names = [each.name for each in program.inputs] + [each.name for each in computed]
        if len(names) > _MOST_COLUMNS:
            raise ObligorError(f"Excel cannot hold this card: it needs {len(names):,} columns.")
        cells = [f"${xl_col_to_name(column)}{{row}}" for column in range(len(names))]
        shown = first + len(program.outputs)
        writer = FormulaWriter(
            dict(zip(names[:first], cells, strict=False)),
            dict(zip(names[shown:], cells[shown:], strict=True)),
            self._lists,
        )
        formulas = [(writer.formula(each), self._result(each.name)) for each in computed]
        entries = [self._entry(each.kind) for each in program.inputs]
        self._headings(sheet, 0, names, [True] * len(names))
        sheet.freeze_panes(1, 0)
        for column, name in enumerate(names[:shown]):
            sheet.set_column(column, column, max(len(name) + 5, 24 * name.startswith("reason"), 14))
        sheet.set_column(shown, len(names) - 1, 20, None, {"level": 1, "hidden": True})
        for row, applicant in enumerate(rows, start=1):
            for column, value in enumerate(applicant):
                _write(sheet, row, column, value, entries[column])
            for column, (formula, style) in enumerate(formulas, first):
                sheet.write_formula(row, column, formula.replace("{row}", str(row + 1)), style, "")

    def working(self) -> None:
        """The calculator's steps, then the constants that every formula has asked for."""
        sheet = self._sheet("Working")
        sheet.set_column(0, 1, 40)
        self._headings(sheet, 0, ["Step", "Value"], [False, True])
        for row, step in enumerate(self._program.steps, start=1):
            sheet.write_string(row, 0, step.name, self._style(indent=1))
            sheet.write_formula(row, 1, self._form.formula(step), self._result(""), "")
        sheet = self._sheet(LISTS)
        sheet.set_column(0, len(self._lists.columns), 28)
        titles = ["white space", *(title for _, title in self._lists.columns.values())]
        self._headings(sheet, 0, titles, [True] * len(titles))
        sheet.write_formula(1, 0, PADDING_FORMULA, None, "")
        for values, (column, _) in self._lists.columns.items():
            for row, value in enumerate(values, start=1):
                _write(sheet, row, column, value, self._result(""))


def _write(sheet: Any, row: int, column: int, value: Any, style: Any) -> None:
    """Text is always written as text, whatever it starts with."""
    if value is None or value == "" or value != value:
        sheet.write_blank(row, column, None, style)
    elif isinstance(value, date):
        sheet.write_datetime(row, column, value, style)
    elif isinstance(value, str | bool) or not math.isfinite(value):
        sheet.write_string(row, column, str(value), style)
    else:
        sheet.write_number(row, column, value, style)
