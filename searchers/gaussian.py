"""A Gaussian process whose kernel is averaged over a few draws from its prior."""

import numpy as np

DRAWS = 16
KEPT = 3  # the likeliest draws; the rest would carry almost no weight


class Kernels:
    """Matérn 5/2 kernels of unit variance, each with its own lengths and noise variance."""

    def __init__(self, lengths: np.ndarray, noise: np.ndarray) -> None:
        self.lengths, self.noise = lengths, noise

    @classmethod
    def around(cls, length: float, noise: float, features: int, seed: int) -> "Kernels":
        """Log-normal draws with these medians."""
        rng = np.random.default_rng(seed)
        lengths = length * rng.lognormal(sigma=0.5, size=(DRAWS, 1, features))
        return cls(lengths, noise * rng.lognormal(size=(DRAWS, 1)))

    def __getitem__(self, draws: np.ndarray) -> "Kernels":
        return Kernels(self.lengths[draws], self.noise[draws])

    def __call__(self, a: np.ndarray, b: np.ndarray) -> np.ndarray:
        """Covariances, by draw, row of `a` and row of `b`."""
        a, b = a / self.lengths, (b / self.lengths).swapaxes(1, 2)
        squares = (a**2).sum(2, keepdims=True) + (b**2).sum(1, keepdims=True) - 2 * a @ b
        r = np.sqrt(5 * np.maximum(squares, 0))
        return (1 + r + r**2 / 3) * np.exp(-r)


class Forecast:
    """What observing each of some points would give, by draw, after seeing `y` at `x`."""

    def __init__(self, kernels: Kernels, x: np.ndarray, y: np.ndarray, points: np.ndarray) -> None:
        factor = np.linalg.cholesky(kernels(x, x) + kernels.noise[..., None] * np.eye(len(x)))
        white = np.linalg.solve(factor, y[None, :, None])
        log_likelihood = -(white**2).sum((1, 2)) / 2 - np.log(factor.diagonal(0, 1, 2)).sum(1)
        kept = np.argsort(-log_likelihood)[:KEPT]
        likelihood = np.exp(log_likelihood[kept] - log_likelihood.max())

        self._kernels, self._points = kernels[kept], points
        self._explained = np.linalg.inv(factor[kept]) @ self._kernels(x, points)
        self.weights = likelihood / likelihood.sum()
        self.mean = (white[kept] * self._explained).sum(1)
        self.variance = 1 + self._kernels.noise - (self._explained**2).sum(1)

    def shortfall(self, record: float) -> np.ndarray:
        """By how many standard deviations each point is expected to stay above the record."""
        return self.weights @ ((self.mean - record) / np.sqrt(self.variance))

    def assume_observed(self, point: int) -> None:
        """Take it that this point came out as forecast, which leaves less doubt around it."""
        covariance = self._kernels(self._points[[point]], self._points)
        covariance -= self._explained[:, None, :, point] @ self._explained
        row = covariance / np.sqrt(self.variance[:, point, None, None])
        self._explained = np.concatenate([self._explained, row], axis=1)
        self.variance = self.variance - row[:, 0] ** 2
