"""Search guided by a Gaussian-process model of the loss."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import islice, takewhile
from random import Random
from typing import Annotated

import numpy as np
from annotated_types import Interval

from mlpfit.searchers import bayesian, shapes
from mlpfit.searchers.engine import Search, Steps
from mlpfit.searchers.settings import Count
from mlpfit.space import Candidate, Outcome, Space

FITTED = 72  # tried cells that a model is fitted to
HUGE = 1e100  # a loss beyond this counts as a failure
HINTS = 32

Scale = Annotated[float, Interval(ge=0.001, le=100)]


def surrogate(
    search: Search, *, batch: Count = 4, smoothness: Scale = 1.0, noise: Scale = 0.15
) -> Steps:
    """Fit a model to the losses so far, and try the cells that it finds most promising.

    `smoothness` and `noise` are first guesses, which the outcomes then correct.
    """
    seed = search.rng.getrandbits(32)
    while True:
        ahead = proposals(search.space, search.seen, [], seed, smoothness, noise)
        cells = list(islice(ahead, batch))
        search.hints = Hints(islice(ahead, HINTS))
        yield cells


class Hints:
    """The cells of an iterator, each worked out only when an idle worker first needs it."""

    def __init__(self, cells: Iterator[Candidate]) -> None:
        self._cells, self._drawn = cells, list[Candidate]()

    def __iter__(self) -> Iterator[Candidate]:
        yield from self._drawn
        for cell in self._cells:
            self._drawn.append(cell)
            yield cell


def proposals(
    space: Space,
    known: Mapping[Candidate, Outcome],
    pending: Sequence[Candidate],
    seed: int,
    smoothness: float,
    noise: float,
) -> Iterator[Candidate]:
    """New cells, the most promising first, that crowd neither each other nor the pending ones.

    A grid of layer widths has a model of its own, which was learnt from many score tables.
    """
    model = shapes if shapes.describes(space) else bayesian
    taken, pending = {*known, *pending}, list(pending)
    rng = Random(f"{seed} {len(taken)}")

    def candidates() -> Iterator[Candidate]:
        opening = model.opening(space, Random(seed))
        yield from takewhile(lambda _: len(taken) < len(opening), opening)
        if known:
            tried, y = _evidence(known)
            yield from model.promising(space, tried, y, pending, taken, rng, smoothness, noise)
        while len(taken) < space.size:
            yield space.draw(rng)

    for cell in candidates():
        if cell not in taken:
            taken.add(cell)
            pending.append(cell)
            yield cell


def _evidence(known: Mapping[Candidate, Outcome]) -> tuple[list[Candidate], np.ndarray]:
    """Tried cells, best first, and their losses as a model sees them, standardised.

    High losses are compressed, so that a few terrible ones do not hide the differences
    among the good. A failure is worse than any. Of many cells, the best and an even spread of the
    rest are used.
    """
    cells = list(known)
    losses = np.array([outcome.loss for outcome in known.values()], float)
    losses[np.abs(losses) > HUGE] = np.inf
    order = np.argsort(losses, kind="stable")
    if len(cells) > FITTED:
        spread = np.linspace(FITTED // 2, len(cells) - 1, FITTED // 2, dtype=int)
        order = order[np.r_[: FITTED // 2, spread]]
    losses, y = losses[order], np.zeros(len(order))
    if (good := np.isfinite(losses)).any():
        excess = losses[good] - losses[0]
        y[good] = np.log1p(excess / (np.median(excess) or excess[-1] or 1))
        y[~good] = y.max() + (y[good].std() or 1)
    return [cells[at] for at in order], (y - y.mean()) / (y.std() or 1)
