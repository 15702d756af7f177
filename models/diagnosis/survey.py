"""What the training rows show before any network is trained."""

import numpy as np

from mlpfit.models.diagnosis.drift import is_sorted, is_sorted_design, time_matters
from mlpfit.models.diagnosis.probe import Features, Rows
from mlpfit.models.diagnosis.typos import Judge

SAMPLE_ROWS, FEWEST_ROWS = 2000, 20
STREAM = 3  # of random numbers: not the plain seed's, which may have drawn the user's table
NARROW, WIDE = 3, 2000  # ratios of a target's large values to its small ones
LOG_GAIN = 0.7  # the log likelihood a row that a logarithm must gain, unless the target is wide


class Survey:
    """The targets' scales, the rows that look mistyped, and drift, from the training rows.

    `inputs` is [row, input], with NaN for an empty cell and codes in the `categorical` columns.
    `targets` is [row, target]. For classes give 0/1 columns, and only ask `drifts`. `log` says
    for each target whether to train on its logarithm, once the `suspects` are left out.
    """

    def __init__(
        self,
        inputs: np.ndarray,
        categorical: np.ndarray,
        targets: np.ndarray,
        weights: np.ndarray | None = None,
        seed: int = 0,
    ) -> None:
        self._inputs, self._targets = inputs, targets
        self._features = Features(inputs, np.asarray(categorical, bool))
        self._usual_weight = 1 if weights is None else np.median(weights[weights > 0])
        # Copies of a row would vouch for each other, so the first stands for all.
        cells = np.ascontiguousarray(np.hstack([inputs, targets]))
        keys = cells.view(f"V{cells[0].nbytes}").ravel()
        _, firsts, copies = np.unique(keys, return_index=True, return_inverse=True)
        rng = np.random.default_rng([seed, STREAM])
        sample = self._sample = rng.permutation(np.sort(firsts))[:SAMPLE_ROWS]
        weights = np.ones(len(inputs)) if weights is None else weights
        sampled = self._rows(inputs[sample], targets[sample], weights[sample])
        chosen = [_best_judge(rows) for rows in sampled] if len(sample) >= FEWEST_ROWS else []
        self._judges = [judge for judge, _ in chosen]

        suspects, rest = np.zeros(len(inputs), bool), np.setdiff1d(firsts, sample)
        suspects[sample] = np.any([judge.suspects for judge in self._judges], axis=0)
        suspects[rest] = self.judge(inputs[rest], targets[rest], weights[rest])
        self.suspects = suspects[firsts[copies]]
        wanted = np.array([log for _, log in chosen] or False)
        self.log = tuple((wanted & (targets[~self.suspects] > 0).all(axis=0)).tolist())

    def judge(
        self, inputs: np.ndarray, targets: np.ndarray, weights: np.ndarray | None = None
    ) -> np.ndarray:
        """Which of these other rows look mistyped. They change nothing that was learnt."""
        weights = np.full(len(inputs), self._usual_weight) if weights is None else weights
        verdicts = np.zeros(len(inputs), bool)
        for start in range(0, len(inputs), SAMPLE_ROWS):
            at = slice(start, start + SAMPLE_ROWS)
            batches = self._rows(inputs[at], targets[at], weights[at])
            for judge, rows in zip(self._judges, batches, strict=False):
                verdicts[at] |= judge(rows)
        return verdicts

    def drifts(self, dates: np.ndarray | None = None) -> bool:
        """Whether rows that are close in time resemble each other more than the inputs explain.

        `dates` are numbers that rise with time. Without them, the rows' order stands for time.
        """
        times = np.arange(len(self._inputs)) if dates is None else dates
        if not self._judges or is_sorted_design(self._inputs[np.argsort(times, kind="stable")]):
            return False
        if dates is None and any(map(is_sorted, self._targets.T)):
            return False
        return any(time_matters(judge.probe, times[self._sample]) for judge in self._judges)

    def _rows(self, inputs: np.ndarray, targets: np.ndarray, weights: np.ndarray) -> list[Rows]:
        features, weights = self._features(inputs), (weights / self._usual_weight).clip(1e-6, 1)
        return [Rows(features, values, weights) for values in targets.T]


def _best_judge(rows: Rows) -> tuple[Judge, bool]:
    """The judge on the likelier scale, and whether the networks too should take the logarithm."""
    plain = Judge(rows, log=False)
    is_narrow = plain.high <= NARROW * max(plain.low, plain.floor)
    if is_narrow or (rows.values[~plain.suspects] < 0).any():
        return plain, False
    log = Judge(rows, log=True)
    # The worst errors are left out, so that no mistake decides the scale.
    errors = abs(np.array([plain.probe.residuals, log.probe.residuals]))
    kept = (errors <= np.quantile(errors, 0.97, axis=1, keepdims=True)).all(axis=0)
    plain_error, log_error = np.log(np.mean(errors[:, kept] ** 2, axis=1) + 1e-300) / 2
    gain = plain_error - log_error - log.warp(rows.values)[kept].mean()  # the last is the Jacobian
    if gain < -0.1:  # in a close case, the logarithm judges: it is more lenient with large values
        return plain, False
    return log, gain > LOG_GAIN or log.high > WIDE * log.low
