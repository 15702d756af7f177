"""A fit's `other_scores`: with the suspect rows, and for a new family, setting or period."""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from mlpfit.models.data.splits import Split, replicates_in, row_hashes
from mlpfit.models.diagnosis import find_families
from mlpfit.models.fitted.model import Model
from mlpfit.models.metrics import LABELS, Scores, score
from mlpfit.models.training.problem import Trial
from mlpfit.orchestration.execution.executor import LocalExecutor
from mlpfit.orchestration.studies.scoring import Scored, sample_of
from mlpfit.orchestration.studies.screening import numbers_of
from mlpfit.orchestration.studies.study import Study

FOLDS = 5
MUCH_WORSE = 1.3  # times the error of the study's own split


class Prospect(NamedTuple):
    scores: dict[str, Scores]  # by the use that they stand for
    note: str


def with_suspects(scored: Scored | None, model: Model) -> Iterator[Prospect]:
    """The model's scores, had the suspect rows counted. It was trained on none of them."""
    if not scored or not len(np.concatenate(suspects := scored.study.screening.suspects)):
        return
    more = suspects.held if scored.is_test else suspects.train
    sample = sample_of(scored.study, np.append(scored.rows, more))
    predicted = np.vstack([scored.predicted, model.values(scored.study.table.inputs.iloc[more])])
    scores = score(sample.truth, predicted, sample.weights)
    without = _listed(scored.scores()[scored.delivered]["rmse"])
    note = f"With those rows the RMSE is {_listed(scores['rmse'])}, and without them {without}."
    yield Prospect({"with suspects": scores}, note if len(more) else "None of them is a test row.")


def prospects(study: Study, best: Trial) -> Iterator[Prospect]:
    """Validate the best topology again, on each other split that the table calls for."""
    table, problem, train = study.table, study.problem, study.split.train
    if study.settings.splitting.as_is or table.times is not None or not problem.validates:
        return
    metric, rng = problem.metrics[0], np.random.default_rng(study.seed)
    searched = np.unique(np.concatenate([rows for fold in problem.folds for rows in fold]))

    def validated(fold_of_row: np.ndarray) -> Scores:
        held = fold_of_row[searched] == np.unique(fold_of_row[searched])[:, None]
        folds = [Split(searched[~rows], searched[rows]) for rows in held]
        return LocalExecutor(replace(problem, folds=folds)).run([best.job], list)[0].scores

    def random_folds(labels: np.ndarray) -> np.ndarray:
        return rng.permutation(labels.max() + 1)[labels] % FOLDS

    def error(scores: Scores) -> str:
        return _listed(scores.get(metric, [np.nan]))

    opening = f"Alone in validation, the best topology's {LABELS[metric]} is"
    if study.screening.drifts:
        times = train if table.dates is None else table.dates[train]
        blocks = validated(np.searchsorted(np.sort(times), times) * FOLDS // len(times))
        if blocks and max(np.divide(blocks[metric], best.scores[metric])) > MUCH_WORSE:
            yield Prospect(
                {"contiguous blocks": blocks},
                "Neighbouring rows resemble each other more than the inputs explain, so these "
                f"scores may not hold for later rows. {opening} {error(blocks)} on contiguous "
                f"blocks, against {error(best.scores)}. If they are in order of time, use --time.",
            )
    if table.groups is not None:
        return

    settings = pd.factorize(row_hashes(problem.inputs))[0]
    if table.replicates is not None or replicates_in(table, 2) is not None:
        if table.replicates is None:
            in_turn = np.argsort(np.lexsort((rng.random(len(train)), settings))) % FOLDS
            tested, untested = validated(in_turn), best.scores
        else:
            tested, untested = best.scores, validated(random_folds(settings))
        scores = {"tested setting": tested, "untested setting": untested}
        note = (
            f"The rows are replicates of {settings.max() + 1:,} settings, and the scores are for "
            f"{'untested' if table.replicates is None else 'tested'} ones. {opening} "
            f"{error(tested)} at a tested setting and {error(untested)} at an untested one."
        )
        if not problem.has_classes:
            scores["replicates"] = {"rmse": _scatter(problem.targets, settings)}
            note += f" The replicates' own scatter is {error(scores['replicates'])}."
        yield Prospect(scores, note)
    elif families := find_families(numbers_of(problem.inputs)):
        new = validated(random_folds(families.labels))
        yield Prospect(
            {"new family": new},
            f"The rows form {families.labels.max() + 1:,} families that differ only in "
            f"{problem.inputs.columns[families.input]!r}, and the scores are for a known "
            f"family. {opening} {error(new)} for a new family, against {error(best.scores)}. "
            "To fit for new families, name the other inputs with --group.",
        )


def _listed(values: list[float]) -> str:
    return " and ".join(f"{value:.4g}" for value in values)


def _scatter(targets: pd.DataFrame, settings: np.ndarray) -> list[float]:
    """The pooled standard deviation within settings: the pure error, which no model removes."""
    deviations = targets - targets.groupby(settings).transform("mean")
    return (((deviations**2).sum() / (len(settings) - settings.max() - 1)) ** 0.5).tolist()
