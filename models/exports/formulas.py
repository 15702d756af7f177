"""The model as spreadsheet formulas: tables of constants, and one row of steps that uses them.

The user's text only ever lies in cells, and formulas refer to blocks by their two corners. So no
name can become code, and no formula grows with the model towards Excel's 8,192 characters.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from openpyxl.utils import get_column_letter

from mlpfit.models.data.values import NUMERIC_LEVEL
from mlpfit.models.exports.common import INFIX, Backend
from mlpfit.models.fitted.codings import Category, Number
from mlpfit.models.fitted.model import Model
from mlpfit.models.fitted.steps import Step
from mlpfit.options import require

FRONT = "Predict"
ROW = "#"  # stands for the row's number, in formulas that are repeated down a sheet
MAX_COLUMNS = 16_384
MAX_WARNING = 30_000  # a cell holds 32,767 characters

Cells = tuple[str, ...]  # a block: the formula for each of its quantities


def letter(column: int) -> str:
    require(
        column <= MAX_COLUMNS,
        f"This model needs more than Excel's {MAX_COLUMNS:,} columns: fit fewer or smaller "
        "networks, or export to .py, .m or .onnx",
    )
    return get_column_letter(column)


def span(cells: Sequence[str]) -> str:
    """The range of these adjoining cells."""
    return f"{cells[0]}:{cells[-1].rpartition('!')[2]}"


@dataclass
class Constants:
    """A sheet of values. Its first row holds the headings."""

    title: str
    rows: list[list[Any]]

    def add(self, *values: Any) -> list[str]:
        """Append a row, and give the address of each of its cells."""
        self.rows.append(list(values))
        return [f"{self.title}!${letter(at + 1)}${len(self.rows)}" for at in range(len(values))]


class Formulas(Backend):
    """The columns of Steps, and the sheets of constants. An empty cell is read as ""."""

    SPELLINGS = {name: f"{{0}}{sign}{{1}}" for name, (sign, _) in INFIX.items()} | {
        **{name: f"{name.upper()}({{0}})" for name in ("exp", "sqrt", "tanh")},
        **{"log": "LN({0})", "arcsinh": "ASINH({0})", "absolute": "ABS({0})", "group": "({0})"},
        **{"maximum": "MAX({0},{1})", "minimum": "MIN({0},{1})", "where": "IF({0},{1},{2})"},
        **{"equal": "{0}={1}", "isnan": '{0}=""'},
    }

    def __init__(self, model: Model) -> None:
        self.steps: list[tuple[str, str]] = []  # each column's heading and formula
        self.choices: dict[str, str] = {}  # the range of each category's levels
        self._columns: dict[str, int] = {}  # the number of each step's column, by its address
        self._cells = {id(np.nan): '""'}  # the address of each of the model's numbers, by its id
        self._texts = Constants("Categories", [["list", "entries"]])
        self._weights = Constants("Weights", [["column of Steps", "bias", "weights"]])
        numbers = self._table("Numbers", [c for c in model.inputs if isinstance(c, Number)])
        targets = self._table("Targets", model.numeric_targets)
        self.tables = [numbers, self._texts, targets, self._weights]
        self.translate(model)
        warning = '""'
        for at, ((code,), texts) in enumerate(self.notes):
            word = f"{model.inputs[at].name} is not a number" if model.inputs[at:] else None
            _, error, *cells = self._texts.add("warnings", word, *texts[1:])
            note = f'IF({code}=0,"","; "&INDEX({span(cells)},1,{code}))'
            note = f'IFERROR({note},IF({error}="","","; "&{error}))'
            warning = self._place("warnings so far", f"LEFT({warning}&{note},{MAX_WARNING})")
        warning = self._place("warning", f'SUBSTITUTE({warning},"; ","input ",1)')
        self.answers = {name: cell for name, (cell,) in self.columns.items()} | {"warning": warning}

    def _table(self, title: str, records: list[Any]) -> Constants:
        """A row for each record. Formulas that use one of its numbers refer to that cell."""
        fields = [dict(record) | dict(getattr(record, "bend", None) or {}) for record in records]
        headings = {k: k for row in fields for k, v in row.items() if isinstance(v, str | float)}
        table = Constants(title, [list(headings)])
        for values in ([row.get(heading) for heading in headings] for row in fields):
            self._cells |= dict(zip(map(id, values), table.add(*values), strict=True))
        return table

    def _place(self, heading: str, formula: str) -> str:
        """Append a column of steps, and give the address of its cell in the same row."""
        self.steps.append((heading, formula))
        self._columns[address := letter(len(self.steps)) + ROW] = len(self.steps)
        return address

    def _range(self, block: Cells) -> str:
        """The block's range. Its values are copied side by side unless they lie so already."""
        if set(np.diff([self._columns.get(cell, np.nan) for cell in block])) - {1}:
            headings = {cell: self.steps[at - 1][0] for cell, at in self._columns.items()}
            block = tuple(self._place(headings.get(cell, "term"), cell) for cell in block)
        return span(block) if block[1:] else block[0]

    def assign(self, step: Step, value: Cells) -> Cells:
        parts = step.parts or (range(1, len(value) + 1) if value[1:] else [""])
        return tuple(
            cell if cell in self._columns else self._place(f"{step.label} {part}".strip(), cell)
            for part, cell in zip(parts, value, strict=True)
        )

    def apply(self, spelling: str, *operands: Any) -> Cells:
        blocks = (np.ravel(self._cells.get(id(operand), operand)) for operand in operands)
        return tuple(map(spelling.format, *np.broadcast_arrays(*blocks)))

    def read(self, at: int) -> Cells:
        # Unlike a plain reference, INDEX survives when rows are cut, sorted or deleted.
        cell = "INDEX({0}!${1}:${1},ROW())".format(FRONT, letter(at + 1))
        typed = 'IF(ISLOGICAL({0}),IF({0},"true","false"),IF(ISNUMBER({0}),{0},TRIM({0})))'
        column = self.model.inputs[at]
        cell = self._place(f"{column.name}, as typed", typed.format(cell))
        if isinstance(column, Number):
            return (f'IF(OR(ISNUMBER({cell}),{cell}=""),{cell},NA())',)
        return (f'IF({cell}="","",{self._position(column, cell) if column.levels else 0}-1)',)

    def _position(self, column: Category, cell: str) -> str:
        """The cell's place among the levels, from 1, or 0 if it is none of them."""
        levels = self.choices[column.name] = span(self._texts.add(column.name, *column.levels)[1:])
        # EXACT, because = and MATCH ignore case, and MATCH reads * and ? as wildcards.
        text = f'IF(OR({cell}="true",{cell}="false"),LOWER({cell}),{cell})'
        by_text = f"SUMPRODUCT(EXACT({text},{levels})*(COLUMN({levels})-1))"
        numbers = [float(x) if re.fullmatch(NUMERIC_LEVEL, x) else "-" for x in column.levels]
        _, *cells = self._texts.add(f"{column.name}, as numbers", *numbers)
        return f"IFERROR(MATCH({cell}+0,{span(cells)},0),{by_text})"

    def affine(self, values: Cells, weights: np.ndarray, biases: np.ndarray) -> Cells:
        inputs, units = self._range(values), np.c_[biases, weights].tolist()
        rows = [
            self._weights.add(letter(at), *u) for at, u in enumerate(units, len(self.steps) + 1)
        ]
        return tuple(f"SUM({bias},SUMPRODUCT({inputs},{span(cells)}))" for _, bias, *cells in rows)

    def concatenate(self, *blocks: Cells) -> Cells:
        return sum(blocks, ())

    def take(self, values: Cells, at: int) -> Cells:
        return (values[at],)

    def total(self, values: Cells) -> Cells:
        return (f"SUM({self._range(values)})",)

    def largest(self, values: Cells) -> Cells:
        return (f"MAX({self._range(values)})",)

    def argmax(self, values: Cells) -> Cells:
        return ("(MATCH(MAX({0}),{0},0)-1)".format(self._range(values)),)

    def trimmed_mean(self, values: Cells, start: int, stop: int) -> Cells:
        # TRIMMEAN rounds the number left out down to an even one; the half absorbs round-off.
        return (f"TRIMMEAN({self._range(values)},{2 * start}.5/{len(values)})",)

    def pick(self, at: Cells, texts: list[str]) -> Cells:
        return (f"INDEX({span(self._texts.add('classes', *texts)[1:])},1,1+{at[0]})",)
