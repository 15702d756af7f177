"""Scores in the user's units. An undefined score is NaN."""

import numpy as np
import pandas as pd

from mlpfit.models.options import Metric

REGRESSION: tuple[Metric, ...] = ("rmse", "mae", "rae", "r", "r2")
CLASSIFICATION: tuple[Metric, ...] = ("log_loss", "accuracy")
HIGHER_IS_BETTER = ("r", "r2", "accuracy")
LABELS = {
    "rmse": "RMSE",
    "mae": "MAE",
    "rae": "%RAE",
    "r": "R",
    "r2": "R²",
    "log_loss": "log loss",
    "accuracy": "accuracy",
    "balanced_accuracy": "balanced accuracy",
    "roc_auc": "ROC AUC",
}

Scores = dict[str, list[float]]
"""Each metric's value for each target."""


def truth_of(targets: pd.DataFrame) -> np.ndarray:
    """Numeric targets as [row, target], or classes as their numbers [row]."""
    first = targets.iloc[:, 0]
    return first.cat.codes.to_numpy() if first.dtype == "category" else targets.to_numpy()


def score(truth: np.ndarray, predicted: np.ndarray, weights: np.ndarray | None = None) -> Scores:
    """Every metric. With `weights`, a row of weight 2 counts as two rows."""
    w = np.ones(len(truth)) if weights is None else weights
    if truth.ndim == 1:
        likelihoods = predicted[np.arange(len(truth)), truth].clip(1e-15)
        hits = predicted.argmax(axis=1) == truth
        return {
            "log_loss": [float(_ratio(-(w * np.log(likelihoods)).sum(), w.sum()))],
            "accuracy": [float(_ratio((w * hits).sum(), w.sum()))],
        }

    def total(values: np.ndarray) -> np.ndarray:
        return (w[:, None] * values).sum(axis=0)

    def centred(values: np.ndarray) -> np.ndarray:
        shifted = values - values[w.argmax()]  # so that a constant column gives exact zeros
        return shifted - _ratio(total(shifted), w.sum())

    errors, spread, swing = truth - predicted, centred(truth), centred(predicted)
    scores = {
        "rmse": np.sqrt(_ratio(total(errors**2), w.sum())),
        "mae": _ratio(total(abs(errors)), w.sum()),
        "rae": 100 * _ratio(total(abs(errors)), total(abs(spread))),
        "r": _ratio(total(spread * swing), np.sqrt(total(spread**2) * total(swing**2))),
        "r2": 1 - _ratio(total(errors**2), total(spread**2)),
    }
    return {metric: values.tolist() for metric, values in scores.items()}


def full_score(
    truth: np.ndarray, predicted: np.ndarray, weights: np.ndarray, threshold: float | None = None
) -> Scores:
    """Every metric, with those of classes that are reported but never searched on."""
    scores = score(truth, predicted, weights)
    if truth.ndim > 1:
        return scores
    counts = confusion(truth, predicted, threshold, weights)
    present = np.flatnonzero(counts.sum(axis=1))
    areas = [_area_under_roc(truth == at, predicted[:, at], weights) for at in present]
    return scores | {
        "accuracy": [float(_ratio(counts.trace(), counts.sum()))],
        "balanced_accuracy": [_mean(_ratio(counts.diagonal(), counts.sum(axis=1))[present])],
        "roc_auc": [_mean(np.array(areas))],
    }


def class_scores(
    truth: np.ndarray, chances: np.ndarray, weights: np.ndarray, threshold: float | None = None
) -> Scores:
    """The precision and the recall of each class."""
    counts = confusion(truth, chances, threshold, weights)
    precision, recall = (_ratio(counts.diagonal(), counts.sum(axis)).tolist() for axis in (0, 1))
    return {"precision": precision, "recall": recall}


def confusion(
    truth: np.ndarray,
    chances: np.ndarray,
    threshold: float | None = None,
    weights: np.ndarray | None = None,
) -> np.ndarray:
    """Rows by actual and predicted class: the likeliest, or the second one from `threshold`."""
    decided = chances.argmax(axis=1) if threshold is None else chances[:, 1] >= threshold
    classes = chances.shape[1]
    counts = np.bincount(classes * truth.astype(int) + decided, weights, classes**2)
    return counts.reshape(classes, classes)


def row_losses(truth: np.ndarray, predicted: np.ndarray, metric: Metric) -> np.ndarray:
    """Each row's part [row, target] in a metric, such that lower is better."""
    if metric == "log_loss":
        return -np.log(np.take_along_axis(predicted, truth[:, None], axis=1).clip(1e-15))
    if metric == "accuracy":
        return (predicted.argmax(axis=1) != truth)[:, None].astype(float)
    return abs(truth - predicted) if metric in ("mae", "rae") else (truth - predicted) ** 2


def loss_of(scores: Scores, metric: Metric, spreads: np.ndarray) -> float:
    """One number to minimise. Errors of several targets count relative to their spreads."""
    values = np.array(scores[metric])
    if metric in ("rmse", "mae") and len(values) > 1:
        values = values / spreads
    return float(1 - values.mean() if metric in HIGHER_IS_BETTER else values.mean())


def loss_label(metric: Metric, targets: int) -> str:
    if metric in HIGHER_IS_BETTER:
        return f"1 − {LABELS[metric]}"
    relative = metric in ("rmse", "mae") and targets > 1
    return f"{LABELS[metric]} / target's SD" if relative else LABELS[metric]


def _area_under_roc(is_positive: np.ndarray, chances: np.ndarray, weights: np.ndarray) -> float:
    """The chance that a positive row ranks above a negative one, a tie counting half."""
    levels = np.unique(chances, return_inverse=True)[1]
    positives, negatives = (
        np.bincount(levels, weights * side) for side in (is_positive, ~is_positive)
    )
    above = positives @ (negatives.cumsum() - negatives / 2)
    return float(_ratio(above, positives.sum() * negatives.sum()))


def _mean(values: np.ndarray) -> float:
    return float(_ratio(values.sum(), np.array(len(values))))


def _ratio(top: np.ndarray, bottom: np.ndarray) -> np.ndarray:
    return top / np.where(bottom > 0, bottom, np.nan)
