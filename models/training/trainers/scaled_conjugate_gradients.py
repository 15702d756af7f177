"""Møller's scaled conjugate gradients: no learning rate and no line search."""

from collections.abc import Iterator

from mlpfit.models.training.arrays import dot, library_of, like
from mlpfit.models.training.objective import Objective, Point
from mlpfit.models.training.trainers.tuning import Tuning

PROBE = 1e-3  # the length of the step that measures curvature; float32 needs it this long


def scaled_conjugate_gradients(
    objective: Objective, point: Point, tuning: Tuning
) -> Iterator[Point]:
    xp, decay = library_of(point.weights), tuning.decay
    gradient = objective.gradient(point, decay)
    direction, damping = -gradient, xp.ones_like(point.error)
    accepted, weights = xp.zeros_like(damping), (point.weights != 0).sum(1).clip(min=1)
    while True:
        direction = xp.where(dot(direction, gradient)[:, None] < 0, direction, -gradient)
        slope, square = dot(direction, gradient), dot(direction, direction)
        sigma = PROBE / xp.sqrt(square)
        probe = objective.at(point.weights + sigma[:, None] * direction)
        curvature = dot(direction, objective.gradient(probe, decay) - gradient) / sigma

        convex = curvature + damping * square > 0
        length = -slope / (curvature * convex + damping * square)
        damping = xp.where(convex, damping, damping - curvature / square)
        trial = objective.at(point.weights + length[:, None] * direction)
        gain_ratio = xp.nan_to_num(
            (trial.cost(decay) - point.cost(decay)) / (length * slope), nan=-1
        )
        factor = xp.where(gain_ratio < 0.25, 4, xp.where(gain_ratio > 0.75, 0.5, 1))
        damping = (damping * like(damping, factor)).clip(1e-15, 1e15)

        improved = gain_ratio >= 0
        point, accepted = trial.revert(~improved, point), accepted + improved
        old, gradient = gradient, objective.gradient(point, decay)
        beta = dot(old - gradient, gradient) / slope * (accepted % weights > 0)  # Polak-Ribière
        direction = xp.where(improved[:, None], beta[:, None] * direction - gradient, direction)
        yield point
