"""What all formats share: the prediction's recorded steps, and the walk that spells them."""

import re
from typing import Any, ClassVar

import numpy as np

from mlpfit.models.data.values import NUMERIC_LEVEL
from mlpfit.models.fitted.codings import Category, Number
from mlpfit.models.fitted.model import Model
from mlpfit.models.fitted.steps import Expression, Step, step, where
from mlpfit.models.options import COVERAGE

# Each operator's sign and how tightly it binds, which all the languages agree on.
INFIX = {"multiply": ("*", 2), "divide": ("/", 2), "add": ("+", 1), "subtract": ("-", 1)}
INFIX |= {"less": ("<", 0), "greater": (">", 0), "greater_equal": (">=", 0), "equal": ("==", 0)}
OPERATORS = {name: f"{{0}} {sign} {{1}}" for name, (sign, _) in INFIX.items()}


class Backend:
    """Spells a model's prediction in one language.

    An operation is spelt by its format in `SPELLINGS` or else by the method of its name. Besides
    those of `steps`, there are `read`, for an input's cells, and `group`, for brackets.
    """

    SPELLINGS: ClassVar[dict[str, str]]

    def translate(self, model: Model, any_coverage: bool = False) -> None:
        """Spell every step, and set `columns` and `notes` to the spelt results.

        With `any_coverage`, the operation `margins` looks the margins up at run time.
        """
        steps: list[Step] = []
        markers = [float(text) for text in model.na if re.fullmatch(NUMERIC_LEVEL, text)]
        given = []
        for at, column in enumerate(model.inputs):
            cells = step(Expression("read", (at,), steps), column.name, "given")
            for marker in () if isinstance(column, Category) else markers:
                cells = step(where(cells == marker, np.nan, cells), column.name, "given")
            given.append(cells)
        margins: Any = np.c_[model.margins[COVERAGE]] if COVERAGE in model.margins else None
        if any_coverage and model.margins:
            margins = Expression("margins", (), steps)
        columns, notes = model.prediction(given, margins)
        self.model = model
        self._spelt: dict[int, Any] = {}
        for each in steps:
            self._spelt[id(each)] = self.assign(each, self._spell(each.operands[0]))
        self.columns = {name: self._spell(value) for name, value in columns.items()}
        self.notes = [(self._spell(code), texts) for code, texts in notes]

    def assign(self, step: Step, value: Any) -> Any:
        """Keep a step's spelt value, and give what later steps refer to it by."""
        return value

    def apply(self, spelling: str, *operands: Any) -> Any:
        """Spell an operation of `SPELLINGS`. Its operands are spelt already, or are constants."""
        raise NotImplementedError

    def _spell(self, value: Any) -> Any:
        if isinstance(value, Step) or not isinstance(value, Expression):
            return self._spelt.get(id(value), value)
        name, operands = value.operation, list(map(self._spell, value.operands))
        for at, operand in enumerate(value.operands if name in INFIX else ()):
            inner = INFIX.get(getattr(operand, "operation", ""))
            if inner and inner[1] < INFIX[name][1] + at:
                operands[at] = self.apply(self.SPELLINGS["group"], operands[at])
        if name in self.SPELLINGS:
            return self.apply(self.SPELLINGS[name], *operands)
        return getattr(self, name)(*operands)


def summary(model: Model) -> str:
    """One sentence on how the answer comes about. It holds none of the user's text."""
    count, trim = len(model.networks), model.trim
    if count == 1:
        return "One tanh network, fitted by mlpfit."
    without = f", without the {trim} lowest and {trim} highest" if trim else ""
    mean = "weighted mean" if model.shares[1:] else "mean"
    return f"The {mean} of {count} tanh networks fitted by mlpfit{without}."


def rounded(column: Number | Category, value: Any) -> Any:
    """A level as it is, or a number within the input's range, with no more digits than matter."""
    if isinstance(column, Category) or column.low == column.high:
        return value
    decimals = 0 if column.whole else 3 - int(np.floor(np.log10(column.high - column.low)))
    return min(max(round(float(value), decimals), column.low), column.high)
