"""Differential evolution for one goal or several, and the choice of distinct results."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

POPULATION, GENERATIONS, ELITE = 200, 80, 12


class Assessed(NamedTuple):
    settings: np.ndarray  # [row, input]
    costs: np.ndarray  # [row, goal]
    excess: np.ndarray  # over the limits, or 0 if they hold

    def take(self, rows: np.ndarray) -> "Assessed":
        return Assessed(*(part[rows] for part in self))


def joined(*parts: Assessed) -> Assessed:
    return Assessed(*map(np.concatenate, zip(*parts, strict=True)))


def evolve(assess: Callable[[np.ndarray], Assessed], start: np.ndarray) -> Iterator[Assessed]:
    """The trials of each generation of DE/current-to-pbest/1/bin.

    Each individual has its own Chebyshev weights for the goals, as in MOEA/D, so together they
    cover the trade-off front. Any setting within the limits beats any outside them.
    """
    rng, everyone = np.random.default_rng(0), np.arange(POPULATION)
    yield (now := assess(start[:POPULATION]))
    weights = rng.dirichlet(np.full(now.costs.shape[1], 0.6), POPULATION) + 1e-3

    def scores(rows: Assessed, weights: np.ndarray) -> np.ndarray:
        usual = now.costs[now.excess <= np.median(now.excess)]
        terms = weights * (rows.costs - usual.min(axis=0)) / (np.ptp(usual, axis=0) + 1e-9)
        return np.where(rows.excess, 1e15 * (1 + rows.excess), terms.max(-1) + terms.sum(-1) / 100)

    for _ in range(GENERATIONS):
        ranks = np.argsort(scores(now, weights[:, None]))
        guides = now.settings[ranks[everyone, rng.integers(ELITE, size=POPULATION)]]
        own, (first, second) = now.settings, rng.choice(now.settings, (2, POPULATION))
        mutants = own + rng.uniform(0.3, 1, (POPULATION, 1)) * (guides - own + first - second)
        is_crossed = rng.random(own.shape) < rng.uniform(0.4, 1.2, (POPULATION, 1))
        yield (new := assess(np.where(is_crossed, mutants, own)))
        is_better = scores(new, weights) <= scores(now, weights)
        now = joined(now, new).take(everyone + POPULATION * is_better)


def front_of(costs: np.ndarray) -> np.ndarray:
    """The rows that no other matches in every goal, from the best in the first goal on."""
    front, rest = [], np.lexsort(costs.T[::-1])
    while len(rest):
        front.append(rest[0])
        rest = rest[(costs[rest] < costs[rest[0]]).any(axis=1)]
    return np.array(front)


def spread_over(front: np.ndarray, count: int) -> list[int]:
    """Rows of a front's costs: the best compromise, each goal's best, then the furthest others."""
    scaled = (front - front.min(axis=0)) / (np.ptp(front, axis=0) + 1e-300)
    picks = list(dict.fromkeys([scaled.max(axis=1).argmin(), *scaled.argmin(axis=0)]))
    while len(picks) < count:
        picks.append(np.linalg.norm(scaled[:, None] - scaled[picks], axis=2).min(axis=1).argmax())
    return picks


def distinct(points: np.ndarray, count: int, widest: float) -> list[int]:
    """The first rows that differ by more than `widest` in some column, or by less if need be."""
    for separation in [*widest / 2 ** np.arange(6), 0]:
        picks, rest = list[int](), np.arange(len(points))
        while len(rest) and len(picks) < count:
            picks.append(rest[0])
            rest = rest[(abs(points[rest] - points[rest[0]]) > separation).any(axis=1)]
        if len(picks) == count:
            break
    return picks
