"""Levenberg-Marquardt, with the decay set from the data by MacKay's evidence rule."""

from collections.abc import Iterator
from itertools import count

from mlpfit.models.training.arrays import dot, library_of
from mlpfit.models.training.objective import Objective, Point
from mlpfit.models.training.trainers.catalogue import CURVATURE_ROWS, REFINING_CURVATURE_ROWS
from mlpfit.models.training.trainers.curvature import Cholesky, curvature
from mlpfit.models.training.trainers.evidence import evidence_decay
from mlpfit.models.training.trainers.tuning import Tuning

DAMPING_PER_OBSERVATION = 0.01
EVIDENCE_EVERY = 4


def levenberg_marquardt(objective: Objective, point: Point, tuning: Tuning) -> Iterator[Point]:
    xp = library_of(point.weights)
    rows = REFINING_CURVATURE_ROWS if tuning.refining else CURVATURE_ROWS
    damping = DAMPING_PER_OBSERVATION * objective.observations
    for step in count(1):
        decay = tuning.decay
        diagonal = decay + damping[:, None]
        matrices = curvature(objective, point, rows, step)
        matrices.reshape(len(decay), -1)[:, :: decay.shape[1] + 1] += diagonal
        factors = Cholesky(matrices)
        gradient = objective.gradient(point, decay)
        move = factors.solve(gradient)
        trial = objective.at(point.weights - move)

        # The new residuals with the old Jacobian correct the step along a curved valley, for
        # the price of one more pass. That halves the number of factorisations needed.
        linearised = point._replace(output_gradient=trial.output_gradient)
        remaining = objective.gradient(linearised, decay) - diagonal * move
        corrected = objective.at(trial.weights - factors.solve(remaining))
        trial = corrected.revert(~(corrected.cost(decay) < trial.cost(decay)), trial)

        predicted = dot(move, gradient + damping[:, None] * move)
        gain_ratio = (point.cost(decay) - trial.cost(decay)) / predicted
        improved = factors.succeeded & (gain_ratio > 0)
        point = trial.revert(~improved, point)

        if tuning.adapt_decay and step % EVIDENCE_EVERY == 0:
            effective = 1 - diagonal * factors.inverse_diagonal()
            evidence = evidence_decay(objective, point, effective.clip(min=0), tuning)
            tuning.decay = xp.where(factors.succeeded[:, None], evidence, decay)
        factor = (1 - (2 * gain_ratio - 1) ** 3).clip(min=1 / 3)
        damping = (damping * xp.where(improved, factor, 3)).clip(1e-9, 1e9)
        yield point
