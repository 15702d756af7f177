"""The model as a Python module that needs NumPy alone."""

from mlpfit.models.data.values import NO_LEVEL
from mlpfit.models.exports.templates import render
from mlpfit.models.fitted.model import Model


def write(model: Model, name: str) -> bytes:
    return render("model.py.jinja", model, literal=repr, no_level=NO_LEVEL).encode()
