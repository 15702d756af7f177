"""From a job's trained networks to its trial."""

from dataclasses import dataclass, replace
from itertools import groupby

import numpy as np

from mlpfit.models.training.problem import Job, Problem, Trial
from mlpfit.space import FAILED, Outcome

HOLDOUT_PARTS = 5  # a lone validation set is cut into parts, to show a spread


@dataclass(frozen=True)
class TrainedNetwork:
    """One trained network."""

    fold: int
    weights: np.ndarray
    decay: np.ndarray
    curve: np.ndarray
    predictions: np.ndarray  # [row, output] for its fold's validation rows
    signal: float | None


def failed(job: Job, why: str) -> Trial:
    return Trial(job.candidate, job.refit, FAILED, error=why, recipe=job.recipe)


def trial_of(problem: Problem, job: Job, networks: list[TrainedNetwork]) -> Trial:
    """Keep the best restart of each fold and, unless the job is a refit, validate them."""
    of_fold = groupby(networks, lambda network: network.fold)
    kept = networks if job.refit else [min(group, key=_training_error) for _, group in of_fold]
    if not np.isfinite([_training_error(network) for network in kept]).all():
        return failed(job, "training diverged")

    steps = max(len(network.curve) for network in kept)
    curve = np.mean([np.pad(n.curve, (0, steps - len(n.curve)), "edge") for n in kept], axis=0)
    signals = [network.signal for network in kept if network.signal is not None]
    measures = {"signal": float(np.mean(signals))} if signals else {}
    outcome = Outcome(float(curve[-1]), len(kept[0].weights), measures)
    arrays = {
        "weights": np.stack([network.weights for network in kept]),
        "decays": np.stack([network.decay for network in kept]),
    }
    trial = Trial(
        job.candidate, job.refit, outcome, curve=curve.tolist(), arrays=arrays, recipe=job.recipe
    )
    if job.refit:
        return trial
    return _validated(problem, trial, [network.predictions for network in kept])


def _validated(problem: Problem, trial: Trial, of_fold: list[np.ndarray]) -> Trial:
    rows, predictions = np.concatenate([s.held for s in problem.folds]), np.concatenate(of_fold)
    scores = problem.score(rows, predictions)
    loss = problem.loss(scores)
    if not np.isfinite(loss):
        return failed(trial.job, f"its {problem.loss_label} is undefined")

    parts = np.split(
        np.arange(len(rows)), np.cumsum([len(fold) for fold in of_fold[:-1]], dtype=int)
    )
    if len(parts) == 1:
        parts = np.array_split(parts[0], min(HOLDOUT_PARTS, len(rows)))
    of_part = [problem.score(rows[part], predictions[part]) for part in parts]
    return replace(
        trial,
        outcome=replace(trial.outcome, loss=loss),
        scores=scores,
        spreads={metric: _spread([s[metric] for s in of_part]).tolist() for metric in scores},
        standard_error=float(_spread([problem.loss(s) for s in of_part]) / len(parts) ** 0.5),
        arrays=trial.arrays | {"rows": rows, "predictions": predictions},
    )


def _spread(values: list) -> np.ndarray:
    """Over the parts where the score is defined; 0 if there are not two."""
    return np.ma.filled(np.ma.masked_invalid(values).std(axis=0, ddof=1), 0)


def _training_error(network: TrainedNetwork) -> float:
    return float(np.nan_to_num(network.curve[-1], nan=np.inf, posinf=np.inf))
