"""How far a row lies from the training data, which a few Gaussian components summarise."""

from functools import reduce
from typing import Self

import numpy as np

from mlpfit.models.fitted.codings import Record
from mlpfit.models.fitted.steps import Block, affine, step, total

MOST_COMPONENTS, MOST_DIRECTIONS, MOST_ROWS = 6, 16, 2000
BLUR = 0.02  # a variance added in every direction, as a share of the input's own
REACH = 0.99  # the share of new rows like the training rows that lie within a distance of 1


class Affine(Record, frozen=True):
    """weights @ x + biases"""

    weights: list[list[float]]
    biases: list[float]

    def __call__(self, values: Block) -> Block:
        return affine(values, np.array(self.weights), np.c_[self.biases])


class Extent(Record, frozen=True):
    """Each component whitens encoded inputs, so that their length is a Mahalanobis distance."""

    components: list[Affine]
    means: list[float]  # of the encoded inputs
    deviations: list[float]

    def distance(self, encoded: Block) -> Block:
        """From the nearest component."""
        squares = []
        for number, component in enumerate(self.components, 1):
            offset = step(component(encoded), f"component {number}, offset", "offset")
            squares.append(step(total(offset * offset), f"component {number}, squared", "square"))
        return step(np.sqrt(reduce(np.minimum, squares)), "nearest component", "nearest")

    @classmethod
    def fit(cls, encoded: np.ndarray) -> Self:
        """Summarise training inputs [row, input]."""
        rng = np.random.default_rng(0)
        rows = encoded[rng.permutation(len(encoded))[:MOST_ROWS]]
        # A column of two values is blurred widely, so that a rare level is not far out by itself.
        low, high = encoded.min(axis=0), encoded.max(axis=0)
        is_binary = ((encoded == low) | (encoded == high)).all(axis=0)
        units = np.where(is_binary, 2 * np.where(high > low, high - low, 1), encoded.std(axis=0))
        rows, width = rows / units, rows.shape[1]
        # Random directions keep lengths in proportion, and the file small.
        directions = np.linalg.qr(rng.normal(size=(width, min(width, MOST_DIRECTIONS))))[0].T
        components, squares = [], []
        for own in _clusters(rows, np.clip(len(rows) // (20 + 8 * width), 1, MOST_COMPONENTS)):
            centre, whitening = _gaussian(rows[own])
            white = (rows - centre) @ whitening.T
            # A new row lies further out than one that shaped the component: leave each one out.
            leverage = own * (1 + np.square(white).sum(axis=1)) / (own.sum() + 1)
            squares.append(np.square(white @ directions.T).sum(axis=1) / (1 - leverage))
            components.append((directions @ whitening / units, -directions @ whitening @ centre))
        reach = np.sqrt(np.quantile(np.min(squares, axis=0), REACH, method="weibull")) or 1
        scaled = [Affine(weights=w / reach, biases=b / reach) for w, b in components]
        return cls(components=scaled, means=encoded.mean(axis=0), deviations=encoded.std(axis=0))


def _gaussian(rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The rows' centre, and the matrix that whitens offsets from it."""
    offsets = rows - (centre := rows.mean(axis=0))
    covariance = offsets.T @ offsets / len(rows) + BLUR * np.eye(len(centre))
    return centre, np.linalg.inv(np.linalg.cholesky(covariance))


def _clusters(rows: np.ndarray, count: int) -> list[np.ndarray]:
    """A mask for each cluster, by k-means from slices along the first principal axis."""
    if count == 1:
        return [np.ones(len(rows), bool)]
    axis = np.linalg.eigh(np.atleast_2d(np.cov(rows.T)))[1][:, -1]
    labels = np.argsort(np.argsort(rows @ axis)) * count // len(rows)
    for _ in range(10):
        # A cluster of a few rows would give those rows away.
        large = np.flatnonzero(np.bincount(labels) >= 10)
        centres = np.array([rows[labels == label].mean(axis=0) for label in large])
        labels = np.argmin(np.square(centres).sum(axis=1) - 2 * rows @ centres.T, axis=1)
    return [labels == label for label in np.flatnonzero(np.bincount(labels) >= 10)]
