"""MacKay's evidence rule, which sets the weight decay from the data."""

from mlpfit.models.training.arrays import Array, library_of
from mlpfit.models.training.objective import Objective, Point, Squares, matrices
from mlpfit.models.training.trainers.tuning import Tuning

FEW_INPUTS = 9  # so few usually all matter, and committees do better with one decay for them
PRIOR_STRENGTH = 0.03  # in effective weights: it keeps an unused input's decay finite
RARE_CAUTION = 20  # so many times the decay for a rare input, whose few rows may be just unlucky


def evidence_decay(objective: Objective, point: Point, effective: Array, tuning: Tuning) -> Array:
    """Each weight's decay: the noise's variance over the variance of the weights in use.

    `effective` says, from 0 to 1, how far the data decide each weight.
    """
    xp, squares, gamma = library_of(effective), point.weights**2, effective.sum(1)
    freedom = (objective.observations - gamma).clip(min=1)
    noise = objective.head.noise_variance(point.error, freedom)
    common = ((squares.sum(1) + 0.01) / (gamma + 0.5))[:, None]
    variances = common * xp.ones_like(squares)

    # A variance for each input's weights silences the inputs that carry only noise.
    own, own_squares, own_gamma = (
        matrices(objective.shape, values)[0][..., :-1] for values in (variances, squares, effective)
    )
    prior = common / tuning.rare.clip(min=1) ** 2  # scaling stretches a rare input
    shrunk = (own_squares.sum(1) + PRIOR_STRENGTH * prior) / (own_gamma.sum(1) + PRIOR_STRENGTH)
    excess = 0 if tuning.one_decay else max(objective.shape.sizes[0] - FEW_INPUTS, 0)
    caution = RARE_CAUTION if isinstance(objective.head, Squares) else 1  # a class is never far off
    own[:] = xp.where(tuning.rare > 0, shrunk / caution, shrunk if excess else common)[:, None]
    # A wide network can nearly memorise its rows, find no noise left, and so drop its decay.
    noise = noise * (objective.observations / freedom) ** min(excess / 10, 2)
    return noise[:, None] / variances
