"""Bayesian optimisation on any space: expected improvement under a fitted Gaussian process."""

import math
from collections.abc import Container, Iterator, Sequence
from random import Random

import numpy as np

from mlpfit.searchers.axes import Continuous, Nominal
from mlpfit.searchers.gaussian import Forecast, Kernel
from mlpfit.space import Axis, Candidate, Space

POOL = 256  # points of each kind that are weighed in one step
STRATUM = 8  # draws from which each value of the opening is chosen
PESSIMISM = 0.5  # tried cells are better than most, so the prior mean lies above theirs


def opening(space: Space, rng: Random) -> list[Candidate]:
    """A Latin hypercube: each axis is covered evenly, as its own distribution weighs it."""
    count = 8 if len(space.free_axes) < 3 else 12

    def spread(scale: Axis) -> list[object]:
        drawn = sorted((scale.draw(rng) for _ in range(count * STRATUM)), key=scale.share_of)
        return rng.sample(drawn[STRATUM // 2 :: STRATUM], count)

    columns = {axis: spread(scale) for axis, scale in space.scales.items()}
    return [space.cell({axis: columns[axis][at] for axis in columns}) for at in range(count)]


def promising(
    space: Space,
    tried: Sequence[Candidate],
    y: np.ndarray,
    pending: Sequence[Candidate],
    taken: Container[Candidate],
    rng: Random,
    smoothness: float,
    noise: float,
) -> Iterator[Candidate]:
    """Cells by expected improvement, given the scores `y` of those tried, which come best first.

    Pending cells, and each one yielded, are taken to come out as forecast (the kriging believer).
    """
    draws = np.random.default_rng(rng.getrandbits(64))
    shares = _shares(space, tried)
    x, y = _features(space, shares), y - PESSIMISM
    length = 0.3 * smoothness * math.sqrt(len(space.axes))  # distances grow with that root
    lengths = np.full(x.shape[1], length)
    kernel = Kernel(lengths, variance=1.5, noise=noise / 15, ripple_variance=0.1).fitted(x, y)

    # Two rounds: points anywhere and near the best cells, then more near the best of those.
    pool = np.vstack([draws.random((POOL, len(space.axes))), _varied(shares[:4], draws)])
    promise = Forecast(kernel, x, y, _features(space, pool)).improvement()
    pool = pool[np.argsort(-promise, kind="stable")[:POOL]]
    pool = np.vstack([_shares(space, pending), pool, _varied(pool[:8], draws)])
    forecast = Forecast(kernel, x, y, _features(space, pool))
    for at in range(len(pending)):
        forecast.assume_observed(at)
    gain, left = forecast.improvement(), np.arange(len(pool)) >= len(pending)
    while left.any():
        at = int(np.where(left, gain, -1).argmax())
        left[at] = False
        if (cell := _cell(space, pool[at])) not in taken:
            yield cell
            forecast.assume_observed(at)
            gain = forecast.improvement()


def _varied(centres: np.ndarray, draws: np.random.Generator) -> np.ndarray:
    """Points near these: most axes moved by a step of any size, and now and then one redrawn."""
    points = centres[(len(centres) * draws.random(POOL) ** 2).astype(int)]
    steps = draws.normal(size=points.shape) * 10 ** draws.uniform(-2.5, -0.5, (POOL, 1))
    redrawn = draws.random(points.shape) < 0.3 / points.shape[1]
    return np.where(redrawn, draws.random(points.shape), points + steps).clip(0, 1 - 1e-12)


def _shares(space: Space, cells: Sequence[Candidate]) -> np.ndarray:
    rows = [[scale.share_of(cell[axis]) for axis, scale in space.scales.items()] for cell in cells]
    return np.reshape(rows, (len(cells), len(space.axes)))


def _cell(space: Space, shares: np.ndarray) -> Candidate:
    pairs = zip(space.scales.items(), shares, strict=True)
    return space.cell({axis: scale.value_at(share) for (axis, scale), share in pairs})


def _features(space: Space, shares: np.ndarray) -> np.ndarray:
    """Shares moved to the nearest value on their axis, and a column for each unordered choice."""
    columns = []
    for scale, share in zip(space.scales.values(), shares.T, strict=True):
        if isinstance(scale, Nominal):
            columns.append((scale.place(share)[:, None] == np.arange(scale.size)) / 2)
        elif isinstance(scale, Continuous):
            columns.append(share)
        else:
            columns.append(scale.share(scale.place(share)))
    return np.column_stack(columns)
