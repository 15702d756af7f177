"""The searches that learn nothing, against which the others are measured."""

from itertools import islice

from mlpfit.searchers.engine import Search, Steps
from mlpfit.searchers.settings import Count

WIDE = 512  # enough to fill a GPU or a cluster


def random(search: Search, *, batch: Count = WIDE) -> Steps:
    """Try cells in random order."""
    while True:
        yield search.sample(batch)


def grid(search: Search, *, batch: Count = WIDE) -> Steps:
    """Try every cell in order."""
    cells = iter(search.space)
    while listed := list(islice(cells, batch)):
        yield listed
