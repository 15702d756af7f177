"""A problem's folds as arrays: each coded by its own training rows, and padded to one length."""

from collections.abc import Callable
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from mlpfit.models.data.splits import Split
from mlpfit.models.fitted.codings import Target, encode
from mlpfit.models.fitted.shape import Shape
from mlpfit.models.training.arrays import Array, to_numpy
from mlpfit.models.training.objective import Objective, Softmax, Squares, forward
from mlpfit.models.training.problem import Problem

if TYPE_CHECKING:
    from mlpfit.models.training.snrf import NoiseTest

RARE_ROWS, RARE_SHARE = 15, 0.2  # an input is rare if no more rows than either set it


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
        x, y, row_weights, held_x, rare = [], [], [], [], []
        for split, coding in zip(splits, self.codings, strict=True):
            each = zip(coding.inputs, cells, strict=True)
            blocks = [column.encoded(column.filled(own)) for column, own in each]
            inputs = np.vstack([*blocks, np.ones(len(problem.inputs))], dtype=np.float32)
            x.append(inputs[:, split.train])
            held_x.append(inputs[:, split.held])
            y.append(encode(coding.targets, problem.targets.iloc[split.train]).T)
            roots = np.sqrt(problem.weights_of(split.train))
            rare.append(_rarely_set(x[-1][:-1, roots > 0]))
            spread = np.ones((len(y[-1]), 1))
            if limited and problem.training.scaling != "none":
                spread = y[-1].std(axis=1, keepdims=True)
            row_weights.append(roots / np.where(spread, spread, 1))
        self._x, self._y, self._row_weights, self._held_x = map(
            self._stacked, (x, y, row_weights, held_x)
        )
        self.rare = np.array(rare)  # [fold, input]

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


def _rarely_set(x: np.ndarray) -> np.ndarray:
    """For each input of [input, row], whether it has the same value in all but a few rows."""
    usual = np.partition(x, x.shape[1] // 2)[:, x.shape[1] // 2, None]
    return (x != usual).sum(axis=1) <= min(RARE_ROWS, RARE_SHARE * x.shape[1])
