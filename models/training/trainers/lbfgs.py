"""L-BFGS, for networks with too many weights or outputs to factorise their curvature."""

from collections import deque
from collections.abc import Iterator, Sequence
from itertools import count

import torch
from torch import Tensor

from mlpfit.models.training.objective import Objective, Point, dot
from mlpfit.models.training.trainers.evidence import evidence_decay
from mlpfit.models.training.trainers.kronecker import Kronecker
from mlpfit.models.training.trainers.tuning import Tuning

MEMORY = 6
RENEW_EVERY = 10

Pair = tuple[Tensor, Tensor, Tensor]  # a move, the gradient's change, and 1 / their product


def lbfgs(objective: Objective, point: Point, tuning: Tuning) -> Iterator[Point]:
    """Each step is one evaluation: a network whose step fails tries a shorter one next."""
    gradient = objective.gradient(point, tuning.decay)
    preconditioner = Kronecker(objective, point, tuning.decay)
    history: deque[Pair] = deque(maxlen=MEMORY)
    scale, length = torch.full_like(point.error, 0.1), torch.ones_like(point.error)
    unpadded = point.weights != 0  # the preconditioner's rounding errors would wake a padding unit
    for step in count(1):
        decay = tuning.decay
        move = -length[:, None] * unpadded * _two_loops(gradient, history, preconditioner, scale)
        trial = objective.at(point.weights + move)
        trial_gradient = objective.gradient(trial, decay)
        improved = trial.cost(decay) < point.cost(decay) + 2e-4 * dot(gradient, move)  # Armijo

        change = (trial_gradient - gradient).nan_to_num(0, 0, 0)
        curvature = dot(move, change)
        convex = curvature > 1e-12
        history.append((move, change, torch.where(convex, 1 / curvature, 0)))
        scale = torch.where(convex, curvature / dot(change, preconditioner.solve(change)), scale)
        length = torch.where(improved, torch.where(convex, 1, 2 * length), length / 2)
        point = trial.where(improved, point)
        gradient = torch.where(improved[:, None], trial_gradient, gradient)

        if step % RENEW_EVERY == 0:
            preconditioner = Kronecker(objective, point, decay)
            if tuning.adapt_decay:
                tuning.decay = evidence_decay(objective, point, preconditioner.effective_weights())
                gradient = gradient + (tuning.decay - decay) * point.weights
        yield point


def _two_loops(
    gradient: Tensor, history: Sequence[Pair], preconditioner: Kronecker, scale: Tensor
) -> Tensor:
    """Nocedal's recursion for the inverse curvature times the gradient, with a preconditioner."""
    direction, alphas = gradient.clone(), []
    for move, change, rho in reversed(history):
        alphas.append(rho * dot(move, direction))
        direction.addcmul_(alphas[-1][:, None], change, value=-1)
    direction = preconditioner.solve(direction) * scale[:, None]
    for (move, change, rho), alpha in zip(history, reversed(alphas), strict=True):
        direction.addcmul_((alpha - rho * dot(change, direction))[:, None], move)
    return direction
