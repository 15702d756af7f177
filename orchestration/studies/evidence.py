"""The numbers behind the figures about a model: held-out predictions and importance."""

from dataclasses import dataclass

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


@dataclass(frozen=True)
class Unseen:
    """Predictions for rows that the networks which made them were not trained on."""

    study: Study
    rows: np.ndarray  # in the table
    predicted: np.ndarray
    models: list[Model]
    made_by: np.ndarray  # for each row, which of those

    @property
    def truth(self) -> np.ndarray:
        return truth_of(self.study.table.targets)[self.rows]

    def sample(self, count: int) -> np.ndarray:
        return np.sort(np.random.default_rng(self.study.seed).permutation(len(self.rows))[:count])


def unseen(study: Study, model: Model, best: Trial) -> Unseen | None:
    """The test rows, or else the best topology's validation rows, if there are any."""
    problem, split = study.problem, study.split
    if len(split.held):
        predicted = model.values(study.table.inputs.iloc[split.held])
        return Unseen(study, split.held, predicted, [model], np.zeros_like(split.held))
    if not problem.validates:
        return None
    made_by = np.repeat(range(len(problem.folds)), [len(fold.held) for fold in problem.folds])
    rows, models = split.train[best.arrays["rows"]], fold_models(problem, best)
    return Unseen(study, rows, best.arrays["predictions"], models, made_by)


def importance(held: Unseen) -> Importance:
    """Permutation importance: the rise in the error when each input in turn is shuffled."""
    study, columns = held.study, list(held.study.table.inputs)
    rows_each = max(SHUFFLED_ROWS // len(columns), FEWEST_ROWS)
    sample = held.sample(min(rows_each, MOST_ROWS))
    shuffles = min(rows_each // len(sample), MOST_SHUFFLES)
    rng = np.random.default_rng(study.seed)
    donors = np.stack([rng.permutation(len(sample)) for _ in range(shuffles)])

    inputs = study.table.inputs.iloc[held.rows[sample]]
    predicted = np.empty((len(columns), shuffles, *held.predicted[sample].shape))
    for at, model in enumerate(held.models):
        own = np.flatnonzero(held.made_by[sample] == at)
        groups = 1 + len(columns) ** 2 * shuffles * len(own) // MOST_CELLS
        for group in np.array_split(np.arange(len(columns)), min(groups, len(columns))):
            answers = model.values(_shuffled(inputs, group, own, donors[:, own]))
            shape = len(group), shuffles, len(own), answers.shape[1]
            predicted[np.ix_(group, np.arange(shuffles), own)] = answers.reshape(shape)

    truth, metric = held.truth[sample], study.problem.metrics[0]
    errors = [[score(truth, answers)[metric] for answers in column] for column in predicted]
    rises = np.array(errors) - score(truth, held.predicted[sample])[metric]
    return Importance(metric=metric, rows=len(sample), rises=rises)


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
