"""Tells mistyped targets from real extremes, by the odds of the two explanations."""

from math import lgamma

import numpy as np

from mlpfit.models.diagnosis.probe import Probe, Rows, squared_distances

SLIPS = (1000, 100, 10, 0.1, 0.01, 0.001)  # what a misplaced decimal point multiplies by
SENTINELS = (-99999, -9999, -999.9, -999, -99.9, -99)
SLIP_SHARE = 1e-3  # the prior chance of each slip; any other wild value has a tenth of it
FAR, ODDS = 4.0, 10.0  # a suspect is this many deviations off, and this much likelier a mistake
FEW = 0.05  # the largest share of the rows that can be mistakes, or have a rare level
NEIGHBOURS = 4
TAILS = [(degrees, width) for degrees in (1, 1.5, 2, 3, 5, 10) for width in (0.3, 0.45, 0.65, 0.9)]


class Judge:
    """Finds the mistyped values of one target, on the plain or the log scale, from a probe."""

    def __init__(self, rows: Rows, log: bool) -> None:
        features, values, weights = self.rows = rows
        self.log, self.floor = log, values[values > 0].min(initial=np.inf)
        self.low, self.high = np.quantile(values, [0.04, 0.96], method="nearest")
        large, larger = np.quantile(abs(values), [0.85, 0.96])
        # Even a heavy tail seldom passes this.
        self.ceiling = larger * max(3, (larger / large) ** 2.5) if large else np.inf
        if log:  # on this scale, such values would not stand out enough for the probe to see it
            weights = np.where(abs(values) > self.ceiling, 1e-6, weights)
        self.probe = probe = Probe(Rows(features, self.warp(values), weights))
        means = self.warp(values) - probe.residuals
        # Errors often grow with the prediction, so their size is measured in bands of it.
        bands = np.array_split(np.argsort(means), np.clip(len(values) // 40, 1, 10))
        self.levels = [np.median(means[band]) for band in bands]
        sizes = [np.quantile(abs(probe.residuals[band]), 0.68) for band in bands]
        self.sizes = np.maximum(sizes, max(np.median(sizes), probe.range / 500))
        spreads = self._spreads(rows, means, probe.deviations)
        scores = probe.residuals / spreads

        # The tails are fitted to the rows that even thin tails would not call mistakes.
        self.tail, self.share = TAILS[-1], SLIP_SHARE
        self.doubtful = self._mistaken(values, means, spreads)
        ordinary = ~self.doubtful & ~self._is_sentinel(values)
        self.tail = max(TAILS, key=lambda tail: _log_student(scores[ordinary], *tail).sum())
        self.errors = np.where(ordinary, probe.residuals, 0)
        # Where some slips are plain, more are to be expected.
        self.share += self._mistaken(values, means, spreads).mean() / 2
        self.exempt = self._exempt_boxes(abs(scores) > FAR / 2)
        self.suspects = self._verdicts(rows, means, spreads, own=True)

    def __call__(self, rows: Rows) -> np.ndarray:
        """Which of these new rows are suspect."""
        means, deviations = self.probe.predict(rows.features)
        return self._verdicts(rows, means, self._spreads(rows, means, deviations), own=False)

    def warp(self, values: np.ndarray) -> np.ndarray:
        """The values on the probe's scale, where zero counts as the smallest positive value."""
        return np.log(np.where(values > 0, values, self.floor)) if self.log else values

    def _spreads(self, rows: Rows, means: np.ndarray, deviations: np.ndarray) -> np.ndarray:
        remoteness = (deviations / np.median(self.probe.deviations)).clip(1, 5)
        return np.interp(means, self.levels, self.sizes) * remoteness / np.sqrt(rows.weights)

    def _is_sentinel(self, values: np.ndarray) -> np.ndarray:
        limit = 0 if self.low >= 0 else self.low - 2 * (self.high - self.low)
        return np.isin(values, SENTINELS) & (values < limit)

    def _mistaken(self, values: np.ndarray, means: np.ndarray, spreads: np.ndarray) -> np.ndarray:
        """Which values are far off, and much likelier as mistakes than as real errors."""

        def density(meant: np.ndarray) -> np.ndarray:
            return np.exp(_log_student((self.warp(meant) - means) / spreads, *self.tail)) + 1e-200

        warped, ends = self.warp(values), self.warp(np.array([self.low, self.high]))
        scores = abs(warped - means) / spreads
        slip = sum(density(values / factor) / (1 if self.log else factor) for factor in SLIPS)
        wild = (abs(warped - warped.clip(*ends)) > 3 * self.probe.range) / (100 + 100 * scores)
        odds = self.share * (slip + wild) / density(values)
        excess = (abs(values) / self.ceiling).clip(1, 1e6)  # above the ceiling, less proof will do
        is_far = scores * excess ** (2 if self.log else 0.5) > FAR
        return is_far & (odds * np.minimum(excess**6, 100 * excess) > ODDS)

    def _exempt_boxes(self, is_off: np.ndarray) -> list[tuple[np.ndarray, np.ndarray]]:
        """Regions whose large errors are real (rare levels, peaks), each as columns and limits."""
        features, count = self.rows.features, self.doubtful.sum()
        if count > 2 + FEW * len(features) or self.low == self.high:
            return [(np.zeros(0, int), np.zeros((2, 0)))]  # everywhere
        is_set, boxes = features != np.median(features, axis=0), []
        for column in np.flatnonzero(is_set.any(axis=0) & (is_set.mean(axis=0) <= FEW)):
            if is_off[is_set[:, column]].mean() >= 0.5:
                rare = features[is_set[:, column]][:, [column]]
                boxes.append((np.array([column]), np.quantile(rare, [0, 1], axis=0)))
        if count > 2:  # Mistakes are scattered: a box around them all holds ordinary rows too.
            ends = np.quantile(features[self.doubtful], [0, 1], axis=0)
            inside = (features >= ends[0]) & (features <= ends[1])
            narrowest = np.argsort(inside.sum(axis=0))[: min(count - 2, 3)]
            if is_off[inside[:, narrowest].all(axis=1)].all():
                boxes.append((narrowest, (2 * ends - ends.mean(axis=0))[:, narrowest]))
        return boxes

    def _verdicts(
        self, rows: Rows, means: np.ndarray, spreads: np.ndarray, own: bool
    ) -> np.ndarray:
        """The mistaken rows, outside the exempt regions and given their neighbours' errors."""
        verdicts = self._mistaken(rows.values, means, spreads)
        at = np.flatnonzero(verdicts)
        features, spreads = rows.features[at], spreads[at]
        for columns, (low, high) in self.exempt:
            verdicts[at] &= ((features[:, columns] < low) | (features[:, columns] > high)).any(1)
        for lengths in (1, self.probe.lengths):
            distances = squared_distances(features / lengths, self.rows.features / lengths)
            near = np.argsort(distances, axis=1)[:, own : own + NEIGHBOURS]
            spreads = np.maximum(spreads, np.sqrt(np.mean(self.errors[near] ** 2, axis=1)))
        verdicts[at] &= self._mistaken(rows.values[at], means[at], spreads)
        return verdicts | self._is_sentinel(rows.values)


def _log_student(scores: np.ndarray, degrees: float, width: float) -> np.ndarray:
    constant = lgamma((degrees + 1) / 2) - lgamma(degrees / 2) - np.log(degrees * np.pi) / 2
    return constant - np.log(width) - (degrees + 1) / 2 * np.log1p((scores / width) ** 2 / degrees)
