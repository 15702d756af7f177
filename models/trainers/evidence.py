"""MacKay's evidence rule, which sets the weight decay from the data."""

from torch import Tensor

from mlpfit.models.objective import Objective, Point

COMMON_PULL = 0.03  # in effective weights: it keeps an unused input's decay finite


def evidence_decay(objective: Objective, point: Point, effective: Tensor) -> Tensor:
    """Each weight's decay: the noise's variance over the variance of the weights in use.

    `effective` says, from 0 to 1, how far the data decide each weight. The weights of each input
    have a variance of their own, which silences inputs that carry only noise.
    """
    squares, spent = point.weights.square(), effective.sum(1)
    noise = objective.head.noise(point.error, (objective.observations - spent).clamp(min=1))
    variance = (squares.sum(1) + 0.01) / (spent + 0.5)

    def first_layer(values: Tensor) -> Tensor:
        return objective.shape.layers(values)[0][0]

    own_squares = first_layer(squares).sum(1) + COMMON_PULL * variance[:, None]
    variances = variance[:, None].expand_as(squares).clone()
    first_layer(variances)[:] = (own_squares / (first_layer(effective).sum(1) + COMMON_PULL))[
        :, None
    ]
    return noise[:, None] / variances
