"""Optuna's tree-structured Parzen estimator, as a contestant beside our own searchers."""

from typing import Any

from mlpfit.errors import InputError
from mlpfit.searchers.axes import Continuous, Logarithmic, Nominal
from mlpfit.searchers.engine import Search, Steps
from mlpfit.space import Axis

BY_SHARE = (Continuous, Logarithmic)
REPEAT_LIMIT = 20  # proposals in a row of cells that were tried before


def tpe(search: Search) -> Steps:
    """Optuna's TPESampler at its defaults."""
    return optuna_steps(search, "TPESampler")


def optuna_steps(search: Search, sampler: str) -> Steps:
    """Ask the Optuna sampler of this name for points along the axes, and tell it the losses.

    It may repeat itself for free. When it does little else, it is shown an untried cell.
    """
    optuna, scales = _import_optuna(), search.space.scales
    seed = search.rng.getrandbits(32)
    study = optuna.create_study(sampler=getattr(optuna.samplers, sampler)(seed=seed))
    ranges = {axis: _range(optuna.distributions, scale) for axis, scale in scales.items()}
    repeats = 0
    while True:
        if repeats == REPEAT_LIMIT:
            untried = search.untried().items()
            study.enqueue_trial({axis: _point(scales[axis], value) for axis, value in untried})
        trial = study.ask(ranges)
        values = {axis: _value(scales[axis], point) for axis, point in trial.params.items()}
        cell = search.space.cell(values)
        repeats = repeats + 1 if cell in search.seen else 0
        [outcome] = yield [cell]
        study.tell(trial, outcome.loss)


def _range(distributions: Any, scale: Axis) -> Any:
    """Optuna sees shares of a continuous or logarithmic axis, and places on any other."""
    if isinstance(scale, BY_SHARE):
        return distributions.FloatDistribution(0, 1)
    if isinstance(scale, Nominal):
        return distributions.CategoricalDistribution(range(scale.size))
    return distributions.IntDistribution(0, scale.size - 1)


def _point(scale: Axis, value: Any) -> float:
    return scale.share_of(value) if isinstance(scale, BY_SHARE) else scale.values.index(value)


def _value(scale: Axis, point: Any) -> Any:
    return scale.value_at(point) if isinstance(scale, BY_SHARE) else scale.values[point]


def _import_optuna() -> Any:
    try:
        import optuna
    except ImportError:
        raise InputError("The tpe searcher needs Optuna: pip install optuna") from None
    optuna.logging.set_verbosity(optuna.logging.WARNING)
    return optuna
