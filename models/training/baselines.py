"""What a network has to beat, trained on the same rows."""

from collections.abc import Callable, Iterator, Sequence
from itertools import combinations_with_replacement
from typing import NamedTuple

import numpy as np
from threadpoolctl import threadpool_limits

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

Predictions = dict[str, np.ndarray]
"""Each baseline's values or class probabilities [row, output]."""


class Task(NamedTuple):
    """Coded rows to learn from, and others to predict."""

    x: np.ndarray
    truth: np.ndarray  # [row, target], or the classes' numbers
    weights: np.ndarray
    new_x: np.ndarray
    is_numeric: np.ndarray  # for each column of x
    classes: int
    seed: int


def quick_baselines(tasks: Sequence[Task]) -> Predictions:
    """Those that cost next to nothing, for the new rows of all the tasks in turn."""
    return _joined(_least_squares_models, tasks)


def slow_baselines(tasks: Sequence[Task]) -> Predictions:
    """The same for those that need scikit-learn."""
    import sklearn.ensemble  # noqa: F401  # its threads can only be limited once it is loaded

    with threadpool_limits(1):  # on a busy machine, they would wait on each other
        return _joined(_classifiers if tasks[0].classes else _trees, tasks)


def _joined(baselines: Callable[[Task], Iterator], tasks: Sequence[Task]) -> Predictions:
    each = [dict(baselines(task)) for task in tasks]
    common = [name for name in each[0] if all(name in found for found in each)]
    return {name: np.concatenate([found[name] for found in each]) for name in common}


def _least_squares_models(task: Task) -> Iterator[tuple[str, np.ndarray]]:
    y = np.eye(task.classes)[task.truth] if task.classes else task.truth

    def fitted(design: Callable[[np.ndarray], np.ndarray]) -> np.ndarray:
        x, root = design(task.x), np.sqrt(task.weights)[:, None]
        x_mean, y_mean = (task.weights @ values / task.weights.sum() for values in (x, y))
        slopes = np.linalg.lstsq(root * (x - x_mean), root * (y - y_mean), rcond=1e-6)[0]
        return y_mean + (design(task.new_x) - x_mean) @ slopes

    yield "class shares" if task.classes else "mean", fitted(lambda x: x[:, :0])
    if not task.classes:
        yield "linear", fitted(lambda x: x)
        pairs = list(combinations_with_replacement(np.flatnonzero(task.is_numeric), 2))
        if pairs and len(pairs) + len(task.is_numeric) <= min(MOST_TERMS, len(y) / 2):
            yield "quadratic", fitted(lambda x: np.hstack([x, x[:, pairs].prod(axis=2)]))


def _trees(task: Task) -> Iterator[tuple[str, np.ndarray]]:
    from sklearn.ensemble import HistGradientBoostingRegressor

    columns = []
    for y in task.truth.T:
        centre, scale = y.mean(), y.std() or 1  # their stopping rule assumes a spread near 1
        trees = HistGradientBoostingRegressor(random_state=task.seed)
        trees.fit(task.x, (y - centre) / scale, task.weights if np.ptp(task.weights) else None)
        columns.append(centre + scale * trees.predict(task.new_x))
    yield "boosted trees", np.transpose(columns)


def _classifiers(task: Task) -> Iterator[tuple[str, np.ndarray]]:
    from sklearn.ensemble import HistGradientBoostingClassifier
    from sklearn.linear_model import LogisticRegression

    trees = HistGradientBoostingClassifier(early_stopping=False, random_state=task.seed)
    models = {"linear": LogisticRegression(max_iter=1000), "boosted trees": trees}
    for name, model in models.items() if np.ptp(task.truth) else ():
        model.fit(task.x, task.truth, task.weights if np.ptp(task.weights) else None)
        # These rows may lack a class, and then so does the model.
        yield name, model.predict_proba(task.new_x) @ np.eye(task.classes)[model.classes_]
