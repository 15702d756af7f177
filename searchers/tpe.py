"""Optuna's tree-structured Parzen estimator, as a contestant beside our own searchers."""

from typing import Any

from mlpfit.errors import InputError
from mlpfit.searchers.engine import Search, Steps

REPEAT_LIMIT = 20  # proposals in a row of cells that were tried before


def tpe(search: Search) -> Steps:
    """Optuna's TPESampler at its defaults."""
    return optuna_steps(search, "TPESampler")


def optuna_steps(search: Search, sampler: str) -> Steps:
    """Ask the Optuna sampler of this name for positions along the axes, and tell it the losses.

    It may repeat itself for free. When it does little else, it is shown an untried cell.
    """
    optuna, axes = _import_optuna(), search.space.axes
    seed = search.rng.getrandbits(32)
    study = optuna.create_study(sampler=getattr(optuna.samplers, sampler)(seed=seed))
    ranges = {
        axis: optuna.distributions.IntDistribution(0, len(values) - 1)
        for axis, values in axes.items()
    }
    repeats = 0
    while True:
        if repeats == REPEAT_LIMIT:
            study.enqueue_trial(search.space.positions(search.untried()))
        trial = study.ask(ranges)
        cell = search.space.cell({axis: axes[axis][at] for axis, at in trial.params.items()})
        repeats = repeats + 1 if cell in search.seen else 0
        [outcome] = yield [cell]
        study.tell(trial, outcome.loss)


def _import_optuna() -> Any:
    try:
        import optuna
    except ImportError:
        raise InputError("The tpe searcher needs Optuna: pip install optuna") from None
    optuna.logging.set_verbosity(optuna.logging.WARNING)
    return optuna
