"""A quick Gaussian process, whose leave-out residuals show what the inputs do not explain."""

from typing import NamedTuple

import numpy as np

FIT_ROWS, TUNING_ROWS, TUNING_STEPS = 400, 200, 14
MOST_LEVELS = 30  # of a category; the rarer ones are alike to the probe
HUBER = 4.0  # beyond this many deviations, a row pulls less and less


class Rows(NamedTuple):
    features: np.ndarray
    values: np.ndarray  # of one target
    weights: np.ndarray  # at most 1: the noise variance is inversely as the weight


class Features:
    """Turns inputs into filled, standardised columns: one a number, and one a category's level."""

    def __init__(self, inputs: np.ndarray, categorical: np.ndarray) -> None:
        self.categorical, numbers = categorical, inputs[:, ~categorical]
        tallies = [np.unique(codes, return_counts=True) for codes in inputs[:, categorical].T]
        self.levels = [levels[np.argsort(-counts)[:MOST_LEVELS]] for levels, counts in tallies]
        known = np.where(np.isnan(numbers).all(axis=0), 0, numbers)
        low, self.fill, high = np.nanquantile(known, [0, 0.5, 1], axis=0).reshape(3, -1)
        skewed = (low > 0) & (high - self.fill > 4 * (self.fill - low))
        self.floor = np.where(skewed, low, np.nan)
        straight = self._straightened(numbers)
        self.centre, spread = straight.mean(axis=0), straight.std(axis=0)
        self.spread = np.where(spread > 1e-9 * abs(self.centre), spread, np.inf)

    def __call__(self, inputs: np.ndarray) -> np.ndarray:
        numbers = (self._straightened(inputs[:, ~self.categorical]) - self.centre) / self.spread
        categories = zip(inputs[:, self.categorical].T, self.levels, strict=True)
        return np.hstack([numbers, *(codes[:, None] == levels for codes, levels in categories)])

    def _straightened(self, numbers: np.ndarray) -> np.ndarray:
        filled = np.where(np.isnan(numbers), self.fill, numbers)
        return np.where(np.isnan(self.floor), filled, np.arcsinh(filled / self.floor))


class Probe:
    """A robust Gaussian process with a rational quadratic kernel, fitted to the first rows.

    `residuals` and `deviations` cover all the rows given, each predicted without itself.
    """

    def __init__(self, rows: Rows) -> None:
        features, values, self.weights = rows
        low, self.centre, high = np.quantile(values, [0.04, 0.5, 0.96], method="nearest")
        self.range = high - low or np.ptp(values) or abs(low) or 1.0
        self.features = features[:FIT_ROWS]
        self.values = (values[:FIT_ROWS] - self.centre) / self.range
        # Noise that is added to outlying rows: at first, to those far from the other values.
        self.slack = 100 * (abs(values - values.clip(low, high)) / self.range - 0.5).clip(0) ** 2
        self._tune(features[:TUNING_ROWS])
        kernel = self.kernel(self.features, self.features)
        for _ in range(3):
            residuals, variances = self._solve(kernel)
        predicted, deviations = self.predict(features[FIT_ROWS:])
        self.residuals = np.append(self.range * residuals, values[FIT_ROWS:] - predicted)
        self.deviations = np.append(np.sqrt(variances), deviations)

    def predict(self, features: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """New rows' means, and their standard deviations up to a common factor."""
        kernel = self.kernel(features, self.features)
        variances = np.maximum(1 - ((kernel @ self.precision) * kernel).sum(axis=1), 0)
        return self.centre + self.range * (kernel @ self.dual), np.sqrt(variances + self.noise)

    def kernel(self, first: np.ndarray, second: np.ndarray) -> np.ndarray:
        return 1 / (1 + squared_distances(first / self.lengths, second / self.lengths)) ** 2

    def _solve(self, kernel: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Fit and reweigh the kernel's rows; return leave-one-out residuals and variances."""
        rows = slice(len(kernel))
        self.noises = self.noise / self.weights[rows] + self.slack[rows]
        self.precision = np.linalg.inv(kernel + np.diag(self.noises))
        self.dual = self.precision @ self.values[rows]
        residuals = self.dual / self.precision.diagonal()
        variances = np.maximum(1 / self.precision.diagonal() - self.noises, 0) + self.noise
        ratios = residuals**2 / variances
        excess = ratios / (HUBER**2 * (np.quantile(ratios, 0.68) or 1))
        self.slack[rows] = variances * (excess**1.5 - 1).clip(0, 1e8)
        return residuals, variances

    def _tune(self, features: np.ndarray) -> None:
        """Find each feature's length and the noise: Rprop on the marginal likelihood, in logs."""
        count, width = features.shape
        start = np.log(np.append(np.full(width, 3 * np.sqrt(width)), 0.02))
        logs, steps, last = start, np.append(np.full(width, 0.3), 0.8), np.zeros(width + 1)
        for _ in range(TUNING_STEPS):
            self.lengths, self.noise = np.exp(logs[:-1]), np.exp(logs[-1])
            self._solve(kernel := self.kernel(features, features))
            amplitude = np.mean(self.dual * self.values[:count]) or 1
            by_kernel = np.outer(self.dual, self.dual / amplitude) - self.precision
            by_distance, scaled = by_kernel * kernel * np.sqrt(kernel), features / self.lengths
            by_length = by_distance.sum(axis=1) @ scaled**2 - (by_distance @ scaled * scaled).sum(0)
            by_length -= (logs - start)[:-1] / 8  # a prior, lest many lengths overfit
            signs = np.sign(np.append(by_length, by_kernel.diagonal() @ (1 / self.weights[:count])))
            steps = steps * np.where(signs == -last, 0.5, 1.1)
            logs, last = np.maximum(logs + steps * signs, np.log(1e-6)), signs


def squared_distances(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    return abs((first**2).sum(axis=1)[:, None] + first @ (-2 * second.T) + (second**2).sum(axis=1))
