"""Hill climbing with random restart."""

from mlpfit.searchers.engine import Search, Steps
from mlpfit.space import Candidate


def hill(search: Search) -> Steps:
    """Climb from a random cell, and start again from another at each summit."""
    while True:
        yield from climb(search, search.start())


def climb(search: Search, here: Candidate) -> Steps:
    """Move to the best neighbour while it is strictly better."""
    while True:
        search.path.append(here)
        around = [here, *search.space.neighbours(here)]
        yield around
        best = min(around, key=search.rank)
        if best == here:
            return
        here = best
