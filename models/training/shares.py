"""Which trials make the best committee, and with what shares, judged by their validation rows."""

from collections.abc import Sequence

import numpy as np

from mlpfit.models.metrics import truth_of
from mlpfit.models.training.problem import Problem, Trial

PICKS, MOST_MEMBERS = 12, 6
ENTRY_COST = 0.001  # the share of the loss that a member must save
EVENNESS = 3.0  # how much even shares are preferred, in standard errors of the loss


class Blends:
    """The loss of any weighted mean of some trials' out-of-fold predictions.

    `chosen` is true for the validation rows that may be looked at.
    """

    def __init__(
        self, problem: Problem, trials: Sequence[Trial], chosen: np.ndarray | None = None
    ) -> None:
        chosen = np.ones(len(trials[0].arrays["rows"]), bool) if chosen is None else chosen
        rows = trials[0].arrays["rows"][chosen]
        predictions = np.array([trial.arrays["predictions"][chosen] for trial in trials])
        truth, weights = truth_of(problem.targets)[rows], problem.weights_of(rows)
        self._problem, self._weights = problem, weights / (weights.sum() or 1)
        # [trial, target, row]: both the likelihood and the error are linear in the predictions.
        if problem.has_classes:
            self._terms = predictions[:, None, np.arange(len(rows)), truth]
        else:
            self._terms = ((predictions - truth) / problem.target_spreads).mT.copy()

    def loss(self, shares: np.ndarray) -> np.ndarray:
        """The loss for each set of shares [..., trial]."""
        return self._loss(np.tensordot(shares, self._terms, 1))

    def shares(self) -> np.ndarray:
        """Greedy selection with replacement (Caruana et al. 2004), ended where it was best.

        So a trial that does not help has no share. On few rows the best trial is partly luck, so
        uneven shares pay a penalty.
        """
        penalty = EVENNESS / len(self._weights) ** 0.5
        picks, total, rounds = np.zeros(len(self._terms)), np.zeros_like(self._terms[0]), []
        for count in range(1, PICKS + 1):
            unevenness = (picks @ picks + 2 * picks + 1) / count**2  # Σ share², after each pick
            members = np.count_nonzero(picks) + (picks == 0)
            costs = self._loss((total + self._terms) / count) * (
                1 + penalty * unevenness + ENTRY_COST * members
            )
            pick = np.where(members > MOST_MEMBERS, np.inf, costs).argmin()
            picks[pick] += 1
            total += self._terms[pick]
            rounds.append((costs[pick], picks / count))
        return min(rounds, key=lambda round: round[0])[1]

    def _loss(self, terms: np.ndarray) -> np.ndarray:
        if self._problem.has_classes:  # accuracy moves in jumps, so log loss stands in for it
            return -np.log(terms[..., 0, :].clip(1e-15)) @ self._weights
        if self._problem.metric in ("mae", "rae"):
            return (abs(terms) @ self._weights).mean(axis=-1)
        return np.sqrt(terms**2 @ self._weights).mean(axis=-1)
