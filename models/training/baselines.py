"""What a network has to beat, trained on the same rows."""

from collections.abc import Iterator
from itertools import combinations_with_replacement

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from mlpfit.models.fitted.codings import Category, Number, encode
from mlpfit.models.metrics import truth_of
from mlpfit.models.training.problem import Problem

MOST_TERMS = 300  # of the quadratic, which also needs two rows for each
DESCRIPTIONS = {
    "mean": "the training rows' mean",
    "class shares": "the training rows' share of each class",
    "linear": "least squares or, for classes, ridge logistic regression, on standardised inputs "
    "with strongly skewed ones straightened by asinh",
    "quadratic": "a second-order response surface in the same inputs",
    "last value": "the target of the latest training rows",
    "boosted trees": "scikit-learn's histogram gradient boosting with its default settings",
}


def baseline_predictions(
    problem: Problem, train: np.ndarray, new: pd.DataFrame, quick: bool = False
) -> dict[str, np.ndarray]:
    """Each baseline's predictions or class probabilities [row, output] for the new rows.

    They learn from the problem's rows `train`. The `quick` ones need no scikit-learn.
    """
    train = train[problem.weights_of(train) > 0]
    rows, weights = problem.inputs.iloc[train], problem.weights_of(train)
    columns = [
        Category.fit(column) if column.dtype == "category" else Number.fit(column, "auto")
        for _, column in rows.items()
    ]
    x, new_x, truth = encode(columns, rows), encode(columns, new), truth_of(problem.targets)[train]
    with threadpool_limits(1):  # on a busy machine, threads would wait on each other
        if problem.has_classes:
            return dict(_for_classes(problem, x, truth, weights, new_x, quick))
        numeric = np.repeat([isinstance(c, Number) for c in columns], [c.width for c in columns])
        pairs = list(combinations_with_replacement(np.flatnonzero(numeric), 2))
        designs = {"mean": (x[:, :0], new_x[:, :0]), "linear": (x, new_x)}
        if pairs and len(pairs) + len(numeric) <= min(MOST_TERMS, len(problem.inputs) / 2):
            designs["quadratic"] = _with_products(x, pairs), _with_products(new_x, pairs)
        found = {name: _least_squares(*xs, truth, weights) for name, xs in designs.items()}
        if not quick:
            found["boosted trees"] = np.transpose(
                [_trees(x, y, weights, new_x, problem.seed) for y in truth.T]
            )
        return found


def _with_products(x: np.ndarray, pairs: list) -> np.ndarray:
    return np.hstack([x, x[:, pairs].prod(axis=2)])


def _least_squares(
    x: np.ndarray, new_x: np.ndarray, y: np.ndarray, weights: np.ndarray
) -> np.ndarray:
    x_mean, y_mean = (weights @ values / weights.sum() for values in (x, y))
    root = np.sqrt(weights)[:, None]
    slopes = np.linalg.lstsq(root * (x - x_mean), root * (y - y_mean), rcond=1e-6)[0]
    return y_mean + (new_x - x_mean) @ slopes


def _trees(
    x: np.ndarray, y: np.ndarray, weights: np.ndarray, new_x: np.ndarray, seed: int
) -> np.ndarray:
    from sklearn.ensemble import HistGradientBoostingRegressor

    centre, scale = y.mean(), y.std() or 1  # their stopping rule assumes a spread near 1
    trees = HistGradientBoostingRegressor(random_state=seed)
    trees.fit(x, (y - centre) / scale, weights if np.ptp(weights) else None)
    return centre + scale * trees.predict(new_x)


def _for_classes(
    problem: Problem,
    x: np.ndarray,
    truth: np.ndarray,
    weights: np.ndarray,
    new_x: np.ndarray,
    quick: bool,
) -> Iterator[tuple[str, np.ndarray]]:
    indicators = np.eye(len(problem.coding.classes))
    shares = np.tile(weights @ indicators[truth] / weights.sum(), (len(new_x), 1))
    yield "class shares", shares
    if quick:
        return
    from sklearn.ensemble import HistGradientBoostingClassifier
    from sklearn.linear_model import LogisticRegression

    trees = HistGradientBoostingClassifier(early_stopping=False, random_state=problem.seed)
    for name, model in {
        "linear": LogisticRegression(max_iter=1000),
        "boosted trees": trees,
    }.items():
        if np.ptp(truth):  # these rows may lack a class, or even all but one
            model.fit(x, truth, weights if np.ptp(weights) else None)
            yield name, model.predict_proba(new_x) @ indicators[model.classes_]
        else:
            yield name, shares
