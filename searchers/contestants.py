"""Any Tune searcher as a strategy, so that it can be compared with ours on equal terms."""

import copy
import inspect
from collections.abc import Callable, Mapping
from itertools import count
from typing import Any

from ray import tune
from ray.tune.search import Searcher

from mlpfit.errors import InputError
from mlpfit.searchers.axes import Nominal
from mlpfit.searchers.base import StrategySearcher
from mlpfit.searchers.domains import Domains
from mlpfit.searchers.engine import Search, Steps, Strategy, warm_started
from mlpfit.searchers.tpe import REPEAT_LIMIT
from mlpfit.space import Candidate, Space


def strategy_of(given: Searcher | Callable[..., Searcher], domains: Domains | None) -> Strategy:
    """A strategy that runs a fresh searcher for each seed.

    Args:
        given: A searcher, which is copied, or a class or function that makes one from `seed`.
        domains: The user's space. Without it, cells hold the values of a score table.
    """

    def steps(search: Search) -> Steps:
        searcher, space = _fresh(given, search.seed), search.space
        cell_of: Callable[[Any], Candidate] = domains.cell if domains else space.cell
        if isinstance(searcher, StrategySearcher):  # it keeps its batches, and so its moves
            points = [cell_of(point) for point in searcher.points]
            yield from warm_started(searcher.configured, points)(search)
        else:
            param_space = domains.param_space if domains else _param_space(space)
            searcher.set_search_properties("loss", "min", copy.deepcopy(param_space))
            yield from _one_by_one(search, searcher, cell_of)

    return steps


def _one_by_one(search: Search, searcher: Searcher, cell_of: Callable[[Any], Candidate]) -> Steps:
    """Repeats are free. While it makes nothing else, a random cell is tried beside each."""
    repeats, sign = 0, -1 if searcher.mode == "max" else 1
    for trial in map(str, count()):
        if not isinstance(config := searcher.suggest(trial), Mapping):
            return
        repeats = repeats + 1 if (cell := cell_of(config)) in search.seen else 0
        outcome, *_ = yield [cell, search.untried()] if repeats > REPEAT_LIMIT else [cell]
        result = None if outcome.failed else {searcher.metric or "loss": sign * outcome.loss}
        searcher.on_trial_complete(trial, result=result, error=outcome.failed)


def _fresh(given: Any, seed: int) -> Searcher:
    if isinstance(given, Searcher):
        inner = searcher = copy.deepcopy(given)
        while hasattr(inner, "searcher"):
            inner = inner.searcher
        # Tune has no common way to reseed, but its searchers keep their seed by these names.
        vars(inner).update({name: seed for name in ("seed", "_seed") if name in vars(inner)})
        return searcher
    if callable(given):
        takes_seed = "seed" in inspect.signature(given).parameters
        if isinstance(searcher := given(seed=seed) if takes_seed else given(), Searcher):
            return searcher
    raise InputError(f"{given!r} is no searcher's name, Tune Searcher, or maker of one.")


def _param_space(space: Space) -> dict[str, Any]:
    """A score table's axes, with consecutive whole numbers as a range, which keeps their order."""
    domains = {}
    for axis, scale in space.scales.items():
        first, last = scale.values[0], scale.values[-1]
        whole = type(first) is int and not isinstance(scale, Nominal)
        consecutive = whole and last - first + 1 == scale.size
        domains[axis] = tune.randint(first, last + 1) if consecutive else tune.choice(scale.values)
    return domains
