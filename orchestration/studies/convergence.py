"""How many candidates a search needed to get close to the best one, and who needs fewer."""

import math
from bisect import bisect
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations
from typing import Self

import numpy as np

from mlpfit.orchestration.options import Comparing
from mlpfit.orchestration.records.result import Course, Difference, Standing
from mlpfit.searchers.engine import Search
from mlpfit.space import Candidate, Outcome, Space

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

    def goal(self, task: Comparing) -> float:
        """The loss at which a run has converged."""
        return self.best + task.tolerance * abs(self.best) if task.goal is None else task.goal


@dataclass(frozen=True)
class Run:
    """One search, judged. If it never converged, its evaluations and moves are infinite."""

    search: Search
    best_so_far: np.ndarray
    excess: np.ndarray  # the same, as a share above the surface's best
    evaluations: float
    moves: float

    @classmethod
    def of(cls, search: Search, surface: Surface, goal: float) -> Self:
        losses = [outcome.loss for outcome in search.seen.values()] or [math.inf]
        best_so_far = np.minimum.accumulate(losses)
        excess = (best_so_far - surface.best) / (abs(surface.best) or 1)
        if best_so_far[-1] > goal:
            return cls(search, best_so_far, excess, math.inf, math.inf)
        hit = int(np.argmax(best_so_far <= goal))
        return cls(search, best_so_far, excess, hit + 1, search.moves[hit])


def course_of(runs: Sequence[Run]) -> Course:
    first = runs[0].search
    records: list[Candidate] = []
    for cell, outcome in first.seen.items():
        if not records or outcome < first.seen[records[-1]]:
            records.append(cell)
    return Course(
        evaluations=[run.evaluations for run in runs],
        moves=[run.moves for run in runs],
        best_so_far=_quartiles([run.best_so_far for run in runs]),
        excess=_quartiles([run.excess for run in runs]),
        trained=list(first.seen),
        path=first.path or records,
        local=bool(first.path),
    )


def standing_of(evaluations: Sequence[float], moves: Sequence[float]) -> Standing:
    """A failure counts as slower than any success, so it is never hidden.

    The median's 95% interval comes from order statistics, and is the range if runs are few.
    """
    from scipy.stats import binom

    costs = np.sort(evaluations)
    at = max(int(binom.ppf(SIGNIFICANCE / 2, len(costs), 0.5)) - 1, 0)
    return Standing(
        median_evaluations=np.median(costs),
        interval=(costs[at], costs[-1 - at]),
        success_rate=np.isfinite(costs).mean(),
        median_moves=np.median(moves),
    )


def differences_between(runs: Mapping[str, Sequence[Run]]) -> list[Difference]:
    """Mann-Whitney tests of every pair, with Holm's correction for their number.

    Runs are ranked by their cost. Those that never converged come last, the nearest first.
    """
    from scipy.stats import mannwhitneyu

    def lateness(run: Run) -> tuple[float, float]:
        return run.evaluations, run.excess[-1] if run.evaluations == math.inf else 0

    order_of = sorted(lateness(run) for own in runs.values() for run in own)
    ranks = {name: [bisect(order_of, lateness(run)) for run in own] for name, own in runs.items()}
    pairs = []
    for first, second in combinations(runs, 2):
        ours, theirs = ranks[first], ranks[second]
        u, p = mannwhitneyu(ours, theirs)
        order = (first, second) if u <= len(ours) * len(theirs) / 2 else (second, first)
        pairs.append((float(np.nan_to_num(p, nan=1)), *order))
    differences, adjusted = [], 0.0
    for rank, (p, faster, slower) in enumerate(sorted(pairs)):
        adjusted = min(max(adjusted, p * (len(pairs) - rank)), 1)
        real = adjusted < SIGNIFICANCE
        differences.append(
            Difference(faster=faster, slower=slower, p=adjusted, more_than_chance=real)
        )
    return differences


def _quartiles(curves: Sequence[np.ndarray]) -> np.ndarray:
    """Over the runs, of which one that has ended stays level."""
    length = max(map(len, curves))
    padded = [np.pad(curve, (0, length - len(curve)), "edge") for curve in curves]
    return np.quantile(padded, [0.25, 0.5, 0.75], axis=0, method="nearest")
