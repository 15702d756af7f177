"""Simulated annealing."""

import math
from collections import deque
from typing import Any

from mlpfit.searchers.engine import Search, Steps
from mlpfit.searchers.settings import Count, Positive, Share

FROZEN = 30  # moves in a row that meet no new cell
FORESIGHT = 8  # moves drawn ahead of time, so that idle workers can start on them


def annealing(
    search: Search, *, temperature: Positive = 0.1, cooling: Share = 0.9, moves: Count = 5
) -> Steps:
    """Alter one value a move, and accept a worse cell less often as the temperature falls.

    Once frozen, start again from an untried cell at the first temperature.
    """
    planned = deque(_alteration(search) for _ in range(FORESIGHT))
    while True:
        here, step, idle = search.start(), 0, 0
        search.path.append(here)
        search.hints = [search.space.cell(here | change) for change in planned]
        yield [here]
        while idle < FROZEN:
            there, *search.hints = (search.space.cell(here | change) for change in planned)
            planned.popleft()
            planned.append(_alteration(search))
            idle = idle + 1 if there in search.seen else 0
            old, new = yield [here, there]
            # Metropolis' rule, accepting with probability exp(-Δ/T), with no division by T.
            tolerated = temperature * cooling ** (step // moves) * search.rng.expovariate(1)
            if there != here and _worsening(old.loss, new.loss) <= tolerated:
                here = there
                search.path.append(here)
            step += 1


def _alteration(search: Search) -> dict[str, Any]:
    """A random value for a random axis."""
    axis = search.rng.choice(search.space.free_axes or list(search.space.axes))
    return {axis: search.space.scales[axis].draw(search.rng)}


def _worsening(old: float, new: float) -> float:
    """Δ, the rise in log loss. It is endless where the loss leaves zero or changes sign."""
    if new <= old:
        return 0
    return abs(math.log(abs(new)) - math.log(abs(old))) if old * new > 0 else math.inf
