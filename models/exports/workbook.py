"""The model as a workbook without macros: the look of its sheets, and the rows to type in."""

import re
from collections.abc import Iterable
from io import BytesIO
from typing import Any

import numpy as np
from openpyxl import Workbook
from openpyxl.cell import Cell, WriteOnlyCell
from openpyxl.styles import Alignment, Border, Font, PatternFill, Side
from openpyxl.worksheet.datavalidation import DataValidation

from mlpfit.models.exports.common import summary
from mlpfit.models.exports.formulas import FRONT, ROW, Constants, Formulas, letter
from mlpfit.models.fitted.codings import Category, Number
from mlpfit.models.fitted.model import Model
from mlpfit.models.options import COVERAGE

STEPS = "Steps"
FIRST_ROW = 7  # below the title, three lines of help, the hints and the headings
READY_ROWS = 100
READY_FORMULAS = 60_000  # a large model gets fewer rows, so that its workbook opens quickly
# What XML cannot hold, and what Excel would take for one of its own escapes.
UNSAFE = re.compile(r"[\x00-\x08\x0b-\x1f\ufffe\uffff]|_(?=x[0-9A-Fa-f]{4}_)")

TWO_LINES = 32  # points
LINE = Side("thin", color="D9D9D9")
BOX = Border(LINE, LINE, LINE, LINE)
WRAPPED = Alignment("center", "center", wrap_text=True)
TITLE = {"font": Font("Calibri", 14, bold=True, color="1F3864")}
HELP = {"font": Font("Calibri", 10, color="595959")}
HINT = HELP | {"alignment": Alignment("center", "bottom", wrap_text=True)}
HEADING = {
    "font": Font("Calibri", 11, bold=True, color="FFFFFF"),
    "fill": PatternFill("solid", "1F3864"),
    "alignment": WRAPPED,
    "border": BOX,
}
NUMBER = {"fill": PatternFill("solid", "FFF9E5"), "border": BOX, "alignment": Alignment("center")}
CATEGORY = NUMBER | {"number_format": "@"}  # or Excel would make a date of the level 1-2
ANSWER = {"fill": PatternFill("solid", "EAF1FB"), "border": BOX, "alignment": Alignment("center")}
WARNING = {"font": Font("Calibri", 11, color="C00000")}


def write(model: Model, name: str) -> bytes:
    formulas = Formulas(model)
    count = min(READY_ROWS, 10 * max(1, READY_FORMULAS // len(formulas.steps) // 10))
    rows = range(FIRST_ROW, FIRST_ROW + count)
    book = Workbook(write_only=True)
    book.properties.creator = "mlpfit"
    _front(book.create_sheet(FRONT), model, formulas, rows)
    _steps(book.create_sheet(STEPS), formulas, rows)
    for table in formulas.tables:
        if table.rows[1:]:
            _constants(book.create_sheet(table.title), table)
    content = BytesIO()
    book.save(content)
    return content.getvalue()


def _front(sheet: Any, model: Model, formulas: Formulas, rows: range) -> None:
    names = [column.name for column in model.inputs]
    headings = [*names, *formulas.answers]
    _lay_out(sheet, [*(min(max(len(text) + 4, 14), 32) for text in headings[:-1]), 60], FIRST_ROW)
    sheet.sheet_view.showGridLines = False
    sheet.row_dimensions[FIRST_ROW - 2].height = TWO_LINES
    for at, name in enumerate(names, 1):
        if name in formulas.choices:
            area = f"{letter(at)}{rows[0]}:{letter(at)}{rows[-1]}"
            choices = DataValidation("list", formulas.choices[name], allow_blank=True, sqref=area)
            sheet.data_validations.append(choices)

    title = f"Predict {', '.join(target.name for target in model.targets)}"
    sheet.append(_cells(sheet, [title], TITLE))
    for line in _help(model):
        sheet.append(_cells(sheet, [line], HELP))
    sheet.append(_cells(sheet, map(_hint, model.inputs), HINT))
    sheet.append(_cells(sheet, headings, HEADING))
    styles = [CATEGORY if isinstance(column, Category) else NUMBER for column in model.inputs]
    answer_styles = [ANSWER | {"number_format": shown} for shown in _number_formats(model)]
    for row in rows:
        example = [column.fill if row == FIRST_ROW else None for column in model.inputs]
        cells = [_cell(sheet, value, style) for value, style in zip(example, styles, strict=True)]
        for step, style in zip(formulas.answers.values(), [*answer_styles, WARNING], strict=True):
            cells.append(_cell(sheet, None, style))
            cells[-1].value = _shown(step, f"$A{row}:${letter(len(names))}{row}")
        sheet.append(cells)


def _help(model: Model) -> list[str]:
    interval = f" Lower and upper bound the {COVERAGE}% interval."
    return [
        summary(model) + (interval if COVERAGE in model.margins else ""),
        "Type or paste one case a row into the yellow cells. The first row is an example.",
        f"For more rows, fill the last row down, both here and on the sheet {STEPS}.",
    ]


def _hint(column: Number | Category) -> str:
    if isinstance(column, Category):
        return "pick from list"
    return f"{column.low:.6g} to {column.high:.6g}"


def _number_formats(model: Model) -> list[str]:
    """For each answer: probabilities as percent, and values to the digits that mean something."""
    if model.classes:
        return ["General", *["0.0%"] * len(model.classes)]
    formats = []
    for at, target in enumerate(model.numeric_targets):
        error = model.margins[COVERAGE][at] if COVERAGE in model.margins else 0
        error *= np.exp(model.scales[at].limits[0]) if model.scales else 1
        error *= float(target.decode(np.array(0.0))) if target.log else 1
        decimals = max(0, 2 - int(np.floor(np.log10(error)))) if error > 1e-6 else None
        shown = "General" if decimals is None else f"{0:.{decimals}f}"
        formats += [shown] * (3 if COVERAGE in model.margins else 1)
    return formats


def _shown(step: str, inputs: str) -> str:
    """A step's value in a row that has inputs. A row without steps must not pass for a 0."""
    column = step.removesuffix(ROW)
    value = f"INDEX({STEPS}!${column}:${column},ROW())"
    return f'=IF(COUNTA({inputs})=0,"",IF(ISBLANK({value}),"fill {STEPS} down",{value}))'


def _steps(sheet: Any, formulas: Formulas, rows: range) -> None:
    _lay_out(sheet, [20] * len(formulas.steps), FIRST_ROW)
    sheet.append(_cells(sheet, ["From inputs to predictions"], TITLE))
    sheet.append(_cells(sheet, [f"Each row works out the same row of the sheet {FRONT}."], HELP))
    for _ in range(3, FIRST_ROW - 1):
        sheet.append([])
    sheet.append(_cells(sheet, (heading for heading, _ in formulas.steps), HEADING))
    for row in rows:
        sheet.append(["=" + formula.replace(ROW, str(row)) for _, formula in formulas.steps])


def _constants(sheet: Any, table: Constants) -> None:
    _lay_out(sheet, [30, *[16] * (len(table.rows[0]) - 1)], 2)
    sheet.append(_cells(sheet, table.rows[0], HEADING))
    for row in table.rows[1:]:
        sheet.append(
            [_cell(sheet, value, {}) if isinstance(value, str) else value for value in row]
        )


def _lay_out(sheet: Any, widths: list[int], first_row: int) -> None:
    sheet.freeze_panes = f"A{first_row}"
    sheet.row_dimensions[first_row - 1].height = TWO_LINES
    for at, width in enumerate(widths, 1):
        sheet.column_dimensions[letter(at)].width = width


def _cells(sheet: Any, values: Iterable[Any], style: dict[str, Any]) -> list[Cell]:
    return [_cell(sheet, value, style) for value in values]


def _cell(sheet: Any, value: Any, style: dict[str, Any]) -> Cell:
    """A styled cell in which text stays text, even if it looks like a formula or an error."""
    cell = WriteOnlyCell(sheet)
    if isinstance(value, str):
        cell.value = UNSAFE.sub(lambda found: f"_x{ord(found[0]):04X}_", value)
        cell.data_type = "s"
    else:
        cell.value = value
    for aspect, setting in style.items():
        setattr(cell, aspect, setting)
    return cell
