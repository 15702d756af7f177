"""Search guided by a Gaussian process."""

from statistics import NormalDist

import numpy as np

from mlpfit.searchers.engine import Search, Steps
from mlpfit.searchers.settings import Count, Positive


def surrogate(search: Search, *, batch: Count = 4, exploration: Positive = 1.0) -> Steps[None]:
    """Try the cells with the lowest predicted loss, less a bonus for doubt."""
    space = search.space

    def features(cells: list) -> np.ndarray:
        sizes = [len(values) for values in space.axes.values()]
        return np.array([list(space.positions(cell).values()) for cell in cells]) / sizes

    def kernel(a: np.ndarray, b: np.ndarray) -> np.ndarray:
        return np.exp(-4 * ((a[:, None] - b) ** 2).sum(-1))

    yield search.sample(4)
    while True:
        pool, tried = search.sample(200), sorted(search.seen, key=search.rank)[:100]
        y = [NormalDist().inv_cdf((rank + 0.5) / len(tried)) for rank in range(len(tried))]
        x = features(tried)
        cross = kernel(x, features(pool))
        solved = np.linalg.solve(kernel(x, x) + 0.15 * np.eye(len(x)), cross)
        bound = y @ solved - exploration * np.sqrt(1 - (cross * solved).sum(0))
        ranked = [pool[at] for at in bound.argsort()]
        search.hints = ranked[batch : batch + 16]
        yield ranked[:batch]
