"""The model as one function file for MATLAB and Octave."""

import re

from mlpfit.models.exports.templates import render
from mlpfit.models.fitted.model import Model
from mlpfit.options import require

KEYWORD = (
    "break|case|catch|classdef|continue|do|else|elseif|end(for|function|if|switch|while)?|for"
    "|function|global|if|otherwise|parfor|persistent|return|spmd|switch|try|until|while"
)
QUOTED_OR_COMMENT = r"'[^'\n]*'|%.*"


def write(model: Model, name: str) -> bytes:
    require(
        re.fullmatch(r"[A-Za-z]\w{0,62}", name, re.ASCII) and not re.fullmatch(KEYWORD, name),
        f"{name!r} cannot name a MATLAB function: name the file with a letter, then up to 62 "
        "letters, digits or underscores, and not with a keyword",
    )
    source = render("model.m.jinja", model, name=name, literal=_literal, shown=repr)
    body = re.sub(QUOTED_OR_COMMENT, "", source.partition("\n")[2])
    require(
        f"{name}(" not in re.findall(r"\b[A-Za-z]\w*\(", body),
        f"The exported function uses the name {name!r} itself: give the file another name",
    )
    return source.encode()


def _literal(value: object) -> str:
    """A record's field in MATLAB's notation. A dict gives a struct and a list a cell array."""
    match value:
        case dict():
            fields = (
                f"'{key}', {_literal([field] if isinstance(field, list) else field)}"
                for key, field in value.items()  # struct() unwraps one level of cells
            )
            return f"struct({', '.join(fields)})"
        case list():
            return "{" + ", ".join(map(_literal, value)) + "}"
        case str() if value.isascii() and value.isprintable():
            return "'" + value.replace("'", "''") + "'"
        case str():  # the same text in both programs, whatever encoding they read the file in
            return f"native2unicode(uint8({list(value.encode())}), 'UTF-8')"
    return "[]" if value is None else repr(value).lower()
