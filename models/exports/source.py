"""What programming languages share: a line for each step, named constants, and a template."""

from collections import Counter
from typing import Any

import numpy as np
from jinja2 import Environment, PackageLoader, StrictUndefined

from mlpfit.models.data import values
from mlpfit.models.exports.common import Backend, summary
from mlpfit.models.fitted.model import Model
from mlpfit.models.fitted.steps import Step
from mlpfit.models.options import COVERAGE


class Code(str):
    """Source code, as opposed to text that must be quoted."""


class Source(Backend):
    """A language gives its `SPELLINGS`, a `literal`, and a template to put the lines in."""

    PREFIX = ""  # before a constant's name

    def __init__(self, model: Model, any_coverage: bool = False) -> None:
        self.lines: list[tuple[str, str, str]] = []  # variable, code, and a label to quote
        self.constants: dict[str, str] = {}
        self._counts: Counter[str] = Counter()
        self.translate(model, any_coverage)

    def literal(self, value: Any) -> str:
        """A number, a text, a list of texts or a matrix."""
        raise NotImplementedError

    def render(self, template: str, **given: Any) -> str:
        loader = PackageLoader("mlpfit.models.exports", ".")
        options = {"trim_blocks": True, "lstrip_blocks": True, "keep_trailing_newline": True}
        jinja = Environment(loader=loader, undefined=StrictUndefined, **options)  # type: ignore
        given |= {"summary": summary(self.model), "values": values, "coverage": COVERAGE}
        return jinja.get_template(template).render(vars(self), literal=self.literal, **given)

    def assign(self, step: Step, value: str) -> str:
        if not step.variable or value.isidentifier():
            return value
        self.lines.append((self._name(step.variable), value, step.label.rstrip(":")))
        return Code(self.lines[-1][0])

    def apply(self, spelling: str, *operands: Any) -> str:
        spelt = [self._operand(operand) for operand in operands]
        return Code(spelling.format(*spelt, all=", ".join(spelt)))

    def affine(self, values: str, weights: np.ndarray, biases: np.ndarray) -> str:
        named = self._operand(weights, "WEIGHTS"), self._operand(biases, "BIASES")
        return self.apply(self.SPELLINGS["product"], values, *named)

    def _operand(self, value: Any, kind: str = "CONSTANTS") -> str:
        if isinstance(value, Code):
            return value
        if np.size(value) == 1 and not isinstance(value, list) and kind == "CONSTANTS":
            return self.literal(np.asarray(value).item())
        self.constants[name := self._name(kind)] = self.literal(value)
        return Code(self.PREFIX + name)

    def _name(self, word: str) -> str:
        self._counts[word] += 1
        return f"{word}_{self._counts[word]}"
