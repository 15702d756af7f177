"""Permutation importance: the rise in the error when each input in turn is shuffled."""

import numpy as np
import pandas as pd

from mlpfit.models.fitted.model import Model
from mlpfit.models.metrics import score, truth_of
from mlpfit.models.training.problem import Trial
from mlpfit.orchestration.records.result import Importance
from mlpfit.orchestration.studies.committee import fold_models
from mlpfit.orchestration.studies.study import Study

MOST_ROWS = 2000
SHUFFLED_ROWS = 10_000  # predictions for all inputs together, which bounds the time taken
MOST_CELLS = 4_000_000  # of those at once, which bounds the memory
FEWEST_ROWS, MOST_SHUFFLES = 100, 10


def importance_of(study: Study, model: Model, best: Trial) -> Importance | None:
    """On the test rows, or else on the best topology's validation rows, if there are any."""
    table, problem, rows = study.table, study.problem, study.split.held
    if len(rows):
        models, made_by = [model], np.zeros_like(rows)
        usual = model.values(table.inputs.iloc[rows])
    elif problem.validates:
        rows, usual = study.split.train[best.arrays["rows"]], best.arrays["predictions"]
        models = fold_models(problem, best)
        made_by = np.repeat(range(len(models)), [len(fold.held) for fold in problem.folds])
    else:
        return None
    count = table.inputs.shape[1]
    rows_each = max(SHUFFLED_ROWS // count, FEWEST_ROWS)
    drawn = np.random.default_rng(study.seed).permutation(len(rows))
    sample = np.sort(drawn[: min(rows_each, MOST_ROWS)])
    rows, usual, made_by = rows[sample], usual[sample], made_by[sample]
    shuffles = min(rows_each // len(rows), MOST_SHUFFLES)
    rng = np.random.default_rng(study.seed)
    donors = np.stack([rng.permutation(len(rows)) for _ in range(shuffles)])

    inputs, predicted = table.inputs.iloc[rows], np.empty((count, shuffles, *usual.shape))
    for at, maker in enumerate(models):
        own = np.flatnonzero(made_by == at)
        groups = 1 + count**2 * shuffles * len(own) // MOST_CELLS
        for group in np.array_split(np.arange(count), min(groups, count)):
            answers = maker.values(_shuffled(inputs, group, own, donors[:, own]))
            shape = len(group), shuffles, len(own), answers.shape[1]
            predicted[np.ix_(group, np.arange(shuffles), own)] = answers.reshape(shape)

    truth, metric = truth_of(table.targets)[rows], problem.metrics[0]
    weights = None if table.weights is None else table.weights[rows]
    errors = [[score(truth, answers, weights)[metric] for answers in each] for each in predicted]
    rises = np.array(errors) - score(truth, usual, weights)[metric]
    return Importance(metric=metric, rows=len(rows), rises=rises)


def _shuffled(
    inputs: pd.DataFrame, group: np.ndarray, rows: np.ndarray, donors: np.ndarray
) -> pd.DataFrame:
    """The rows [input of the group, shuffle, row], with that input taken from their donors."""
    return pd.DataFrame(
        {
            name: column.array[np.where(group[:, None, None] == at, donors, rows).ravel()]
            for at, (name, column) in enumerate(inputs.items())
        }
    )
