"""L-BFGS, for networks with too many weights to factorise their curvature."""

from collections import deque
from collections.abc import Iterator
from itertools import count

import torch
from torch import Tensor

from mlpfit.models.objective import Objective, Point, dot
from mlpfit.models.trainers.tuning import Tuning

MEMORY = 10
EVIDENCE_EVERY = 20


def lbfgs(objective: Objective, point: Point, tuning: Tuning) -> Iterator[Point]:
    """Each step is one evaluation: a network whose step fails tries a shorter one next."""
    gradient = objective.gradient(point, tuning.decay)
    history: deque[tuple[Tensor, Tensor, Tensor]] = deque(maxlen=MEMORY)
    scale = 1 / gradient.norm(dim=1).clamp(min=1)
    length = torch.ones_like(scale)
    for step in count(1):
        decay = tuning.decay
        move = -length[:, None] * _two_loops(gradient, history, scale)
        trial = objective.at(point.weights + move)
        trial_gradient = objective.gradient(trial, decay)
        improved = trial.cost(decay) < point.cost(decay) + 2e-4 * dot(gradient, move)  # Armijo

        change = (trial_gradient - gradient).nan_to_num(0, 0, 0)
        bending = dot(move, change)
        convex = bending > 1e-12
        history.append((move, change, torch.where(convex, 1 / bending, 0)))
        scale = torch.where(convex, bending / dot(change, change), scale)
        length = torch.where(improved, torch.where(convex, 1, 2 * length), length / 2)
        point = trial.where(improved, point)
        gradient = torch.where(improved[:, None], trial_gradient, gradient)

        if tuning.adapt_decay and step % EVIDENCE_EVERY == 0:
            effective = _effective_weights(objective, point, decay)
            tuning.decay = objective.evidence_decay(point, effective)
            gradient = gradient + (tuning.decay - decay)[:, None] * point.weights
        yield point


def _two_loops(
    gradient: Tensor, history: deque[tuple[Tensor, Tensor, Tensor]], scale: Tensor
) -> Tensor:
    """Nocedal's recursion for the inverse curvature times the gradient."""
    direction, alphas = gradient.clone(), []
    for move, change, rho in reversed(history):
        alphas.append(rho * dot(move, direction))
        direction.addcmul_(alphas[-1][:, None], change, value=-1)
    direction *= scale[:, None]
    for (move, change, rho), alpha in zip(history, reversed(alphas), strict=True):
        direction.addcmul_((alpha - rho * dot(change, direction))[:, None], move)
    return direction


def _effective_weights(objective: Objective, point: Point, decay: Tensor) -> Tensor:
    """Σ e / (e + decay) over the eigenvalues e of each layer's Kronecker-factored curvature."""
    used = objective.gain[:, :1] != 0
    roots = objective.head.roots(point.outputs, objective.gain)
    deltas = zip(*(objective.deltas(point, root) for root in roots), strict=True)
    total = torch.zeros_like(decay)
    for signal, delta in zip(point.signals, deltas, strict=True):
        entering = _spectrum(torch.cat([signal * used, used], 1)) / used.sum(2)
        eigenvalues = (entering[:, None] * _spectrum(torch.cat(delta, 2))[..., None]).flatten(1)
        total += (eigenvalues / (eigenvalues + decay[:, None])).sum(1)
    # The factors overcount when weights outnumber the rows, which can never all be spent.
    return 1 / (1 / total + 1 / objective.observations)


def _spectrum(vectors: Tensor) -> Tensor:
    return torch.linalg.eigvalsh((vectors @ vectors.mT).nan_to_num().double()).clamp(0).to(vectors)
