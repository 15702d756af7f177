"""A problem's folds as tensors: each coded by its own training rows, and padded to one length."""

from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from mlpfit.models.data.splits import Split
from mlpfit.models.fitted.codings import Target, encode
from mlpfit.models.fitted.shape import Shape
from mlpfit.models.training.objective import Objective, Softmax, Squares, forward
from mlpfit.models.training.problem import Problem

if TYPE_CHECKING:
    from mlpfit.models.training.snrf import NoiseTest


class Folds:
    """The training and validation rows of each split, encoded and on the device."""

    def __init__(self, problem: Problem, splits: list[Split], device: str) -> None:
        self.splits, self._device = splits, device
        self.codings = [problem.coding_of(split.train) for split in splits]
        target = self.codings[0].targets[0]
        self._head = Squares(target.link) if isinstance(target, Target) else Softmax()
        # Limits fix a target's scale, so the residuals are standardised in its place.
        limited = isinstance(target, Target) and target.link != "identity"
        x, y, row_weights, held_x = [], [], [], []
        for split, coding in zip(splits, self.codings, strict=True):
            x.append(encode(coding.inputs, problem.inputs.iloc[split.train]))
            held_x.append(encode(coding.inputs, problem.inputs.iloc[split.held]))
            y.append(encode(coding.targets, problem.targets.iloc[split.train]))
            spread = y[-1].std(axis=0) if limited and problem.training.scaling != "none" else 1
            roots = np.sqrt(problem.weights_of(split.train))[:, None]
            row_weights.append(roots * np.ones_like(y[-1]) / np.where(spread, spread, 1))
        self._x, self._y, self._row_weights, self._held_x = map(
            self._stacked, (x, y, row_weights, held_x)
        )

    @property
    def rows(self) -> int:
        return self._x.shape[2]

    def objective(self, shape: Shape, folds: list[int]) -> Objective:
        """The objective for a batch of networks, given the fold of each."""
        return Objective(
            shape, self._x[folds], self._y[folds], self._row_weights[folds], self._head
        )

    def held_outputs(self, shape: Shape, weights: Tensor, folds: list[int]) -> np.ndarray:
        """Each network's outputs [network, output, row] on its fold's validation rows."""
        return forward(shape, weights, self._held_x[folds])[1].cpu().double().numpy()

    @cached_property
    def noise_tests(self) -> list["NoiseTest"]:
        # Imported late: it would add half a second to every worker's start.
        from mlpfit.models.training.snrf import NoiseTest

        each = zip(self._row_weights[:, 0] != 0, self._x.mT, self._y.mT, strict=True)
        return [NoiseTest(x[used].cpu().numpy(), y[used].cpu().numpy()) for used, x, y in each]

    def _stacked(self, arrays: list[np.ndarray]) -> Tensor:
        tensors = [torch.tensor(array, dtype=torch.float32) for array in arrays]
        return pad_sequence(tensors, batch_first=True).mT.contiguous().to(self._device)
