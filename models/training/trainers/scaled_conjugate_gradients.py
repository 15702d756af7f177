"""Møller's scaled conjugate gradients: no learning rate and no line search."""

from collections.abc import Iterator

import torch

from mlpfit.models.training.objective import Objective, Point, dot
from mlpfit.models.training.trainers.tuning import Tuning

PROBE = 1e-3  # the length of the step that measures curvature; float32 needs it this long


def scaled_conjugate_gradients(
    objective: Objective, point: Point, tuning: Tuning
) -> Iterator[Point]:
    decay = tuning.decay
    gradient = objective.gradient(point, decay)
    direction, damping = -gradient, torch.ones_like(point.error)
    accepted, weights = torch.zeros_like(damping), point.weights.count_nonzero(1).clamp(min=1)
    while True:
        direction = torch.where(dot(direction, gradient)[:, None] < 0, direction, -gradient)
        slope, square = dot(direction, gradient), dot(direction, direction)
        sigma = PROBE / square.sqrt()
        probe = objective.at(point.weights + sigma[:, None] * direction)
        curvature = dot(direction, objective.gradient(probe, decay) - gradient) / sigma

        convex = curvature + damping * square > 0
        length = -slope / (curvature * convex + damping * square)
        damping = torch.where(convex, damping, damping - curvature / square)
        trial = objective.at(point.weights + length[:, None] * direction)
        gain_ratio = ((trial.cost(decay) - point.cost(decay)) / (length * slope)).nan_to_num(-1)
        factor = torch.where(gain_ratio < 0.25, 4, torch.where(gain_ratio > 0.75, 0.5, 1))
        damping = (damping * factor).clamp(1e-15, 1e15)

        improved = gain_ratio >= 0
        point, accepted = trial.where(improved, point), accepted + improved
        old, gradient = gradient, objective.gradient(point, decay)
        beta = dot(old - gradient, gradient) / slope * (accepted % weights > 0)  # Polak-Ribière
        direction = torch.where(improved[:, None], beta[:, None] * direction - gradient, direction)
        yield point
