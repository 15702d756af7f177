"""A problem's folds as arrays: each coded by its own training rows, and padded to one length."""

from collections.abc import Callable, Iterator, Sequence
from functools import cache, cached_property
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from mlpfit.models.data.splits import Split
from mlpfit.models.fitted.codings import Category, Number, Target, encode
from mlpfit.models.fitted.shape import Shape
from mlpfit.models.training.arrays import Array, to_numpy
from mlpfit.models.training.objective import Objective, Softmax, Squares, forward
from mlpfit.models.training.problem import Problem

if TYPE_CHECKING:
    from mlpfit.models.training.snrf import NoiseTest

RARE_ROWS, RARE_SHARE = 12, 0.06  # an input is rare if no more rows than either set it


class Anchor(NamedTuple):
    """A rare level trains as the mix of its column's usual levels, plus an input of its own.

    With all of those at 0 instead, it would lie where no other row says what to predict.
    """

    usual: np.ndarray  # places among a network's inputs
    unusual: np.ndarray
    shares: np.ndarray  # of the usual levels


class Fold:
    """One split's rows as a network sees them [unit, row], coded by its own training rows."""

    def __init__(
        self, problem: Problem, recipe: str, split: Split, cells: list[np.ndarray]
    ) -> None:
        self.coding = coding = problem.coding_of(split.train, recipe)
        each = zip(coding.inputs, cells, strict=True)
        blocks = [column.encoded(column.filled(own)) for column, own in each]
        inputs = np.vstack([*blocks, np.ones(len(problem.inputs))], dtype=np.float32)
        roots = np.sqrt(problem.weights_of(split.train))
        seen = inputs[:-1].take(split.train[roots > 0], 1)
        # For each input: its range if it is rare, and otherwise 0.
        self.rare = _rarely_set(seen) * np.ptp(seen, axis=1).clip(min=1)
        self._anchors = list(_anchors(coding.inputs, seen, self.rare > 0))
        for usual, unusual, shares in self._anchors:
            inputs[usual] += shares[:, None] * inputs[unusual].sum(axis=0)
        self.x, self.held_x = inputs.take(split.train, 1), inputs.take(split.held, 1)
        self.y = encode(coding.targets, problem.targets.iloc[split.train]).T

        target, spread = coding.targets[0], np.ones((len(self.y), 1))
        self.head = Squares(target.link) if isinstance(target, Target) else Softmax()
        # Limits fix a target's scale, so the residuals are standardised in its place.
        is_limited = isinstance(target, Target) and target.link != "identity"
        if is_limited and problem.training.scaling != "none":
            spread = self.y.std(axis=1, keepdims=True)
        self.row_weights = roots / np.where(spread, spread, 1)

    def anchored(self, shape: Shape, weights: np.ndarray, sign: int) -> np.ndarray:
        """A trained network's weights for plain one-hot inputs; the sign -1 undoes that."""
        weights = weights.copy()
        matrix = shape.layers(weights)[0][0]
        for usual, unusual, shares in self._anchors:
            matrix[:, unusual] += sign * (matrix[:, usual] @ shares)[:, None]
        return weights

    @cached_property
    def noise_test(self) -> "NoiseTest":
        # Imported late: it would add half a second to every worker's start.
        from mlpfit.models.training.snrf import NoiseTest

        used = self.row_weights[0] != 0
        return NoiseTest(self.x[:-1].T[used], self.y.T[used].astype(np.float32))


class Folds:
    """Each split's fold, made when it is first used, and batches of them on a device."""

    def __init__(
        self, problem: Problem, recipe: str, splits: list[Split], place: Callable[..., Array]
    ) -> None:
        self._place = place
        self.rows = max(len(split.train) for split in splits)
        self._held_rows = max(len(split.held) for split in splits)
        cells = [column.read(problem.inputs[column.name]) for column in problem.coding.inputs]
        self._fold = cache(lambda at: Fold(problem, recipe, splits[at], cells))

    def __getitem__(self, at: int) -> Fold:
        return self._fold(at)

    def objective(self, shape: Shape, folds: list[int]) -> Objective:
        """The objective for a batch of networks, given the fold of each."""
        x, y, row_weights = (
            self._batch(name, folds, self.rows) for name in ("x", "y", "row_weights")
        )
        return Objective(shape, x, y, row_weights, self[folds[0]].head)

    def predictions(self, shape: Shape, weights: Array, folds: list[int]) -> list[np.ndarray]:
        """Each network's predictions [row, output] for its fold's validation rows."""
        held_x = self._batch("held_x", folds, self._held_rows)
        outputs = to_numpy(forward(shape, weights, held_x)[1]).astype(float)
        return [
            fold.coding.decode(padded[:, : fold.held_x.shape[1]]).T
            for fold, padded in zip(map(self._fold, folds), outputs, strict=True)
        ]

    def _batch(self, name: str, folds: list[int], rows: int) -> Array:
        """That array of each fold, padded with zeros to one length."""
        distinct = list(dict.fromkeys(folds))
        arrays = [getattr(self[fold], name) for fold in distinct]
        stacked = np.zeros((len(arrays), len(arrays[0]), rows), np.float32)
        for padded, array in zip(stacked, arrays, strict=True):
            padded[:, : array.shape[1]] = array
        placed = self._place(stacked)
        return placed if distinct == folds else placed[list(map(distinct.index, folds))]


def _anchors(
    columns: Sequence[Number | Category], x: np.ndarray, rare: np.ndarray
) -> Iterator[Anchor]:
    ends = np.cumsum([column.width for column in columns])
    for column, own in zip(columns, np.split(np.arange(len(x)), ends[:-1]), strict=True):
        if isinstance(column, Category):
            shares = x[own].mean(axis=1)
            unusual = rare[own] & (shares < 0.5)
            if unusual.any() and not unusual.all():
                yield Anchor(own[~unusual], own[unusual], shares[~unusual] / shares[~unusual].sum())


def _rarely_set(x: np.ndarray) -> np.ndarray:
    """For each input of [input, row], whether it has the same value in all but a few rows."""
    usual = np.partition(x, x.shape[1] // 2)[:, x.shape[1] // 2, None]
    return (x != usual).sum(axis=1) <= min(RARE_ROWS, RARE_SHARE * x.shape[1])
