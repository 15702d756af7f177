"""Search guided by a Gaussian process that expects noisy losses."""

import math
from collections.abc import Sequence
from functools import cache, partial
from statistics import NormalDist
from typing import Annotated

import numpy as np
from annotated_types import Interval

from mlpfit.searchers.engine import Search, Steps
from mlpfit.searchers.gaussian import Forecast, Kernels
from mlpfit.searchers.settings import Count
from mlpfit.space import Candidate, Space

POOL = 512  # untried cells weighed in one step
FITTED = 80  # tried cells that the process is fitted to
HINTS = 16
TYPICAL_INPUTS = 8  # a strategy does not see the table

# Where the first networks lie along l1 and l2, as ranges of each axis from 0 to 1.
OPENING: tuple[dict[str, tuple[float, float]], ...] = (
    {"l1": (1, 1), "l2": (1, 1)},  # the largest
    {"l1": (1, 1), "l2": (0, 0)},  # wide and shallow
    {"l1": (0.25, 0.75), "l2": (0.25, 0.75)},  # middling
    {"l1": (0, 0.25), "l2": (0, 0)},  # small
)

Scale = Annotated[float, Interval(ge=0.001, le=100)]


def surrogate(
    search: Search, *, batch: Count = 4, smoothness: Scale = 1.0, noise: Scale = 0.15
) -> Steps:
    """Try the cells whose loss, noise included, is likeliest to beat the lowest so far.

    `smoothness` and `noise` are first guesses, which the outcomes then correct.
    """
    space = search.space
    features = cache(partial(_features, space))
    cells = list(space) if space.size <= POOL else None
    opening = _opening(search)
    width = len(features(opening[0]))
    # Distances grow with the root of the number of features.
    length = smoothness * math.sqrt(width) / 4
    kernels = Kernels.around(length, noise, width, seed=search.rng.getrandbits(32))

    yield opening
    while True:
        pool = [cell for cell in cells or _promising(search, batch) if cell not in search.seen]
        tried, scores = _evidence(search)
        x, points = (np.array([features(cell) for cell in some]) for some in (tried, pool))
        picks = [pool[at] for at in _picks(Forecast(kernels, x, scores, points), scores[0], batch)]
        search.hints = picks[batch:]
        # The costliest go first, so that the workers finish together.
        yield (
            sorted(picks[:batch], key=_weights, reverse=True) if _layered(space) else picks[:batch]
        )
        if not cells:
            features.cache_clear()


def _opening(search: Search) -> list[Candidate]:
    """Four very different networks. Any other axis is drawn at random."""
    space, cells = search.space, search.sample(len(OPENING))
    if not _layered(space):
        return cells

    def within(axis: str, share: tuple[float, float]) -> int:
        values = space.axes[axis]
        return values[round(search.rng.uniform(*share) * (len(values) - 1))]

    return [
        space.cell(cell | {axis: within(axis, share) for axis, share in shares.items()})
        for cell, shares in zip(cells, OPENING, strict=False)
    ]


def _promising(search: Search, batch: int) -> list[Candidate]:
    """A part of a large space: random cells, and variations of the best one."""
    space, best = search.space, search.best
    drawn = search.sample(max(POOL // 2, batch))
    varied = [
        space.cell(best | {axis: cell[axis]})
        for cell, axis in zip(drawn, search.rng.choices(space.free_axes, k=POOL // 4), strict=False)
    ]
    return list(dict.fromkeys([*space.neighbours(best), *varied, *drawn]))


def _evidence(search: Search) -> tuple[list[Candidate], np.ndarray]:
    """Tried cells, best first, with the normal scores of their ranks.

    Ranks take the sting out of failures and of very poor networks. Of many cells, the best and an
    even spread of the rest are used.
    """
    cells = list(search.seen)
    losses = np.array([outcome.loss for outcome in search.seen.values()])
    order = np.argsort(losses, kind="stable")
    ascending = losses[order]
    if len(cells) > FITTED:
        spread = np.linspace(FITTED // 2, len(cells) - 1, FITTED // 2, dtype=int)
        order = order[np.r_[: FITTED // 2, spread]]
    below, up_to = (ascending.searchsorted(losses[order], side) for side in ("left", "right"))
    scores = np.array([NormalDist().inv_cdf(share) for share in (below + up_to) / 2 / len(cells)])
    return [cells[at] for at in order], (scores - scores.mean()) / (scores.std() or 1)


def _picks(forecast: Forecast, record: float, batch: int) -> list[int]:
    """A batch of points that do not crowd each other, then the runners-up."""
    picks: list[int] = []
    while True:
        ranked = np.argsort(forecast.shortfall(record), kind="stable")
        left = ranked[~np.isin(ranked, picks)].tolist()
        if len(picks) == batch - 1 or len(left) == 1:
            return picks + left[: 1 + HINTS]
        picks.append(left[0])
        forecast.assume_observed(left[0])


def _features(space: Space, cell: Candidate) -> Sequence[float]:
    """A cell as numbers from 0 to 1, such that cells with like numbers have like losses."""
    at = space.positions(cell)
    features = {axis: at[axis] / (len(space.axes[axis]) - 1 or 1) for axis in space.axes}
    if not _layered(space):
        return list(features.values())
    ends = [{axis: space.axes[axis][end] for axis in ("l1", "l2")} for end in (0, -1)]
    # One more neuron matters most to a narrow layer, hence the roots.
    sizes = [(math.sqrt(net["l1"]), math.sqrt(net["l2"]), _weights(net)) for net in (cell, *ends)]
    scaled = [(size - low) / (high - low or 1) for size, low, high in zip(*sizes, strict=True)]
    others = [value for axis, value in features.items() if axis not in ("l1", "l2")]
    return [*scaled, (cell["l2"] == 0) / 2, *others]


def _weights(network: dict[str, int]) -> int:
    return network["l1"] * (TYPICAL_INPUTS + network["l2"])


def _layered(space: Space) -> bool:
    """Whether the space has the two layer widths among its axes."""
    firsts = [space.axes.get(axis, [None])[0] for axis in ("l1", "l2")]
    return all(isinstance(first, int) and first >= 0 for first in firsts)
