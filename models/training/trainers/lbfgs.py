"""L-BFGS, preconditioned by an approximation of the curvature."""

from collections import deque
from collections.abc import Iterator, Sequence
from itertools import count

from mlpfit.models.training.arrays import Array, dot, finite, library_of
from mlpfit.models.training.objective import Objective, Point
from mlpfit.models.training.trainers.evidence import evidence_decay
from mlpfit.models.training.trainers.kronecker import Kronecker
from mlpfit.models.training.trainers.tuning import Tuning

MEMORY = 6
RENEW_EVERY = 10

Pair = tuple[Array, Array, Array]  # a move, the gradient's change, and the move / their product


def lbfgs(objective: Objective, point: Point, tuning: Tuning) -> Iterator[Point]:
    """Each step is one evaluation: a network whose step fails tries a shorter one next."""
    xp = library_of(point.weights)
    is_free = point.weights != 0  # the others pad a batch, or are absent from a sparse layer
    gradient = is_free * objective.gradient(point, tuning.decay)
    preconditioner = Kronecker(objective, point, tuning.decay)
    history: deque[Pair] = deque(maxlen=MEMORY)
    scale, length = xp.full_like(point.error, 0.1), xp.ones_like(point.error)
    for step in count(1):
        decay = tuning.decay
        move = -length[:, None] * is_free * _two_loops(gradient, history, preconditioner, scale)
        trial = objective.at(point.weights + move)
        trial_gradient = is_free * objective.gradient(trial, decay)
        improved = trial.cost(decay) < point.cost(decay) + 2e-4 * dot(gradient, move)  # Armijo

        change = finite(trial_gradient - gradient)
        curvature = dot(move, change)
        convex = curvature > 1e-12
        history.append((move, change, move * xp.where(convex, 1 / curvature, 0)[:, None]))
        scale = xp.where(convex, curvature / dot(change, preconditioner.solve(change)), scale)
        length = xp.where(improved, xp.where(convex, 1, 2 * length), length / 2)
        point = trial.revert(~improved, point)
        gradient = xp.where(improved[:, None], trial_gradient, gradient)

        if step % RENEW_EVERY == 0:
            preconditioner = Kronecker(objective, point, decay)
            if tuning.adapt_decay:
                effective = is_free * preconditioner.effective_weights()
                tuning.decay = evidence_decay(objective, point, effective, tuning)
                gradient = gradient + (tuning.decay - decay) * point.weights
        yield point


def _two_loops(
    gradient: Array, history: Sequence[Pair], preconditioner: Kronecker, scale: Array
) -> Array:
    """Nocedal's recursion for the inverse curvature times the gradient, with a preconditioner."""
    direction, alphas = gradient, []
    for _, change, scaled_move in reversed(history):
        alphas.append(dot(scaled_move, direction)[:, None])
        direction = direction - alphas[-1] * change
    direction = preconditioner.solve(direction) * scale[:, None]
    for (move, change, scaled_move), alpha in zip(history, reversed(alphas), strict=True):
        direction += alpha * move - dot(change, direction)[:, None] * scaled_move
    return direction
