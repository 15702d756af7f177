"""The model as spreadsheet formulas: tables of constants, and one row of steps that uses them.

The user's text only ever lies in cells, and formulas refer to blocks by their two corners. So no
name can become code, and no formula grows with the model towards Excel's 8,192 characters.
"""

import re
from dataclasses import dataclass, field
from typing import Any

from openpyxl.utils import get_column_letter

from mlpfit.models.exports import common
from mlpfit.models.fitted.codings import Category, Number, Target
from mlpfit.models.fitted.model import Model, Network
from mlpfit.options import require

FRONT = "Predict"
ROW = "{row}"  # stands for the row's number, in formulas that are repeated down a sheet
MAX_COLUMNS = 16_384
MAX_WARNING = 30_000  # a cell holds 32,767 characters
LINKS = {"identity": "{0}", "tanh": "TANH({0})", "positive": "IF({0}<0,EXP({0}),{0}+SQRT({0}^2+1))"}


def letter(column: int) -> str:
    require(
        column <= MAX_COLUMNS,
        f"This model needs more than Excel's {MAX_COLUMNS:,} columns: fit fewer or smaller "
        "networks, or export to .py, .m or .onnx",
    )
    return get_column_letter(column)


def span(cells: list[str]) -> str:
    """The range of these adjoining cells."""
    return f"{cells[0]}:{cells[-1].rpartition('!')[2]}"


@dataclass
class Constants:
    """A sheet of values below a row of headings."""

    title: str
    headings: list[str]
    rows: list[list[Any]] = field(default_factory=list)

    def add(self, *values: Any) -> list[str]:
        """Append a row, and give the address of each of its cells."""
        self.rows.append(list(values))
        row = len(self.rows) + 1
        return [f"{self.title}!${letter(at + 1)}${row}" for at in range(len(values))]


class Formulas:
    def __init__(self, model: Model) -> None:
        self.numbers = Constants(
            "Numbers",
            ["input", "lowest", "highest", "if empty", "centre", "scale", "origin", "width"],
        )
        self.categories = Constants("Categories", ["column", "if empty", "levels"])
        self.targets = Constants(
            "Targets", ["target", "offset", "scale", "margin", "lower limit", "upper limit"]
        )
        self.weights = Constants("Weights", ["unit", "bias", "weights"])
        self.steps: list[tuple[str, str]] = []  # each column's heading and formula
        self.choices: dict[str, str] = {}  # the range of each category's levels

        inputs, warning = self._inputs(model)
        outputs = [
            self._network(f"network {number}", network, inputs)
            for number, network in enumerate(model.networks, 1)
        ]
        answers = (self._classes if model.classes else self._targets)(model, outputs)
        self.answers = [*answers, self._step("warning", f'SUBSTITUTE({warning},"; ","input ",1)')]

    def _step(self, heading: str, formula: str) -> str:
        """Append a column of steps, and give the address of its cell in the same row."""
        self.steps.append((heading, formula))
        return f"{letter(len(self.steps))}{ROW}"

    def _inputs(self, model: Model) -> tuple[list[str], str]:
        given = [self._given(at, column.name) for at, column in enumerate(model.inputs, 1)]
        inputs: list[str] = []
        faults = []
        for column, cell in zip(model.inputs, given, strict=True):
            if isinstance(column, Category):
                name, encoded, fault = self._category(column, cell)
            else:
                name, encoded, fault = self._number(column, cell)
            inputs += encoded
            faults.append(f'IF({cell}="",{_note(name, common.FILLED)},{fault})')
        warning = '""'
        for column, fault in zip(model.inputs, faults, strict=True):
            formula = f"LEFT({warning}&{fault},{MAX_WARNING})"
            warning = self._step(f"warnings up to {column.name}", formula)
        return inputs, warning

    def _given(self, at: int, name: str) -> str:
        # Unlike a plain reference, INDEX survives when rows are cut, sorted or deleted.
        cell = f"INDEX({FRONT}!${letter(at)}:${letter(at)},ROW())"
        return self._step(
            name,
            f'IF(ISLOGICAL({cell}),IF({cell},"true","false"),'
            f"IF(ISNUMBER({cell}),{cell},TRIM({cell})))",
        )

    def _number(self, column: Number, cell: str) -> tuple[str, list[str], str]:
        """The name's cell, the encoded input, and the formula for a filled cell's warning."""
        bend = (column.bend.origin, column.bend.width) if column.bend else (None, None)
        name, low, high, fill, centre, scale, origin, width = self.numbers.add(
            column.name, column.low, column.high, column.fill, column.centre, column.scale, *bend
        )
        value = f'IF(ISNUMBER({cell}),{cell},IF({cell}="",{fill},NA()))'
        if column.bend:
            value = f"ASINH(({value}-{origin})/{width})"
        encoded = self._step(f"{column.name}, scaled", f"({value}-{centre})/{scale}")
        outside = f'IF(OR({cell}<{low},{cell}>{high}),{_note(name, common.OUTSIDE)},"")'
        return name, [encoded], f"IF(ISNUMBER({cell}),{outside},{_note(name, 'is not a number')})"

    def _category(self, column: Category, cell: str) -> tuple[str, list[str], str]:
        name, fill, *places = self.categories.add(column.name, column.fill, *column.levels)
        value = f'IF({cell}="",{fill},{cell})'
        encoded = [
            self._step(f"{column.name} is {level}", f"IF({_is_level(value, level, place)},1,0)")
            for level, place in zip(column.levels, places, strict=True)
        ]
        unseen = _note(name, common.UNSEEN)
        if not encoded:  # the column was empty in training
            return name, [], unseen
        self.choices[column.name] = span(places)
        return name, encoded, f'IF(SUM({span(encoded)})=0,{unseen},"")'

    def _network(self, title: str, network: Network, signal: list[str]) -> list[str]:
        for depth, (matrix, biases) in enumerate(network.layers, 1):
            is_hidden = depth < len(network.sizes) - 1
            inputs, signal = span(signal), []
            for unit, row in enumerate(matrix.tolist()):
                label = f"{title}, {f'layer {depth}, unit' if is_hidden else 'output'} {unit + 1}"
                _, bias, *weights = self.weights.add(label, biases.item(unit), *row)
                total = f"{bias}+SUMPRODUCT({inputs},{span(weights)})"
                signal.append(self._step(label, f"TANH({total})" if is_hidden else total))
        return signal

    def _classes(self, model: Model, outputs: list[list[str]]) -> list[str]:
        each = [
            [
                self._step(f"network {number}, probability of {level}", _softmax(cells, at))
                for number, cells in enumerate(outputs, 1)
            ]
            for at, level in enumerate(model.classes)
        ]
        means = [
            self._step(f"probability of {level}", _mean(cells, model.trim))
            for level, cells in zip(model.classes, each, strict=True)
        ]
        _, _, *classes = self.categories.add(model.targets[0].name, None, *model.classes)
        likeliest = f"INDEX({span(classes)},1,MATCH(MAX({span(means)}),{span(means)},0))"
        return [self._step("likeliest class", likeliest), *means]

    def _targets(self, model: Model, outputs: list[list[str]]) -> list[str]:
        answers = []
        for at, target in enumerate(model.numeric_targets):
            cells = [network[at] for network in outputs]
            answers += self._target(target, cells, model.trim, common.margin(model, at))
        return answers

    def _target(
        self, target: Target, outputs: list[str], trim: int, half_width: float | None
    ) -> list[str]:
        _, offset, scale, margin, floor, ceiling = self.targets.add(
            target.name, target.offset, target.scale, half_width, target.lower, target.upper
        )
        decode = f"{offset}+{scale}*{LINKS[target.link]}"
        decode = f"EXP({decode})" if target.log else decode
        each = [
            self._step(f"network {number}, {target.name}", decode.format(cell))
            for number, cell in enumerate(outputs, 1)
        ]
        value = self._step(f"{target.name}, predicted", _mean(each, trim))
        if half_width is None:
            return [value]
        lower, upper = (
            f"{value}*EXP({sign}{margin})" if target.log else f"{value}{sign}{margin}"
            for sign in "-+"
        )
        return [  # MAX and MIN pass over the empty cell of a limit that is not set
            value,
            self._step(f"{target.name}, lower", f"MAX({lower},{floor})"),
            self._step(f"{target.name}, upper", f"MIN({upper},{ceiling})"),
        ]


def _note(name: str, fault: str) -> str:
    return f'"; "&{name}&" {fault}"'


def _is_level(value: str, level: str, place: str) -> str:
    """EXACT, because = and MATCH ignore case, and MATCH reads * and ? as wildcards."""
    if re.fullmatch(common.NUMERIC_LEVEL, level, re.ASCII):
        return f"OR(EXACT({value},{place}),IFERROR({value}+0={level.upper()},FALSE))"
    return f"EXACT({f'LOWER({value})' if level in ('true', 'false') else value},{place})"


def _softmax(outputs: list[str], at: int) -> str:
    top = f"MAX({span(outputs)})"
    return f"EXP({outputs[at]}-{top})/SUMPRODUCT(EXP({span(outputs)}-{top}))"


def _mean(cells: list[str], trim: int) -> str:
    # TRIMMEAN rounds the number left out down to an even one; the half guards against round-off.
    return (
        f"TRIMMEAN({span(cells)},{2 * trim}.5/{len(cells)})" if trim else f"AVERAGE({span(cells)})"
    )
