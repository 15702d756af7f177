"""One network as an equation with its scaling and weight tables, in Markdown."""

import re
from collections.abc import Callable, Iterator
from itertools import count
from typing import Any

import numpy as np
import pandas as pd

from mlpfit.models.exports import EQUATION_MARK
from mlpfit.models.exports.common import OPERATORS, Backend, rounded
from mlpfit.models.fitted.codings import Category, Number
from mlpfit.models.fitted.model import Model
from mlpfit.models.fitted.steps import Expression
from mlpfit.options import require

Table = list[list[str]]  # the headings come first
DIGITS, COLUMNS = 6, 6  # of a weight, and of weights across a page


class Formulas(Backend):
    """Spells a coding in LaTeX. `each` has a formula for each quantity that it gives."""

    SPELLINGS = OPERATORS | {
        **{name: rf"\{name}\left({{0}}\right)" for name in ("exp", "tanh")},
        **{f"{name}imum": rf"\{name}\left({{0}}, {{1}}\right)" for name in ("max", "min")},
        "arcsinh": r"\mathrm{{asinh}}\left({0}\right)",
        "absolute": r"\lvert {0} \rvert",
        "sqrt": r"\sqrt{{{0}}}",
        "multiply": r"{0} \cdot {1}",
        "divide": r"\dfrac{{{0}}}{{{1}}}",
        "where": r"\left({1} \text{{ if }} {0} \text{{, else }} {2}\right)",
        "group": r"\left({0}\right)",
        "read": "{0}",
    }

    def __init__(self, coding: Callable, symbol: str, size: float, spread: float) -> None:
        """Values whose `size` is large for their `spread` get more digits."""
        self._spelt, self._digits = {}, DIGITS + int(np.log10(abs(size / (spread or 1)) + 1))
        self._bare: dict[str, str] = {}  # what is in brackets, which a fraction does not need
        formulas = self._spell(coding(Expression("read", (symbol,), [])))
        self.each = [text.replace("+ -", "- ").replace("- -", "+ ") for text in formulas]

    def apply(self, spelling: str, *operands: Any) -> list[str]:
        formulas = []
        for own in np.broadcast(*(np.array(operand, object).ravel() for operand in operands)):
            parts = [p if isinstance(p, str) else _number(p, self._digits) for p in own]
            bare = self._bare if spelling == self.SPELLINGS["divide"] else {}
            formulas.append(spelling.format(*(bare.get(part, part) for part in parts)))
            if spelling == self.SPELLINGS["group"]:
                self._bare[formulas[-1]] = parts[0]
        return formulas

    def concatenate(self, *blocks: list[str]) -> list[str]:
        return [formula for block in blocks for formula in block]


def parts_of(model: Model, escaped: Callable[[str], str]) -> Iterator[str | Table]:
    """Paragraphs and tables. Between dollar signs is LaTeX; `escaped` keeps a letter as text."""
    advice = "export the run folder or its single.json, or fit with --single"
    require(not model.networks[1:], f"A committee does not fit in one equation: {advice}")
    [network] = model.networks
    columns = [model.inputs, *model.codings][network.coding]
    example = {column.name: rounded(column, column.fill) for column in columns}

    def text(name: str) -> str:
        return "".join(escaped(letter) if letter.isprintable() else " " for letter in name)

    layers = ["z", *(f"h^{{({depth})}}" for depth in range(1, len(network.sizes) - 1)), "o"]
    yield f"A network of sizes {':'.join(map(str, network.sizes))} takes the scaled inputs $z$:"
    for depth, layer in enumerate(layers[1:], 1):
        sums = f"W^{{({depth})}} {layers[depth - 1]} + b^{{({depth})}}"
        yield "$$o = " + sums + "$$" if layer == "o" else rf"$${layer} = \tanh\left({sums}\right)$$"
    yield "It holds only within the training data. The example serves to check a calculation."
    yield [["Symbol", "Input", "Range", "Example", "Scaling"], *_inputs(columns, example, text)]

    formulas = [rf"e^{{o_{{{k + 1}}}}} / \sum_j e^{{o_j}}" for k in range(len(model.classes))]
    for k, target in enumerate(model.numeric_targets, 1):
        formulas += Formulas(target.decode, f"o_{{{k}}}", target.offset, target.scale).each
    names = [f"P({model.targets[0].name} = {level})" for level in model.classes]
    names = names or [target.name for target in model.targets]
    [answers] = model.values(pd.DataFrame([example]))
    yield [["Symbol", "Output", "Example", "Formula"]] + [
        [f"$y_{{{k}}}$", text(name), f"${_number(answer, 5)}$", f"$y_{{{k}}} = {formula}$"]
        for k, name, answer, formula in zip(count(1), names, answers, formulas)
    ]
    if model.threshold:
        yield rf"The second class is predicted if $y_2 \ge {_number(model.threshold)}$."

    for depth, weights in enumerate(map(np.hstack, network.layers), 1):
        yield f"The weights $W^{{({depth})}}$ and biases $b^{{({depth})}}$, a row for each unit:"
        headings = [f"${layers[depth - 1]}_{{{k}}}$" for k in range(1, weights.shape[1])] + ["Bias"]
        for start in range(0, len(headings), COLUMNS):
            yield [["Unit", *headings[start : start + COLUMNS]]] + [
                [f"${layers[depth]}_{{{k}}}$", *(f"${_number(weight)}$" for weight in own)]
                for k, own in enumerate(weights[:, start : start + COLUMNS], 1)
            ]


def _inputs(columns: list[Number | Category], example: dict, text: Callable) -> Iterator[list[str]]:
    """A row for each of the network's inputs. Each level of a category is an x of its own."""
    xs, zs = (f"x_{{{k}}}" for k in count(1)), (f"z_{{{k}}}" for k in count(1))
    for column in columns:
        value = example[column.name]
        if isinstance(column, Category):
            for level, x in zip(column.levels, xs, strict=False):
                name = text(f"{column.name} is {level}")
                yield [f"${x}$", name, "0 or 1", f"${level == value:d}$", f"${next(zs)} = {x}$"]
            continue
        x, span = next(xs), f"${_number(column.low, 9)}$ to ${_number(column.high, 9)}$"
        facts = [f"${x}$", text(column.name), span, f"${_number(value, 15)}$"]
        for formula in Formulas(column.encoded, x, column.fill, column.high - column.low).each:
            yield [*facts, f"${next(zs)} = {formula}$"]


def _number(value: float, digits: int = DIGITS) -> str:
    return re.sub(r"e\+?(-?)0*(\d+)", r" \\times 10^{\1\2}", f"{value + 0.0:.{digits}g}")


def write(model: Model, name: str) -> bytes:
    def escaped(c: str) -> str:
        return f"&#{ord(c)};" if c in "\\[]$|" else f"\\{c}" if c in "`*_<>&~^@" else c

    def table(rows: Table) -> str:
        ruled = [rows[0], ["---"] * len(rows[0]), *rows[1:]]
        return "\n".join(f"| {' | '.join(row)} |" for row in ruled)

    parts = (part if isinstance(part, str) else table(part) for part in parts_of(model, escaped))
    return "\n\n".join([f"<!-- {EQUATION_MARK} -->", *parts]).encode() + b"\n"
