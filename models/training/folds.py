"""A problem's folds as arrays: each coded by its own training rows, and padded to one length."""

from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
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


class Folds:
    """The training and validation rows of each split, encoded and put on a device by `place`."""

    def __init__(
        self, problem: Problem, recipe: str, splits: list[Split], place: Callable[..., Array]
    ) -> None:
        self.splits, self._place = splits, place
        self.codings = [problem.coding_of(split.train, recipe) for split in splits]
        target = self.codings[0].targets[0]
        self._head = Squares(target.link) if isinstance(target, Target) else Softmax()
        # Limits fix a target's scale, so the residuals are standardised in its place.
        limited = isinstance(target, Target) and target.link != "identity"
        cells = [column.read(problem.inputs[column.name]) for column in self.codings[0].inputs]
        self._anchors: list[list[Anchor]] = []
        x, y, row_weights, held_x, rare = [], [], [], [], []
        for split, coding in zip(splits, self.codings, strict=True):
            each = zip(coding.inputs, cells, strict=True)
            blocks = [column.encoded(column.filled(own)) for column, own in each]
            inputs = np.vstack([*blocks, np.ones(len(problem.inputs))], dtype=np.float32)
            roots = np.sqrt(problem.weights_of(split.train))
            seen = inputs[:-1, split.train[roots > 0]]
            rare.append(_rarely_set(seen) * np.ptp(seen, axis=1).clip(min=1))
            self._anchors.append(list(_anchors(coding.inputs, seen, rare[-1] > 0)))
            for usual, unusual, shares in self._anchors[-1]:
                inputs[usual] += shares[:, None] * inputs[unusual].sum(axis=0)
            x.append(inputs[:, split.train])
            held_x.append(inputs[:, split.held])
            y.append(encode(coding.targets, problem.targets.iloc[split.train]).T)
            spread = np.ones((len(y[-1]), 1))
            if limited and problem.training.scaling != "none":
                spread = y[-1].std(axis=1, keepdims=True)
            row_weights.append(roots / np.where(spread, spread, 1))
        self._x, self._y, self._row_weights, self._held_x = map(
            self._stacked, (x, y, row_weights, held_x)
        )
        self.rare = np.array(rare)  # [fold, input]: the range of a rare input, and 0 for others

    @property
    def rows(self) -> int:
        return self._x.shape[2]

    def objective(self, shape: Shape, folds: list[int]) -> Objective:
        """The objective for a batch of networks, given the fold of each."""
        return Objective(
            shape, self._x[folds], self._y[folds], self._row_weights[folds], self._head
        )

    def predictions(self, shape: Shape, weights: Array, folds: list[int]) -> list[np.ndarray]:
        """Each network's predictions [row, output] for its fold's validation rows."""
        outputs = to_numpy(forward(shape, weights, self._held_x[folds])[1]).astype(float)
        return [
            self.codings[fold].decode(padded[:, : len(self.splits[fold].held)]).T
            for fold, padded in zip(folds, outputs, strict=True)
        ]

    def anchored(self, shape: Shape, weights: np.ndarray, fold: int, sign: int) -> np.ndarray:
        """A trained network's weights for plain one-hot inputs; the sign -1 undoes that."""
        weights = weights.copy()
        matrix = shape.layers(weights)[0][0]
        for usual, unusual, shares in self._anchors[fold]:
            matrix[:, unusual] += sign * (matrix[:, usual] @ shares)[:, None]
        return weights

    @cached_property
    def noise_tests(self) -> list["NoiseTest"]:
        # Imported late: it would add half a second to every worker's start.
        from mlpfit.models.training.snrf import NoiseTest

        each = zip(self._row_weights[:, 0] != 0, self._x[:, :-1].mT, self._y.mT, strict=True)
        return [NoiseTest(to_numpy(x[used]), to_numpy(y[used])) for used, x, y in each]

    def _stacked(self, arrays: list[np.ndarray]) -> Array:
        rows = max(array.shape[1] for array in arrays)
        stacked = np.zeros((len(arrays), len(arrays[0]), rows), np.float32)
        for padded, array in zip(stacked, arrays, strict=True):
            padded[:, : array.shape[1]] = array
        return self._place(stacked)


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
