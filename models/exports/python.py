"""The model as a Python module that needs NumPy alone."""

from mlpfit.models.exports.templates import render
from mlpfit.models.model import Model
from mlpfit.models.tables.values import NO_LEVEL


def write(model: Model, name: str) -> bytes:
    return render("model.py.jinja", model, literal=repr, no_level=NO_LEVEL).encode()
