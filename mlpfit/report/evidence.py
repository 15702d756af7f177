"""The numbers behind the figures about a model: held-out predictions, importance, responses."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import accumulate, pairwise

import numpy as np
import pandas as pd

from mlpfit.models.fitted.codings import Category, Number, encode
from mlpfit.models.fitted.model import Model, Network
from mlpfit.models.metrics import score, truth_of
from mlpfit.orchestration.answer import Fit

MOST_ROWS = 2000
SHUFFLED_ROWS = 30_000  # predictions for all inputs together, which bounds the time taken
FEWEST_ROWS, MOST_SHUFFLES = 100, 10
CURVE_POINTS, MOST_LEVELS = 41, 8


@dataclass(frozen=True)
class HeldOut:
    """Predictions for rows that the networks which made them were not trained on."""

    fit: Fit
    is_test: bool
    rows: np.ndarray  # in the table
    predicted: np.ndarray
    models: list[Model]
    made_by: np.ndarray  # for each row, which of those

    @property
    def truth(self) -> np.ndarray:
        return truth_of(self.fit.study.table.targets)[self.rows]

    def sample(self, count: int = MOST_ROWS) -> np.ndarray:
        return np.sort(
            np.random.default_rng(self.fit.study.seed).permutation(len(self.rows))[:count]
        )

    def described(self, count: int) -> str:
        """So many of these rows, in words."""
        part = f"a random {count:,} of " if count < len(self.rows) else ""
        kind = "test rows" if self.is_test else "out-of-fold rows"
        return f"{part}the {len(self.rows):,} {kind}"


@dataclass(frozen=True)
class Importance:
    """The rise [input, shuffle, target] in the error when one input is shuffled among rows."""

    rises: np.ndarray
    rows: int

    def order(self, targets: int | slice = slice(None)) -> np.ndarray:
        """The inputs, first the one that matters most to any of these targets."""
        means = self.rises.mean(axis=1)[:, targets].reshape(len(self.rises), -1)
        shares = means / np.maximum(abs(means).max(axis=0), 1e-300)
        return np.lexsort((-shares.sum(axis=1), -shares.max(axis=1)))


@dataclass(frozen=True)
class Response:
    """The model's answer [value, output] as one input varies, and its networks' outer deciles."""

    input: Number | Category
    values: np.ndarray
    predicted: np.ndarray
    low: np.ndarray
    high: np.ndarray


def held_out(fit: Fit) -> HeldOut | None:
    """The test rows, or else the best topology's validation rows, if there are any."""
    problem, split, best = fit.study.problem, fit.study.split, fit.best
    if len(split.held):
        predicted = fit.test_predictions[fit.delivered]
        return HeldOut(fit, True, split.held, predicted, [fit.model], np.zeros_like(split.held))
    if not problem.validates:
        return None
    sizes, models = problem.shape(best.candidate).sizes, []
    for fold, weights in zip(problem.folds, best.arrays["weights"], strict=True):
        network = Network(sizes=sizes, weights=weights.tolist())
        models.append(Model(**dict(problem.coding_of(fold.train)), networks=[network]))
    made_by = np.repeat(range(len(models)), [len(fold.held) for fold in problem.folds])
    rows = split.train[best.arrays["rows"]]
    return HeldOut(fit, False, rows, best.arrays["predictions"], models, made_by)


def importance(held: HeldOut) -> Importance:
    study, columns = held.fit.study, held.fit.model.inputs
    rows_each = max(SHUFFLED_ROWS // len(columns), FEWEST_ROWS)
    sample = held.sample(min(rows_each, MOST_ROWS))
    shuffles = min(rows_each // len(sample), MOST_SHUFFLES)
    rng = np.random.default_rng(study.seed)
    donors = np.stack([rng.permutation(len(sample)) for _ in range(shuffles)])

    inputs = study.table.inputs.iloc[held.rows[sample]]
    predicted = np.empty((len(columns), shuffles, *held.predicted[sample].shape))
    for at, model in enumerate(held.models):
        own = np.flatnonzero(held.made_by[sample] == at)
        for column, answers in enumerate(_shuffled(model, inputs, own, donors[:, own])):
            predicted[column][:, own] = answers

    truth, metric = held.truth[sample], study.problem.metrics[0]
    errors = [[score(truth, answers)[metric] for answers in column] for column in predicted]
    return Importance(np.array(errors) - score(truth, held.predicted[sample])[metric], len(sample))


def responses(fit: Fit, columns: Sequence[Number | Category]) -> list[Response]:
    """Each of these inputs is varied alone, with the others at their median or commonest level."""
    model, found = fit.model, []
    typical = encode(model.inputs, pd.DataFrame({c.name: [c.fill] for c in model.inputs}))
    for column in columns:
        values = _sweep(column, fit.study.problem.inputs[column.name])
        inputs = typical.repeat(len(values), axis=0)
        inputs[:, _blocks(model)[model.inputs.index(column)]] = column.encode(pd.Series(values))
        low, high = np.quantile(model.answers(inputs), [0.1, 0.9], axis=0)
        found.append(Response(column, values, model.average(inputs), low.T, high.T))
    return found


def _shuffled(
    model: Model, inputs: pd.DataFrame, rows: np.ndarray, donors: np.ndarray
) -> Iterator[np.ndarray]:
    """For each input, the answers [shuffle, row, output] when rows take it from their donors."""
    encoded = encode(model.inputs, inputs)
    repeated = np.tile(encoded[rows], (len(donors), 1))
    for block in _blocks(model):
        mixed = repeated.copy()
        mixed[:, block] = encoded[donors.ravel(), block]
        yield model.average(mixed).reshape(*donors.shape, model.widths[1])


def _blocks(model: Model) -> list[slice]:
    """Each input's columns among the encoded ones."""
    widths = (column.width for column in model.inputs)
    return [slice(*ends) for ends in pairwise(accumulate(widths, initial=0))]


def _sweep(column: Number | Category, known: pd.Series) -> np.ndarray:
    if isinstance(column, Category):
        counts = known.value_counts().reindex(column.levels)
        common = counts.nlargest(MOST_LEVELS).index
        return np.array([level for level in column.levels if level in common], object)
    distinct = np.unique(known.dropna())
    few = 0 < len(distinct) <= MOST_LEVELS
    return distinct if few else np.linspace(column.low, column.high, CURVE_POINTS)
