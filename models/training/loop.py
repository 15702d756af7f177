"""The one training loop: it runs any trainer, keeps the learning curve and decides when to stop."""

from collections.abc import Callable, Iterator, Sequence
from itertools import islice
from typing import TYPE_CHECKING, NamedTuple

import torch
from torch import Tensor

from mlpfit.models.options import Training
from mlpfit.models.training.objective import Objective, Point
from mlpfit.models.training.trainers.tuning import Tuning

if TYPE_CHECKING:
    from mlpfit.models.training.snrf import NoiseTest


class Trained(NamedTuple):
    weights: Tensor
    decay: Tensor
    curve: Tensor  # [network, step]: the root of the mean training error


def train(
    objective: Objective,
    initial: Point,
    trainer: Callable[[Objective, Point, Tuning], Iterator[Point]],
    tuning: Tuning,
    steps: int,
    stops: Training,
    noise_tests: Sequence["NoiseTest"] = (),
) -> Trained:
    """Run a trainer for at most `steps` steps from the initial point.

    A network that stops early keeps its weights and decay, so the batch does not affect it.
    """
    weights, decay, error = initial.weights, tuning.decay, initial.error
    # Made once: small tensors that outlive each step would fragment memory by the gigabyte.
    curve = error.new_empty(len(error), steps)
    running = torch.ones_like(error, dtype=torch.bool)
    observations = objective.observations
    for step, point in enumerate(islice(trainer(objective, initial, tuning), steps)):
        change = (point.weights - weights).norm(dim=1) / weights.norm(dim=1)
        weights = torch.where(running[:, None], point.weights, weights)
        decay = torch.where(running[:, None], tuning.decay, decay)
        error = torch.where(running, point.error, error)
        curve[:, step] = (error / observations).sqrt()

        settled = (change > 0) & (change < stops.min_change)  # a refused step changes nothing
        running &= ~settled & error.isfinite() & (curve[:, step] >= stops.min_error)
        if stops.snrf_stop:
            running &= signal_left(objective, point, noise_tests) > 1
        if not running.any():
            break
    return Trained(weights, decay, curve[:, : step + 1])


def signal_left(objective: Objective, point: Point, noise_tests: Sequence["NoiseTest"]) -> Tensor:
    """For each network: above 1 if its training residuals are not yet white noise."""
    residuals = objective.head.residuals(
        point.outputs, objective.y, objective.row_weights
    ).nan_to_num()
    used = objective.row_weights[:, 0] != 0
    each = zip(noise_tests, residuals, used, strict=True)
    signals = [test.signal(own[:, rows].T.cpu().numpy()) for test, own, rows in each]
    return point.error.new_tensor(signals)
