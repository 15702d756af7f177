"""Back-propagation with momentum, on all rows at once."""

from collections.abc import Iterator

from mlpfit.models.training.arrays import library_of
from mlpfit.models.training.objective import Objective, Point
from mlpfit.models.training.trainers.tuning import Tuning


def momentum(objective: Objective, point: Point, tuning: Tuning) -> Iterator[Point]:
    """The rate multiplies the gradient of the whole sum of squares, not of its half or mean."""
    velocity = library_of(point.weights).zeros_like(point.weights)
    while True:
        gradient = 2 * objective.gradient(point, tuning.decay)
        velocity = tuning.momentum[:, None] * velocity - tuning.rate[:, None] * gradient
        point = objective.at(point.weights + velocity)
        yield point
