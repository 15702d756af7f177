"""The model as one function file for MATLAB and Octave."""

import re
from typing import Any

import numpy as np

from mlpfit.models.exports.common import OPERATORS
from mlpfit.models.exports.source import Source
from mlpfit.models.fitted.model import Model
from mlpfit.options import require

KEYWORD = (
    "break|case|catch|classdef|continue|do|else|elseif|end(for|function|if|switch|while)?|for"
    "|function|global|if|otherwise|parfor|persistent|return|spmd|switch|try|until|while"
)
QUOTED_OR_COMMENT = r"'[^'\n]*'|%.*"


class Matlab(Source):
    PREFIX = "saved."
    SPELLINGS = OPERATORS | {
        **{name: f"{name}({{all}})" for name in ("exp", "log", "sqrt", "tanh", "isnan")},
        **{name: f"{name}({{all}})" for name in ("where", "argmax", "trimmed_mean")},
        "multiply": "{0} .* {1}",
        "divide": "{0} ./ {1}",
        "arcsinh": "asinh({0})",
        "absolute": "abs({0})",
        "maximum": "max({all})",
        "minimum": "min({all})",
        "group": "({0})",
        "product": "{1} * {0} + {2}",
        "concatenate": "vertcat({all})",
        "total": "sum({0}, 1)",
        "largest": "max({0}, [], 1)",
        "pick": "{1}(1 + {0})",
    }

    def read(self, at: int) -> str:
        return self.apply("read_input(saved.inputs{{{0}}}, data(:, {0}))", at + 1)

    def take(self, values: str, at: int) -> str:
        return self.apply("{0}({1}, :)", values, at + 1)

    def literal(self, value: Any) -> str:
        match value:
            case np.ndarray():
                rows = (", ".join(map(repr, row)) for row in value.tolist())
                return "[" + (";\n    " if value.shape[1] > 1 else "; ").join(rows) + "]"
            case list():
                return "{" + ", ".join(map(self.literal, value)) + "}"
            case str() if value.isascii() and value.isprintable():
                return "'" + value.replace("'", "''") + "'"
            case str():  # the same text in both programs, whatever encoding they read the file in
                return f"native2unicode(uint8({list(value.encode())}), 'UTF-8')"
        return repr(value)


def write(model: Model, name: str) -> bytes:
    require(
        re.fullmatch(r"[A-Za-z]\w{0,62}", name, re.ASCII) and not re.fullmatch(KEYWORD, name),
        f"{name!r} cannot name a MATLAB function: name the file with a letter, then up to 62 "
        "letters, digits or underscores, and not with a keyword",
    )
    source = Matlab(model).render("model.m.jinja", name=name, shown=repr)
    body = re.sub(QUOTED_OR_COMMENT, "", source.partition("\n")[2])
    require(
        f"{name}(" not in re.findall(r"\b[A-Za-z]\w*\(", body),
        f"The exported function uses the name {name!r} itself: give the file another name",
    )
    return source.encode()
