"""Gaussian processes in NumPy alone."""

import math
from dataclasses import astuple, dataclass
from typing import Self

import numpy as np

STEPS = 12  # of the kernel's fit
SPREADS = (1, 2.5, 2, 0.7)  # of the prior on the logs of the kernel's fields after `lengths`
JITTER = 1e-6  # noise variance that keeps the covariances invertible


@dataclass(frozen=True)
class Kernel:
    """A Matérn 5/2 kernel with a length for each feature, plus ripples and white noise.

    Ripples are a feature's own effects, whatever the others are: the mean of a squared-exponential
    kernel on each. Every trial informs them, so they can follow finer detail than the joint kernel.
    """

    lengths: np.ndarray
    variance: float
    noise: float
    ripple_variance: float = 0
    ripple_length: float = 0.05

    def __call__(self, a: np.ndarray, b: np.ndarray) -> np.ndarray:
        """The covariances between the rows of `a` and those of `b`, without the noise."""
        r = self._distances(a, b)
        joint = self.variance * (1 + r + r**2 / 3) * np.exp(-r)
        return joint + self._ripples(a, b)[0] if self.ripple_variance else joint

    def fitted(self, x: np.ndarray, y: np.ndarray) -> Self:
        """The likeliest kernel for `y` at `x`, given a log-normal prior centred on this one.

        It is found by Rprop, which needs only the signs of the gradient.
        """
        centre = np.log(np.hstack(astuple(self)))
        spread = np.r_[np.ones(len(self.lengths)), SPREADS]
        logs, step, previous, kernel = centre, 0.4 * spread, np.zeros_like(centre), self
        for _ in range(STEPS):
            sign = np.sign(kernel.gradient(x, y) - (logs - centre) / spread**2)
            step = step * np.where(sign * previous < 0, 0.5, np.where(previous, 1.2, 1))
            logs, previous = logs + sign * step, sign
            lengths, others = np.split(np.exp(logs), [len(self.lengths)])
            kernel = type(self)(lengths, *others)
        return kernel

    def gradient(self, x: np.ndarray, y: np.ndarray) -> np.ndarray:
        """Of the log marginal likelihood, by the logs of the kernel's fields."""
        r, scaled = self._distances(x, x), x / self.lengths
        decay = self.variance * np.exp(-r)
        covariance = (1 + r + r**2 / 3) * decay
        ripples, by_ripple_length = self._ripples(x, x)
        precision = np.linalg.inv(covariance + ripples + (self.noise + JITTER) * np.eye(len(x)))
        alpha = precision @ y
        by_covariance = (np.outer(alpha, alpha) - precision) / 2
        pairs = by_covariance * (1 + r) * decay * 5 / 3
        by_lengths = 2 * (pairs.sum(1) @ scaled**2 - (scaled * (pairs @ scaled)).sum(0))
        slopes = covariance, self.noise * np.eye(len(x)), ripples, by_ripple_length
        return np.array([*by_lengths, *(np.vdot(by_covariance, slope) for slope in slopes)])

    def _ripples(self, a: np.ndarray, b: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Their covariances, and the derivative of those by the log of their length."""
        covariance, slope = np.zeros((2, len(a), len(b)))
        for ours, theirs in zip(a.T / self.ripple_length, b.T / self.ripple_length, strict=True):
            squares = np.minimum((ours[:, None] - theirs) ** 2, 100)  # underflow is slow
            covariance += (near := np.exp(-0.5 * squares))
            slope += near * squares
        share = self.ripple_variance / a.shape[1]
        return share * covariance, share * slope

    def _distances(self, a: np.ndarray, b: np.ndarray) -> np.ndarray:
        a, b = a / self.lengths, b / self.lengths
        squares = (a**2).sum(1)[:, None] + (b**2).sum(1) - 2 * a @ b.T
        return np.sqrt(5 * np.maximum(squares, 0))


class Forecast:
    """The posterior mean and variance at some points, after seeing `y` at `x`."""

    def __init__(self, kernel: Kernel, x: np.ndarray, y: np.ndarray, points: np.ndarray) -> None:
        self._kernel, self._points, self._noise = kernel, points, kernel.noise + JITTER
        whiten = np.linalg.inv(np.linalg.cholesky(kernel(x, x) + self._noise * np.eye(len(x))))
        self._explained = whiten @ kernel(x, points)
        self.mean = whiten @ y @ self._explained
        self.variance = kernel.variance + kernel.ripple_variance - (self._explained**2).sum(0)
        self.record = (y - self._noise * whiten.T @ (whiten @ y)).min()  # the lowest mean at x

    def improvement(self) -> np.ndarray:
        """The expected improvement on the record, with a logistic in place of the normal."""
        scale = 0.58 * np.sqrt(np.maximum(self.variance, 1e-12))
        return scale * np.logaddexp(0, (self.record - self.mean) / scale)

    def assume_observed(self, point: int) -> None:
        """Take it that this point came out as forecast, which leaves less doubt around it."""
        covariance = self._kernel(self._points[[point]], self._points)[0]
        covariance -= self._explained[:, point] @ self._explained
        row = covariance / math.sqrt(self.variance[point] + self._noise)
        self._explained = np.vstack([self._explained, row])
        self.variance = self.variance - row**2
        self.record = min(self.record, self.mean[point])
