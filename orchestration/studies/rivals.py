"""The baselines' predictions for the rows that score a study's model."""

from collections.abc import Callable
from functools import partial

import numpy as np
import pandas as pd

from mlpfit.models.fitted.codings import Category, Number, encode
from mlpfit.models.metrics import truth_of
from mlpfit.models.training.baselines import Predictions, Task, quick_baselines, slow_baselines
from mlpfit.orchestration.execution.helper import in_background
from mlpfit.orchestration.studies.study import Study

Part = tuple[np.ndarray, pd.DataFrame]  # the problem's rows to learn from, and inputs to predict


def slow_rivals(study: Study) -> Callable[[], Predictions]:
    """A function that gives the slow baselines. A helper fits them in the meantime."""
    is_tested = len(study.split.held) > 0
    if study.quick_baselines or not (is_tested or study.is_scored_by_folds):
        return dict
    tasks = [_task(study, *part) for part in _parts(study, is_tested)]
    return in_background(partial(slow_baselines, tasks))


def all_rivals(study: Study, on_test_rows: bool, slow: Predictions) -> Predictions:
    """The quick baselines and the slow. Where the rows drift, the latest target is one more."""
    table, parts = study.table, _parts(study, on_test_rows)
    found = quick_baselines([_task(study, *part) for part in parts])
    if table.is_classification:
        # A class that they never saw gets half a row's share, or one row would ruin their loss.
        unseen = 0.5 / len(study.split.train)
        chances = {name: np.where(p == 0, unseen, p) for name, p in (found | slow).items()}
        return {name: p / p.sum(axis=1, keepdims=True) for name, p in chances.items()}
    if study.screening.drifts and table.times is not None:
        times, targets = table.times[study.split.train], study.problem.targets
        latest = [targets.iloc[rows[times[rows] == times[rows].max()]].mean() for rows, _ in parts]
        found["last value"] = np.repeat(latest, [len(new) for _, new in parts], axis=0)
    return found | slow


def _parts(study: Study, on_test_rows: bool) -> list[Part]:
    if on_test_rows:
        return [(np.arange(len(study.split.train)), study.table.inputs.iloc[study.split.held])]
    return [(fold.train, study.problem.inputs.iloc[fold.held]) for fold in study.problem.folds]


def _task(study: Study, train: np.ndarray, new: pd.DataFrame) -> Task:
    problem = study.problem
    rows = problem.inputs.iloc[train]
    columns = [
        Category.fit(column) if column.dtype == "category" else Number.fit(column, "auto")
        for _, column in rows.items()
    ]
    return Task(
        encode(columns, rows),
        truth_of(problem.targets)[train],
        problem.weights_of(train),
        encode(columns, new),
        np.repeat([isinstance(c, Number) for c in columns], [c.width for c in columns]),
        len(problem.coding.classes),
        problem.seed,
    )
