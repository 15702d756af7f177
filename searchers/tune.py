"""The Ray Tune searchers, one for each strategy.

They lie apart from the strategies because a subclass of Tune's `Searcher` imports Ray.
"""

from collections.abc import Mapping
from typing import Any

from mlpfit.searchers.base import StrategySearcher


class SurrogateSearcher(StrategySearcher):
    """Bayesian optimisation that expects noisy scores. Choose it to need the fewest trials.

    A Gaussian process is fitted to the ranks of the scores, and the cells likeliest to beat the
    best one are tried next.

    `space`, `metric`, `mode` and `seed` are described in `StrategySearcher`.

    Args:
        batch: How many cells are chosen from one fit.
        smoothness: A first guess at how far scores stay alike. The scores correct it.
        noise: A first guess at the variance of the noise, as a share of the signal's.
    """

    strategy = "surrogate"

    def __init__(
        self,
        space: Mapping[str, Any] | None = None,
        metric: str | None = None,
        mode: str | None = None,
        seed: int = 0,
        *,
        batch: int = 4,
        smoothness: float = 1.0,
        noise: float = 0.15,
    ) -> None:
        super().__init__(space, metric, mode, seed)
        self._configure(batch=batch, smoothness=smoothness, noise=noise)


class HillClimbSearcher(StrategySearcher):
    """Hill climbing with random restart.

    It moves to the best neighbour while that is strictly better, then starts again from an untried
    cell.

    `space`, `metric`, `mode` and `seed` are described in `StrategySearcher`.
    """

    strategy = "hill"


class TabuSearcher(StrategySearcher):
    """Tabu search: move to the best neighbour that was not visited lately, even if it is worse.

    `space`, `metric`, `mode` and `seed` are described in `StrategySearcher`.

    Args:
        tenure: How many of the last cells visited are forbidden.
        patience: Jump to an untried cell after so many moves that bring no new best.
    """

    strategy = "tabu"

    def __init__(
        self,
        space: Mapping[str, Any] | None = None,
        metric: str | None = None,
        mode: str | None = None,
        seed: int = 0,
        *,
        tenure: int = 7,
        patience: int = 10,
    ) -> None:
        super().__init__(space, metric, mode, seed)
        self._configure(tenure=tenure, patience=patience)


class AnnealingSearcher(StrategySearcher):
    """Simulated annealing: redraw one value a move, and accept a worse cell less and less often.

    `space`, `metric`, `mode` and `seed` are described in `StrategySearcher`.

    Args:
        temperature: The first T. A rise of Δ in log loss is accepted with probability exp(-Δ/T).
        cooling: The factor by which T falls.
        moves: How many moves are made at each temperature.
    """

    strategy = "annealing"

    def __init__(
        self,
        space: Mapping[str, Any] | None = None,
        metric: str | None = None,
        mode: str | None = None,
        seed: int = 0,
        *,
        temperature: float = 0.1,
        cooling: float = 0.9,
        moves: int = 5,
    ) -> None:
        super().__init__(space, metric, mode, seed)
        self._configure(temperature=temperature, cooling=cooling, moves=moves)


class GeneticSearcher(StrategySearcher):
    """A genetic algorithm with binary tournaments, uniform crossover and one elite.

    `space`, `metric`, `mode` and `seed` are described in `StrategySearcher`.

    Args:
        crossover: The probability that a child has two parents.
        mutation: The probability that each value is redrawn.
        population: The size of a generation.
    """

    strategy = "genetic"

    def __init__(
        self,
        space: Mapping[str, Any] | None = None,
        metric: str | None = None,
        mode: str | None = None,
        seed: int = 0,
        *,
        crossover: float = 0.7,
        mutation: float = 0.1,
        population: int = 10,
    ) -> None:
        super().__init__(space, metric, mode, seed)
        self._configure(crossover=crossover, mutation=mutation, population=population)


class AutofitSearcher(StrategySearcher):
    """A search in stages that ends by itself.

    It chooses the depth, finds a common width and each further axis by golden section, and then
    climbs on all axes.

    `space`, `metric`, `mode` and `seed` are described in `StrategySearcher`.

    Args:
        start: "l1:l2" or "l1:l2:decay". What it gives is not searched before the climb.
        penalty: It minimises loss × (1 + penalty)^neurons.
        stages: Stop after so many batches. 0 sets no limit.
    """

    strategy = "autofit"

    def __init__(
        self,
        space: Mapping[str, Any] | None = None,
        metric: str | None = None,
        mode: str | None = None,
        seed: int = 0,
        *,
        start: str = "",
        penalty: float = 1e-8,
        stages: int = 0,
    ) -> None:
        super().__init__(space, metric, mode, seed)
        self._configure(start=start, penalty=penalty, stages=stages)


class SnrfSearcher(StrategySearcher):
    """Add neurons until the training residuals look like white noise.

    Each trial must report `signal` beside its metric: the correlation of neighbouring residuals
    over its threshold. The search ends at the first signal of 1 or less.

    `space`, `metric`, `mode` and `seed` are described in `StrategySearcher`.
    """

    strategy = "snrf"


class RandomSearcher(StrategySearcher):
    """Try cells in random order, none twice.

    `space`, `metric`, `mode` and `seed` are described in `StrategySearcher`.

    Args:
        batch: How many cells are drawn at a time.
    """

    strategy = "random"

    def __init__(
        self,
        space: Mapping[str, Any] | None = None,
        metric: str | None = None,
        mode: str | None = None,
        seed: int = 0,
        *,
        batch: int = 512,
    ) -> None:
        super().__init__(space, metric, mode, seed)
        self._configure(batch=batch)


class GridSearcher(StrategySearcher):
    """Try every cell in order.

    `space`, `metric`, `mode` and `seed` are described in `StrategySearcher`.

    Args:
        batch: How many cells are listed at a time.
    """

    strategy = "grid"

    def __init__(
        self,
        space: Mapping[str, Any] | None = None,
        metric: str | None = None,
        mode: str | None = None,
        seed: int = 0,
        *,
        batch: int = 512,
    ) -> None:
        super().__init__(space, metric, mode, seed)
        self._configure(batch=batch)
