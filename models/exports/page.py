"""The model as a web page on which to try settings: one file, which works offline."""

from typing import Any

import numpy as np
import pandas as pd
from jinja2.utils import htmlsafe_json_dumps

from mlpfit.models.exports.common import INFIX, rounded
from mlpfit.models.exports.source import Source
from mlpfit.models.fitted.codings import Category, Number
from mlpfit.models.fitted.model import Model
from mlpfit.models.fitted.prediction import FAR_OUT

POINTS = 29  # on a curve; a contour takes every other one
FUNCTIONS = [*INFIX, "exp", "log", "sqrt", "tanh", "arcsinh", "absolute", "isnan", "maximum"]
FUNCTIONS += ["minimum", "where", "total", "largest", "argmax", "trimmed_mean", "pick"]


class JavaScript(Source):
    SPELLINGS = {name: f"{name}({{all}})" for name in FUNCTIONS} | {
        "read": "[given[{0}]]",
        "group": "{0}",
        "product": "affine({all})",
        "concatenate": "[{all}].flat()",
        "take": "[{0}[{1}]]",
    }

    def literal(self, value: Any) -> str:
        return htmlsafe_json_dumps(value, default=np.ndarray.tolist)


def write(model: Model, name: str) -> bytes:
    code = JavaScript(model)
    distance = next((line[0] for line in code.lines if line[0].startswith("distance")), "[[]]")
    keys = list(code.columns)[bool(model.classes) :]
    outputs = np.reshape(np.array(keys, object), (model.widths[1], -1))
    inputs = [{"at": at, **_sweep(column)} for at, column in enumerate(model.inputs)]
    given = {"inputs": inputs, "outputs": outputs, "start": _start(model, inputs)}
    page = code.render("page.html.jinja", title=name, distance=distance, far=FAR_OUT[0], **given)
    return page.encode()


def _sweep(column: Number | Category) -> dict[str, Any]:
    """The values along an input's curve. They lie closer together where its coding stretches it."""
    if isinstance(column, Category):
        places = np.arange(len(levels := column.levels[:POINTS] or [""]))
        return {"values": places, "grid": places, "levels": levels}
    values = np.linspace(column.low, column.high, POINTS)
    if bend := column.bend:
        even = np.linspace(bend(column.low), bend(column.high), POINTS)
        values[1:-1] = (values + bend.origin + bend.width * np.sinh(even))[1:-1] / 2
    return {"values": values, "grid": values[::2], "low": column.low, "high": column.high}


def _start(model: Model, sweeps: list[dict[str, Any]]) -> dict[str, Any]:
    """Typical values. If they never occur together, one at a time is moved towards the data."""
    row = {column.name: rounded(column, column.fill) for column in model.inputs}
    moves = [
        {column.name: rounded(column, value)}
        for column, sweep in zip(model.inputs, sweeps, strict=True)
        if isinstance(column, Number)
        for value in sweep["values"][1:-1]
    ]
    for _ in range(30 if model.extent else 0):
        distances = model.distance(pd.DataFrame([row | move for move in [{}, *moves]]))
        if distances[0] <= max(1, distances.min()):
            break
        row |= moves[distances[1:].argmin()]
    return row
