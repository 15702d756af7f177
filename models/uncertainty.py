"""How much of a score is luck: its 90% interval, and paired comparisons of two predictions."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from mlpfit.models.metrics import Scores, row_losses
from mlpfit.models.options import Metric

Intervals = dict[str, list[tuple[float, float]]]
Measure = Callable[[np.ndarray, np.ndarray, np.ndarray], Scores]  # of truth, predictions, weights

JACKKNIFE_PARTS = 20
Z = 1.645  # leaves 5% at each end
# A sample that missed the rare large errors looks both too good and too sure, so an interval
# reaches further on the bad side. Cross-validated errors are also correlated with one another.
BAD_SIDE, CROSS_VALIDATED = 1.25, 1.15
# Each error on a scale on which its luck is about normal: there, and back.
LOGARITHM = np.log, np.exp
SCALES: dict[str, tuple[Callable, Callable]] = {
    "rmse": LOGARITHM,
    "mae": LOGARITHM,
    "rae": LOGARITHM,
    "log_loss": LOGARITHM,
    "r2": (lambda r2: np.log(1 - r2) / 2, lambda z: 1 - np.exp(2 * z)),
    "r": (lambda r: -np.arctanh(r), lambda z: -np.tanh(z)),
}


@dataclass(frozen=True)
class Sample:
    """Rows that predictions are judged on. Those of one unit are not independent evidence."""

    truth: np.ndarray
    weights: np.ndarray
    units: np.ndarray  # labels from 0
    cross_validated: bool = False

    def intervals(self, measure: Measure, predicted: np.ndarray) -> Intervals:
        """For each of the measure's scores, by a jackknife that leaves out parts of the units."""
        parts = self.units % JACKKNIFE_PARTS
        scores = measure(self.truth, predicted, self.weights)
        left_out = [
            measure(self.truth, predicted, self.weights * (parts != part))
            for part in range(parts.max() + 1)
        ]
        reach = _student(len(left_out) - 1) * (CROSS_VALIDATED if self.cross_validated else 1)
        intervals = {}
        with np.errstate(all="ignore"):
            for metric, values in scores.items():
                replicates = np.array([other[metric] for other in left_out])
                bound = self._error_bounds if metric in SCALES else self._share_bounds
                ends = np.sort(bound(metric, np.array(values), replicates, reach), axis=0)
                intervals[metric] = list(zip(*ends.tolist(), strict=True))
        return intervals

    def lead(self, first: np.ndarray, second: np.ndarray, metric: Metric) -> np.ndarray:
        """By how many standard errors the first predictions beat the second, for each target."""
        gaps = self.gaps(first, second, metric)
        return _ratio(
            gaps.sum(axis=0), gaps.std(axis=0) * len(gaps) / math.sqrt(max(len(gaps) - 1, 1))
        )

    def as_good(self, other: np.ndarray, best: np.ndarray, metric: Metric) -> bool:
        """Whether neither a paired t test nor a signed-rank test finds `other` worse.

        A few huge errors blind the first, which on a skewed target would let anything pass.
        """
        gaps = self.gaps(best, other, metric)
        ranks = abs(gaps).argsort(axis=0).argsort(axis=0) + 1.0
        by_rank = _ratio((np.sign(gaps) * ranks).sum(axis=0), np.sqrt((ranks**2).sum(axis=0)))
        return bool((np.maximum(by_rank, self.lead(best, other, metric)) < Z).all())

    def gaps(self, first: np.ndarray, second: np.ndarray, metric: Metric) -> np.ndarray:
        """How much more loss [unit, target] the second predictions have than the first."""
        gaps = row_losses(self.truth, second, metric) - row_losses(self.truth, first, metric)
        return np.transpose([np.bincount(self.units, self.weights * gap) for gap in gaps.T])

    def _error_bounds(
        self, metric: str, values: np.ndarray, replicates: np.ndarray, reach: float
    ) -> np.ndarray:
        there, back = SCALES[metric]
        # No less than for normal errors, as a few rows can look alike by chance.
        spread = reach * np.fmax(_jackknife(there(replicates)), (2 * self._count) ** -0.5)
        return back(np.array([there(values) - spread, there(values) + BAD_SIDE * spread]))

    def _share_bounds(
        self, metric: str, shares: np.ndarray, replicates: np.ndarray, reach: float
    ) -> np.ndarray:
        """Wilson's interval, for as many trials as the jackknife's spread is worth."""
        trials = shares * (1 - shares) / _jackknife(replicates) ** 2
        # A share of 0 or 1 shows no spread, so the rows that it rests on are counted instead.
        of_class = np.bincount(self.truth, minlength=len(shares)).clip(1, self._count)
        counts: dict = {"accuracy": self._count, "precision": of_class, "recall": of_class}
        counted = counts.get(metric, 2 * of_class[np.unique(self.truth)].min())
        ease = reach**2 / np.where((trials > 0) & np.isfinite(trials), trials, counted)
        spread = np.sqrt(ease * shares * (1 - shares) + ease**2 / 4)
        return ((shares + ease / 2 + np.array([-spread, spread])) / (1 + ease)).clip(0, 1)

    @cached_property
    def _count(self) -> int:
        return int(self.units.max()) + 1


def _jackknife(replicates: np.ndarray) -> np.ndarray:
    """The standard error, from the replicates [part, target] in which a score is defined."""
    spread = np.ma.masked_invalid(replicates).std(axis=0)
    return np.ma.filled(spread, np.nan) * math.sqrt(len(replicates) - 1)


def _student(freedom: int) -> float:
    """Student's t at 95%, within 1% from two degrees of freedom on. SciPy is slow to load."""
    return Z + 1.5 / freedom + 2.1 / freedom**2 if freedom > 1 else 6.314


def _ratio(top: np.ndarray, bottom: np.ndarray) -> np.ndarray:
    return top / np.maximum(bottom, 1e-300)
