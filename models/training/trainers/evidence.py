"""MacKay's evidence rule, which sets the weight decay from the data."""

from torch import Tensor

from mlpfit.models.training.objective import Objective, Point

FEW_INPUTS = 9  # so few usually all matter, and committees do better with one decay for them
PRIOR_STRENGTH = 0.03  # in effective weights: it keeps an unused input's decay finite


def evidence_decay(objective: Objective, point: Point, effective: Tensor) -> Tensor:
    """Each weight's decay: the noise's variance over the variance of the weights in use.

    `effective` says, from 0 to 1, how far the data decide each weight.
    """
    squares, gamma = point.weights.square(), effective.sum(1)
    freedom = (objective.observations - gamma).clamp(min=1)
    noise = objective.head.noise_variance(point.error, freedom)
    common = ((squares.sum(1) + 0.01) / (gamma + 0.5))[:, None]
    variances = common.expand_as(squares).clone()
    if (excess := objective.shape.sizes[0] - FEW_INPUTS) > 0:
        # A variance for each input's weights silences the inputs that carry only noise.
        own, own_squares, own_gamma = (
            objective.shape.layers(values)[0][0] for values in (variances, squares, effective)
        )
        shrunk = (own_squares.sum(1) + PRIOR_STRENGTH * common) / (
            own_gamma.sum(1) + PRIOR_STRENGTH
        )
        own[:] = shrunk[:, None]
        # A wide network can nearly memorise its rows, find no noise left, and so drop its decay.
        noise = noise * (objective.observations / freedom) ** min(excess / 10, 2)
    return noise[:, None] / variances
