"""Tells whether neighbours in time resemble each other more than the inputs explain."""

import numpy as np

from mlpfit.models.diagnosis.probe import Probe

GAIN, GAIN_A_ROW = 8.0, 0.05  # the log likelihood that time must add


def time_matters(probe: Probe, times: np.ndarray) -> bool:
    """Whether the probe's fitted rows are much likelier with a random walk in time added.

    The walk comes on top of the inputs' effect, or in its place (the inputs were only a clock),
    or it changes that effect (several series in one table).
    """
    count = len(probe.values)
    places = np.searchsorted(np.sort(times[:count]), times[:count]) / count
    walk = probe.noise * np.exp(-abs(places - places[:, None]))
    kernel = probe.kernel(probe.features, probe.features)

    def log_likelihood(covariance: np.ndarray) -> float:
        """At the best amplitude. With the values as a last row, Cholesky also whitens them."""
        noisy = covariance + 1 + np.diag(probe.noises)
        lower = np.linalg.cholesky(np.block([[noisy, probe.values[:, None]], [probe.values, 1e30]]))
        misfit = np.sum(lower[-1, :-1] ** 2) + 1e-300
        return -np.log(lower.diagonal()[:-1]).sum() - count / 2 * np.log(misfit)

    flat = np.ones_like(kernel)
    forms = [(kernel, flat), (kernel / 100, flat), (kernel, kernel)]
    models = [(fixed, size * varying) for fixed, varying in forms for size in (10, 100, 1000)]
    likelihoods = [log_likelihood(fixed + varying * walk) for fixed, varying in models]
    fixed, varying = models[np.argmax(likelihoods)]
    # A walk also explains heavy tails. Giving each row another's time measures that part.
    by_chance = log_likelihood(fixed + varying * np.roll(walk, 1, axis=(0, 1)))
    without = log_likelihood(kernel)
    return max(likelihoods) - without > GAIN + GAIN_A_ROW * count + 2 * max(by_chance - without, 0)


def is_sorted_design(inputs: np.ndarray) -> bool:
    """Whether each input has few values, and most rows change one at most from the row before."""
    few = all(len(np.unique(column)) <= len(column) / 3 for column in inputs.T)
    return few and bool(np.median((abs(np.diff(inputs, axis=0)) > 0).sum(axis=1)) <= 1)


def is_sorted(values: np.ndarray) -> bool:
    """Whether they turn once at most, as a sorted target does, or a sorted class's 0/1 column."""
    steps = np.sign(np.diff(values))
    return bool(np.count_nonzero(np.diff(steps[steps != 0])) <= 1)
