"""Search with a tabu list."""

from collections import deque

from mlpfit.searchers.engine import Search, Steps
from mlpfit.searchers.settings import Count


def tabu(search: Search, *, tenure: Count = 7, patience: Count = 10) -> Steps:
    """Move to the best neighbour that was not visited lately, even if it is worse.

    Jump to an untried cell when every neighbour is forbidden, or after `patience` moves that
    bring no new best.
    """
    record = None
    while True:
        here, idle = search.start(), 0
        forbidden = deque([here], maxlen=tenure)
        while idle < patience:
            search.path.append(here)
            allowed = [cell for cell in search.space.neighbours(here) if cell not in forbidden]
            best = min((yield [here, *allowed]))
            record, idle = (best, 0) if record is None or best < record else (record, idle + 1)
            if not allowed:
                break
            here = min(allowed, key=search.rank)
            forbidden.append(here)
