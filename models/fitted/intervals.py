"""Each row's own interval: a model of the error's size, calibrated by conformal quantiles.

Values are on a target's working scale, which for a log target is the logarithm.
"""

import math
from typing import NamedTuple, Self

import numpy as np

from mlpfit.models.fitted.codings import Record, Target
from mlpfit.models.fitted.distance import Affine
from mlpfit.models.fitted.steps import Block, affine, stack, step, total
from mlpfit.models.options import COVERAGES

KNOTS = (0.02, 0.26, 0.5, 0.74, 0.98)  # quantiles of the predictions
# Ridge penalties on the coefficients of the log size, in rows' worth of evidence.
LEVEL_PENALTY, SPREAD_PENALTY, RAMP_PENALTY, INPUT_PENALTY = 1e-6, 10, 3, 200
SPREAD_PRIOR = 0.4  # the power of the spread that is assumed until the errors show another
GROWTH = 0.5  # in the target's standard deviations
NORMAL_90 = 1.645


class Evidence(NamedTuple):
    """What tells how far off the predictions of some rows may be. Each is a block."""

    predicted: Block
    spread: Block  # the standard deviation of the networks' predictions
    encoded: Block  # the inputs
    is_filled: Block  # 1 for each input that is empty, or an unseen category
    distance: Block = 0


class ErrorScale(Record, frozen=True):
    """For one target, the size of a row's error below and above its prediction."""

    knots: list[float]  # predictions between which the log of the size is linear
    usual_spread: float
    log_size: Affine  # from the features, to a row for each side
    limits: tuple[float, float]  # on that log, so that it is not extrapolated
    filled_variances: list[float]  # added for each input that is filled
    growth: float  # times the log of a distance beyond 1

    def __call__(self, rows: Evidence, name: str) -> Block:
        """The sizes [side, row], which the model's margins multiply."""
        features = step(_features(rows, self.knots, self.usual_spread), f"{name}, clue", "clues")
        logs = np.minimum(np.maximum(self.log_size(features), self.limits[0]), self.limits[1])
        filled = affine(rows.is_filled, np.array([self.filled_variances]), np.zeros((1, 1)))
        far = step(np.log(np.maximum(rows.distance, 1)) * self.growth, f"{name}, far out", "far")
        sizes = np.sqrt(np.exp(2 * logs) + filled + far * far)
        return step(sizes, f"{name}, size of an error", "sizes", ("below", "above"))

    @classmethod
    def fit(cls, truth: np.ndarray, rows: Evidence, variances: np.ndarray) -> tuple[Self, Block]:
        """The scale, and each row's error in units of it, from out-of-fold predictions.

        `variances` are the mean squared changes in a prediction when each input is filled.
        """
        errors, usual_spread = truth - rows.predicted[0], rows.spread.mean() or 1
        knots = np.unique(np.quantile(rows.predicted, KNOTS)).tolist()
        features = _features(rows, knots, usual_spread).T
        centres, units = features.mean(axis=0), features.std(axis=0)
        units[: -len(rows.encoded)], units[units < 1e-50] = 1, 1
        design = np.c_[np.ones(len(truth)), (features - centres) / units]
        counts = [1, 1, len(knots) - 1, len(rows.encoded)]
        penalties = np.repeat([LEVEL_PENALTY, SPREAD_PENALTY, RAMP_PENALTY, INPUT_PENALTY], counts)
        prior = np.repeat([0, SPREAD_PRIOR * rows.spread.any(), 0, 0], counts)

        filled, least = variances @ rows.is_filled, 1e-9 * (truth.std() or 1)
        # What filling explains of an error is left out of its size.
        own = errors / np.sqrt(1 + filled / (np.mean(errors**2) + least**2))
        common, _ = _gamma_regression(design, abs(own) + least, penalties, prior)
        sides, sizes = [], []  # each is shrunk towards the common coefficients
        for side in (-own, own):
            excess = np.maximum(side, -0.1 * side) + least  # never 0, as its log is modelled
            coefficients, held_out = _gamma_regression(design, excess, 2 * penalties, common)
            level = np.log(np.quantile(excess / np.exp(held_out), 0.95) / NORMAL_90)
            sides.append(coefficients + np.eye(len(common))[0] * level)
            sizes.append(np.sqrt(np.exp(2 * (held_out + level)) + filled))
        weights, logs = np.array(sides)[:, 1:] / units, design @ np.transpose(sides)
        scale = cls(
            knots=knots,
            usual_spread=usual_spread,
            log_size=Affine(weights=weights, biases=np.array(sides)[:, 0] - weights @ centres),
            limits=(np.quantile(logs, 0.02), logs.max()),
            filled_variances=variances.tolist(),
            growth=GROWTH * truth.std(),
        )
        return scale, abs(errors) / np.where(errors < 0, *sizes)


def centre_and_spread(
    target: Target, mean: Block, answers: Block, count: int
) -> tuple[Block, Block]:
    """A prediction, and the standard deviation of its `count` answers, on the working scale."""
    if target.log:
        mean, answers = np.log(np.maximum(mean, 1e-300)), np.log(np.maximum(answers, 1e-300))
    gaps = step(answers - mean, f"{target.name}, departure of network", "departures")
    spread = np.sqrt(total(gaps * gaps) / max(count - 1, 1))
    return mean, step(spread, f"{target.name}, spread", "spread")


def margins_of(errors: np.ndarray) -> dict[int, list[float]]:
    """Conformal quantiles of errors [target, row], for each coverage that so many rows allow."""
    ordered = np.sort(errors).T
    ranks = {percent: math.ceil((len(ordered) + 1) * percent / 100) for percent in COVERAGES}
    return {p: ordered[rank - 1].tolist() for p, rank in ranks.items() if rank <= len(ordered)}


def _features(rows: Evidence, knots: list[float], usual_spread: float) -> Block:
    """The log of the spread, a ramp between each two knots, and the inputs."""
    spread, edges = np.log(rows.spread / usual_spread + 0.5), np.c_[knots]
    ramps = np.minimum(np.maximum((rows.predicted - edges[:-1]) / np.diff(edges, axis=0), 0), 1)
    return stack(spread, ramps, rows.encoded) if knots[1:] else stack(spread, rows.encoded)


def _gamma_regression(
    design: np.ndarray, sizes: np.ndarray, penalties: np.ndarray, prior: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Ridge coefficients for the log of the mean size, by Fisher scoring.

    Also gives that log for each row as it would be without the row, to first order.
    """
    inverse = np.linalg.inv(design.T @ design + np.diag(penalties))
    coefficients = np.r_[np.log(sizes.mean()), prior[1:]]
    for _ in range(30):
        surplus = sizes * np.exp(-design @ coefficients) - 1
        change = inverse @ (design.T @ surplus - penalties * (coefficients - prior))
        coefficients += 0.7 * change / max(1, abs(design @ change).max())
    leverages = ((design @ inverse) * design).sum(axis=1)
    return coefficients, design @ coefficients - np.minimum(leverages * surplus, 1)
