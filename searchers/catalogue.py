"""Every strategy by name. To add one, write its generator and list it here."""

import inspect
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

from mlpfit.errors import InputError
from mlpfit.searchers.annealing import annealing
from mlpfit.searchers.autofit import autofit
from mlpfit.searchers.controls import grid, random
from mlpfit.searchers.engine import Steps, Strategy
from mlpfit.searchers.genetic import genetic
from mlpfit.searchers.hill import hill
from mlpfit.searchers.snrf import snrf
from mlpfit.searchers.surrogate import surrogate
from mlpfit.searchers.tabu import tabu
from mlpfit.searchers.tpe import tpe

STRATEGIES: dict[str, Callable[..., Steps[Any]]] = {
    "surrogate": surrogate,
    "hill": hill,
    "tabu": tabu,
    "random": random,
    "grid": grid,
    "annealing": annealing,
    "genetic": genetic,
    "autofit": autofit,
    "snrf": snrf,
    "tpe": tpe,
}

LEVELS: dict[str, dict[str, tuple[float, float, float]]] = {
    "annealing": {
        "temperature": (0.01, 0.1, 1.0),
        "cooling": (0.8, 0.9, 0.95),
        "moves": (2, 5, 10),
    },
    "genetic": {
        "crossover": (0.5, 0.7, 0.9),
        "mutation": (0.05, 0.1, 0.2),
        "population": (6, 10, 20),
    },
    "tabu": {"tenure": (3, 7, 15), "patience": (3, 10, 20)},
    "surrogate": {"batch": (1, 2, 4), "smoothness": (0.5, 1.0, 2.0), "noise": (0.05, 0.15, 0.5)},
}
"""Three levels of each setting that can be calibrated. The default is always one of them."""


def configure(name: str, settings: Mapping[str, object]) -> Strategy:
    """The named strategy with these settings, which may be text as typed on the command line."""
    if name not in STRATEGIES:
        raise InputError(f"There is no searcher {name!r}: choose from {', '.join(STRATEGIES)}.")
    checked = {key: _checked(name, key, value) for key, value in settings.items()}
    return partial(STRATEGIES[name], **checked)


def _checked(name: str, key: str, value: object) -> object:
    from pydantic import TypeAdapter, ValidationError

    _, *parameters = inspect.signature(STRATEGIES[name]).parameters.values()
    kinds = {parameter.name: parameter.annotation for parameter in parameters}
    if key not in kinds:
        known = ", ".join(kinds) or "none"
        raise InputError(f"The {name} searcher has no setting {key!r}: it has {known}.")
    try:
        return TypeAdapter(kinds[key], config={"allow_inf_nan": False}).validate_python(value)
    except ValidationError as error:
        reason = error.errors()[0]["msg"]
        raise InputError(f"The {name} searcher cannot take {key}={value}. {reason}.") from None
