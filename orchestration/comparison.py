"""Searchers side by side: how many topologies each needs to get close to the best one."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import combinations
from typing import Any, Self

import numpy as np

from mlpfit.options import require
from mlpfit.orchestration.answer import Fit
from mlpfit.orchestration.fitting import deliver
from mlpfit.orchestration.options import Comparing
from mlpfit.orchestration.plan import Plan
from mlpfit.orchestration.study import Study
from mlpfit.searchers.catalogue import configure
from mlpfit.searchers.engine import Search, Strategy
from mlpfit.space import Candidate, Outcome, Space

LARGEST_WHOLE_GRID = 10_000
SIGNIFICANCE = 0.05


@dataclass(frozen=True)
class Surface:
    """A space, with the outcomes that are known on it."""

    name: str
    space: Space
    outcomes: Mapping[Candidate, Outcome]

    @cached_property
    def best(self) -> float:
        return min(outcome.loss for outcome in self.outcomes.values())

    def goal(self, tolerance: float) -> float:
        return self.best + tolerance * abs(self.best)


@dataclass(frozen=True)
class Run:
    """One search, judged. If it never converged, its evaluations and moves are infinite."""

    search: Search
    best_so_far: np.ndarray
    excess: np.ndarray  # the same, as a share above the surface's best
    evaluations: float
    moves: float

    @classmethod
    def of(cls, search: Search, surface: Surface, tolerance: float) -> Self:
        losses = [outcome.loss for outcome in search.seen.values()] or [math.inf]
        best_so_far = np.minimum.accumulate(losses)
        excess = (best_so_far - surface.best) / (abs(surface.best) or 1)
        if best_so_far[-1] > surface.goal(tolerance):
            return cls(search, best_so_far, excess, math.inf, math.inf)
        hit = int(np.argmax(best_so_far <= surface.goal(tolerance)))
        return cls(search, best_so_far, excess, hit + 1, search.moves[hit])


@dataclass(frozen=True)
class Standing:
    """One searcher's runs. A failure counts as slower than any success, so it is never hidden."""

    runs: list[Run]

    @property
    def evaluations(self) -> np.ndarray:
        return np.sort([run.evaluations for run in self.runs])

    @property
    def interval(self) -> tuple[float, float]:
        """A 95% interval for the median, from order statistics; the range if runs are few."""
        from scipy.stats import binom

        at = max(int(binom.ppf(SIGNIFICANCE / 2, len(self.runs), 0.5)) - 1, 0)
        return float(self.evaluations[at]), float(self.evaluations[-1 - at])

    def band(self, curve: str = "excess", length: int = 0) -> np.ndarray:
        """The quartiles [3, evaluation] of a curve over the runs; an ended one stays level."""
        curves = [getattr(run, curve) for run in self.runs]
        length = max(length, *map(len, curves))
        padded = [np.pad(values, (0, length - len(values)), "edge") for values in curves]
        return np.quantile(padded, [0.25, 0.5, 0.75], axis=0, method="nearest")

    def summary(self) -> dict[str, Any]:
        return {
            "median_evaluations": float(np.median(self.evaluations)),
            "interval": self.interval,
            "success_rate": float(np.isfinite(self.evaluations).mean()),
            "median_moves": float(np.median([run.moves for run in self.runs])),
        }


@dataclass(frozen=True)
class Comparison:
    goal: Comparing
    surfaces: list[Surface]  # one, unless several stored tables are replayed
    standings: dict[str, Standing]  # each searcher's runs, surface by surface
    fit: Fit | None = None

    @property
    def cut_short(self) -> bool:
        """Whether the time limit ended a run, so that the standings would be unfair."""
        return any(run.search.stop == "time" for s in self.standings.values() for run in s.runs)

    @cached_property
    def differences(self) -> list[dict[str, Any]]:
        """Mann-Whitney tests of every pair, with Holm's correction for their number."""
        from scipy.stats import mannwhitneyu

        pairs = []
        for first, second in combinations(() if self.cut_short else self.standings, 2):
            ours, theirs = (self.standings[name].evaluations for name in (first, second))
            u, p = mannwhitneyu(ours, theirs)
            order = (first, second) if u <= len(ours) * len(theirs) / 2 else (second, first)
            pairs.append((float(np.nan_to_num(p, nan=1)), *order))
        differences, adjusted = [], 0.0
        for rank, (p, faster, slower) in enumerate(sorted(pairs)):
            adjusted = min(max(adjusted, p * (len(pairs) - rank)), 1)
            verdict = {"p": adjusted, "more_than_chance": adjusted < SIGNIFICANCE}
            differences.append({"faster": faster, "slower": slower, **verdict})
        return differences

    def summary(self) -> dict[str, Any]:
        return {
            "searchers": {name: standing.summary() for name, standing in self.standings.items()},
            "differences": self.differences,
            "cut_short": self.cut_short,
            "tolerance": self.goal.tolerance,
            "seeds": self.goal.seeds,
            "topologies": sum(len(surface.outcomes) for surface in self.surfaces),
            **(self.fit.summary() if self.fit else {}),
        }


def compare(study: Study, goal: Comparing) -> Plan[Comparison]:
    """The plan, made at once so that bad settings are refused before anything starts."""
    size = study.space.size
    require(goal.budget or size <= LARGEST_WHOLE_GRID, f"{size:,} topologies need a --budget")
    strategies = _strategies(goal)
    for strategy in strategies.values():
        Search(strategy, study.space)
    return _compare(study, goal, strategies)


def replay(surfaces: Sequence[Surface], goal: Comparing, seed: int) -> Comparison:
    """Compare on surfaces that are known in full. There, a run can end when it converges."""
    standings = {}
    for name, strategy in _strategies(goal).items():
        runs = []
        for at, surface in enumerate(surfaces):
            target = surface.goal(goal.tolerance)
            for offset in range(at * goal.seeds, (at + 1) * goal.seeds):
                search = Search(strategy, surface.space, seed + offset, goal.budget, target)
                search.advance(surface.outcomes)
                search.cut_short(surface.outcomes)  # only if a time limit left gaps
                runs.append(Run.of(search, surface, goal.tolerance))
        standings[name] = Standing(runs)
    return Comparison(goal, list(surfaces), standings)


def _compare(study: Study, goal: Comparing, strategies: dict[str, Strategy]) -> Plan[Comparison]:
    space, seeds = study.space, range(study.seed, study.seed + goal.seeds)
    whole_grid = (goal.budget or space.size) >= space.size
    searches = {}
    if whole_grid:  # every cell will be asked for, so train them all at once, in a fair order
        yield from study.explore([Search(configure("random", {}), space, study.seed)])
    else:
        for name, strategy in strategies.items():
            searches[name] = [Search(strategy, space, seed, goal.budget) for seed in seeds]
        yield from study.explore([search for runs in searches.values() for search in runs])

    tried = sorted(study.used, key=lambda cell: list(cell.values()))
    surface = Surface(study.table.name, space, {cell: study.used[cell].outcome for cell in tried})
    if whole_grid:
        comparison = replay([surface], goal, study.seed)
    else:
        standings = {
            name: Standing([Run.of(search, surface, goal.tolerance) for search in runs])
            for name, runs in searches.items()
        }
        comparison = Comparison(goal, [surface], standings)
    runs = [run for standing in comparison.standings.values() for run in standing.runs]
    finder = min(runs, key=lambda run: run.best_so_far[-1]).search
    return replace(comparison, fit=(yield from deliver(study, finder, tried, study.members(tried))))


def _strategies(goal: Comparing) -> dict[str, Strategy]:
    return {name: configure(name, {}) for name in goal.names}
