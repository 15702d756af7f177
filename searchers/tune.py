"""The Ray Tune searchers, one for each strategy.

They lie apart from the strategies because a subclass of Tune's `Searcher` imports Ray.
"""

from collections.abc import Iterable, Sequence
from itertools import chain
from random import Random

from mlpfit.searchers.base import Config, StrategySearcher
from mlpfit.searchers.surrogate import proposals
from mlpfit.space import Candidate


class SurrogateSearcher(StrategySearcher):
    """Bayesian optimisation that expects noisy scores. Choose it to need the fewest trials.

    A Gaussian process is fitted to the scores, and the most promising cells are tried next. With
    more workers than `batch`, it waits for none: each gets a cell chosen from all scores so far.

    See `StrategySearcher` for `space`, `metric`, `mode`, `seed` and `points_to_evaluate`.

    Args:
        batch: How many cells are chosen from one fit.
        smoothness: A first guess at how far scores stay alike. The scores correct it.
        noise: A first guess at the variance of the noise, as a share of the signal's.
    """

    strategy = "surrogate"

    def __init__(
        self,
        space: Config | None = None,
        metric: str | None = None,
        mode: str | None = None,
        seed: int = 0,
        *,
        points_to_evaluate: Sequence[Config] | None = None,
        batch: int = 4,
        smoothness: float = 1.0,
        noise: float = 0.15,
    ) -> None:
        super().__init__(space, metric, mode, seed, points_to_evaluate=points_to_evaluate)
        self._configure(batch=batch, smoothness=smoothness, noise=noise)

    def needed(self) -> Sequence[Candidate] | None:
        if not self._has_spare_workers:
            return super().needed()
        self._take_given_points()
        if len(self._known) == self._domains.space.size:
            return None
        return [cell for cell in self._first if cell not in self._known]

    def likely(self) -> Iterable[Candidate]:
        if self._has_spare_workers:
            pending = list(chain(*self.running.values(), *self._interrupted.values()))
            seed = Random(self._seed).getrandbits(32)  # as the strategy draws it
            priors = self.configured.keywords["smoothness"], self.configured.keywords["noise"]
            yield from proposals(self._domains.space, self._known, pending, seed, *priors)
            yield from (cell for cell in pending if cell not in self._known)


class HillClimbSearcher(StrategySearcher):
    """Hill climbing with random restart.

    It moves to the best neighbour while that is strictly better, then starts again from an untried
    cell.

    See `StrategySearcher` for `space`, `metric`, `mode`, `seed` and `points_to_evaluate`.
    """

    strategy = "hill"


class TabuSearcher(StrategySearcher):
    """Tabu search: move to the best neighbour that was not visited lately, even if it is worse.

    See `StrategySearcher` for `space`, `metric`, `mode`, `seed` and `points_to_evaluate`.

    Args:
        tenure: How many of the last cells visited are forbidden.
        patience: Jump to an untried cell after so many moves that bring no new best.
    """

    strategy = "tabu"

    def __init__(
        self,
        space: Config | None = None,
        metric: str | None = None,
        mode: str | None = None,
        seed: int = 0,
        *,
        points_to_evaluate: Sequence[Config] | None = None,
        tenure: int = 7,
        patience: int = 10,
    ) -> None:
        super().__init__(space, metric, mode, seed, points_to_evaluate=points_to_evaluate)
        self._configure(tenure=tenure, patience=patience)


class AnnealingSearcher(StrategySearcher):
    """Simulated annealing: redraw one value a move, and accept a worse cell less and less often.

    See `StrategySearcher` for `space`, `metric`, `mode`, `seed` and `points_to_evaluate`.

    Args:
        temperature: The first T. A rise of Δ in log loss is accepted with probability exp(-Δ/T).
        cooling: The factor by which T falls.
        moves: How many moves are made at each temperature.
    """

    strategy = "annealing"

    def __init__(
        self,
        space: Config | None = None,
        metric: str | None = None,
        mode: str | None = None,
        seed: int = 0,
        *,
        points_to_evaluate: Sequence[Config] | None = None,
        temperature: float = 0.1,
        cooling: float = 0.9,
        moves: int = 5,
    ) -> None:
        super().__init__(space, metric, mode, seed, points_to_evaluate=points_to_evaluate)
        self._configure(temperature=temperature, cooling=cooling, moves=moves)


class GeneticSearcher(StrategySearcher):
    """A genetic algorithm with binary tournaments, uniform crossover and one elite.

    See `StrategySearcher` for `space`, `metric`, `mode`, `seed` and `points_to_evaluate`.

    Args:
        crossover: The probability that a child has two parents.
        mutation: The probability that each value is redrawn.
        population: The size of a generation.
    """

    strategy = "genetic"

    def __init__(
        self,
        space: Config | None = None,
        metric: str | None = None,
        mode: str | None = None,
        seed: int = 0,
        *,
        points_to_evaluate: Sequence[Config] | None = None,
        crossover: float = 0.7,
        mutation: float = 0.1,
        population: int = 10,
    ) -> None:
        super().__init__(space, metric, mode, seed, points_to_evaluate=points_to_evaluate)
        self._configure(crossover=crossover, mutation=mutation, population=population)


class AutofitSearcher(StrategySearcher):
    """A search in stages that ends by itself.

    It chooses the depth, finds a common width and each further axis by golden section, and then
    climbs on all axes.

    See `StrategySearcher` for `space`, `metric`, `mode`, `seed` and `points_to_evaluate`.

    Args:
        start: "l1:l2" or "l1:l2:decay". What it gives is not searched before the climb.
        penalty: It minimises loss × (1 + penalty)^neurons.
        stages: Stop after so many batches. 0 sets no limit.
    """

    strategy, uses_spare_workers = "autofit", False

    def __init__(
        self,
        space: Config | None = None,
        metric: str | None = None,
        mode: str | None = None,
        seed: int = 0,
        *,
        points_to_evaluate: Sequence[Config] | None = None,
        start: str = "",
        penalty: float = 1e-8,
        stages: int = 0,
    ) -> None:
        super().__init__(space, metric, mode, seed, points_to_evaluate=points_to_evaluate)
        self._configure(start=start, penalty=penalty, stages=stages)


class SnrfSearcher(StrategySearcher):
    """Add neurons until the training residuals look like white noise.

    Each trial must report `signal` beside its metric: the correlation of neighbouring residuals
    over its threshold. The search ends at the first signal of 1 or less.

    See `StrategySearcher` for `space`, `metric`, `mode`, `seed` and `points_to_evaluate`.
    """

    strategy, uses_spare_workers = "snrf", False


class RandomSearcher(StrategySearcher):
    """Try cells in random order, none twice.

    See `StrategySearcher` for `space`, `metric`, `mode`, `seed` and `points_to_evaluate`.

    Args:
        batch: How many cells are drawn at a time.
    """

    strategy, uses_spare_workers = "random", False

    def __init__(
        self,
        space: Config | None = None,
        metric: str | None = None,
        mode: str | None = None,
        seed: int = 0,
        *,
        points_to_evaluate: Sequence[Config] | None = None,
        batch: int = 512,
    ) -> None:
        super().__init__(space, metric, mode, seed, points_to_evaluate=points_to_evaluate)
        self._configure(batch=batch)


class GridSearcher(StrategySearcher):
    """Try every cell in order.

    See `StrategySearcher` for `space`, `metric`, `mode`, `seed` and `points_to_evaluate`.

    Args:
        batch: How many cells are listed at a time.
    """

    strategy, uses_spare_workers = "grid", False

    def __init__(
        self,
        space: Config | None = None,
        metric: str | None = None,
        mode: str | None = None,
        seed: int = 0,
        *,
        points_to_evaluate: Sequence[Config] | None = None,
        batch: int = 512,
    ) -> None:
        super().__init__(space, metric, mode, seed, points_to_evaluate=points_to_evaluate)
        self._configure(batch=batch)
