"""The model as a Python module that needs NumPy alone."""

from typing import Any

import numpy as np

from mlpfit.models.exports.common import OPERATORS
from mlpfit.models.exports.source import Source
from mlpfit.models.fitted.model import Model

UNARY = ("exp", "log", "sqrt", "tanh", "arcsinh", "absolute", "isnan")


class Python(Source):
    SPELLINGS = OPERATORS | {
        **{name: f"np.{name}({{all}})" for name in (*UNARY, "maximum", "minimum", "where")},
        "read": "_read(INPUTS[{0}], cells[{0}])",
        "margins": "margins",
        "group": "({0})",
        "product": "{1} @ {0} + {2}",
        "concatenate": "np.vstack([{all}])",
        "take": "{0}[[{1}]]",
        "total": "np.sum({0}, axis=0, keepdims=True)",
        "largest": "np.max({0}, axis=0, keepdims=True)",
        "argmax": "np.argmax({0}, axis=0)",
        "trimmed_mean": "np.sort({0}, axis=0)[{1}:{2}].mean(axis=0, keepdims=True)",
        "pick": "np.array({1}, object)[{0}]",
    }

    def literal(self, value: Any) -> str:
        if not isinstance(value, np.ndarray):
            return "np.nan" if value != value else repr(value)
        if value.shape[1] == 1:
            return f"np.c_[{value.ravel().tolist()}]"
        return "np.array([\n" + "".join(f"    {row},\n" for row in value.tolist()) + "])"


def write(model: Model, name: str) -> bytes:
    return Python(model, any_coverage=True).render("model.py.jinja").encode()
