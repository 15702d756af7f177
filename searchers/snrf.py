"""Growth by the signal-to-noise ratio figure (SNRF) of the training residuals."""

import math
from collections.abc import Iterator
from itertools import islice

from mlpfit.errors import InputError
from mlpfit.searchers.engine import Search, Steps
from mlpfit.space import Candidate, Outcome, Space

FORESIGHT = 8  # larger networks that idle workers can start on


def snrf(search: Search) -> Steps:
    """Add neurons until the residuals look like white noise, which is a `signal` of 1 or less.

    If no network gets there, choose the one that leaves the least signal.
    """
    search.rank = lambda cell: max(_signal(search.seen[cell]), 1)
    growth = _growth(search.space)
    ahead = list(islice(growth, FORESIGHT))
    while ahead:
        here, *ahead = *ahead, *islice(growth, 1)
        search.path.append(here)
        search.hints = ahead
        [outcome] = yield [here]
        if _signal(outcome) <= 1:
            return


def _growth(space: Space) -> Iterator[Candidate]:
    """From the first cell, raise each axis to its end in turn: `l1`, then `l2`."""
    here = next(iter(space))
    yield here
    for axis in sorted(space.axes, key=lambda axis: (axis != "l1", axis != "l2")):
        for value in space.axes[axis][1:]:
            if (larger := space.cell(here | {axis: value})) != here:
                yield (here := larger)


def _signal(outcome: Outcome) -> float:
    if outcome.failed:
        return math.inf
    if "signal" not in outcome.metrics:
        raise InputError("The snrf searcher needs each trial to report a metric named 'signal'.")
    return math.inf if math.isnan(signal := outcome.metrics["signal"]) else signal
