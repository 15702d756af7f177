"""The one training loop: it runs any trainer, keeps the learning curve and decides when to stop."""

from collections.abc import Callable, Iterator, Sequence
from itertools import islice
from typing import TYPE_CHECKING, NamedTuple

from mlpfit.models.options import Training
from mlpfit.models.training.arrays import Array, dot, empty, finite, library_of, like, to_numpy
from mlpfit.models.training.objective import Objective, Point
from mlpfit.models.training.trainers.tuning import Tuning

if TYPE_CHECKING:
    from mlpfit.models.training.snrf import NoiseTest


class Trained(NamedTuple):
    weights: Array
    decay: Array
    curve: Array  # [network, step]: the root of the mean training error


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
    xp, errors = library_of(weights), empty(error, len(error), steps)
    running, least_error = (
        xp.ones_like(error, dtype=bool),
        stops.min_error**2 * objective.observations,
    )
    for step, point in enumerate(islice(trainer(objective, initial, tuning), steps)):
        move, length = point.weights - weights, dot(weights, weights)
        weights = xp.where(running[:, None], point.weights, weights)
        decay = xp.where(running[:, None], tuning.decay, decay)
        errors[:, step] = error = xp.where(running, point.error, error)

        running &= xp.isfinite(error) & (error >= least_error)
        if stops.min_change:
            change = xp.sqrt(dot(move, move) / length)
            running &= (change == 0) | (change >= stops.min_change)  # 0: the step was refused
        if stops.snrf_stop:
            running &= signal_left(objective, point, noise_tests) > 1
        if not running.any():
            break
    return Trained(weights, decay, xp.sqrt(errors[:, : step + 1] / objective.observations[:, None]))


def signal_left(objective: Objective, point: Point, noise_tests: Sequence["NoiseTest"]) -> Array:
    """For each network: above 1 if its training residuals are not yet white noise."""
    residuals = finite(objective.head.residuals(point.outputs, objective.y, objective.row_weights))
    used = objective.row_weights[:, 0] != 0
    each = zip(noise_tests, residuals, used, strict=True)
    return like(point.error, [test.signal(to_numpy(own[:, rows].T)) for test, own, rows in each])
