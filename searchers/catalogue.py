"""Every strategy by name. To add one, write its generator and list it here."""

import inspect
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import partial
from pkgutil import resolve_name

from mlpfit.errors import InputError
from mlpfit.searchers.engine import Steps


@dataclass(frozen=True)
class Method:
    generator: str  # as module:function
    label: str  # in a report's sentences
    # Three values of each setting that can be calibrated, the default among them.
    levels: Mapping[str, tuple[float, float, float]] = field(default_factory=dict)

    def load(self) -> Callable[..., Steps]:
        return resolve_name(f"mlpfit.searchers.{self.generator}")


STRATEGIES = {
    "surrogate": Method(
        "surrogate:surrogate",
        "a search guided by a Gaussian-process model of the loss",
        {"batch": (1, 2, 4), "smoothness": (0.5, 1.0, 2.0), "noise": (0.05, 0.15, 0.5)},
    ),
    "hill": Method("hill:hill", "hill climbing with random restart"),
    "tabu": Method("tabu:tabu", "tabu search", {"tenure": (3, 7, 15), "patience": (3, 10, 20)}),
    "random": Method("controls:random", "random search"),
    "grid": Method("controls:grid", "grid search"),
    "annealing": Method(
        "annealing:annealing",
        "simulated annealing",
        {"temperature": (0.01, 0.1, 1.0), "cooling": (0.8, 0.9, 0.95), "moves": (2, 5, 10)},
    ),
    "genetic": Method(
        "genetic:genetic",
        "a genetic algorithm",
        {"crossover": (0.5, 0.7, 0.9), "mutation": (0.05, 0.1, 0.2), "population": (6, 10, 20)},
    ),
    "autofit": Method(
        "autofit:autofit",
        "golden-section searches of width and decay, followed by hill climbing",
    ),
    "snrf": Method(
        "snrf:snrf",
        "adding neurons until the training residuals looked like white noise",
    ),
    "tpe": Method("tpe:tpe", "Optuna's tree-structured Parzen estimator"),
}
LEVELS = {name: method.levels for name, method in STRATEGIES.items() if method.levels}


def configure(name: str, settings: Mapping[str, object]) -> partial[Steps]:
    """The named strategy with these settings, which may be text as typed on the command line."""
    if name not in STRATEGIES:
        raise InputError(f"There is no searcher {name!r}: choose from {', '.join(STRATEGIES)}.")
    checked = {key: _checked(name, key, value) for key, value in settings.items()}
    return partial(STRATEGIES[name].load(), **checked)


def _checked(name: str, key: str, value: object) -> object:
    from pydantic import TypeAdapter, ValidationError

    _, *parameters = inspect.signature(STRATEGIES[name].load()).parameters.values()
    kinds = {parameter.name: parameter.annotation for parameter in parameters}
    if key not in kinds:
        known = ", ".join(kinds) or "none"
        raise InputError(f"The {name} searcher has no setting {key!r}: it has {known}.")
    try:
        return TypeAdapter(kinds[key], config={"allow_inf_nan": False}).validate_python(value)
    except ValidationError as error:
        reason = error.errors()[0]["msg"]
        raise InputError(f"The {name} searcher cannot take {key}={value}. {reason}.") from None
