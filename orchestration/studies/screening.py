"""What a study changes by itself for an untidy table: its split, its rows, its targets' scales."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from itertools import compress, zip_longest

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from mlpfit.models.data.names import listing, number_listing
from mlpfit.models.data.splits import Split, replicates_in, set_test_aside
from mlpfit.models.data.table import Table
from mlpfit.models.diagnosis import Survey
from mlpfit.models.fitted.model import Model
from mlpfit.models.metrics import truth_of
from mlpfit.orchestration.options import Settings

LARGE_SETTING = 1 / 30  # of the rows: held out whole, such settings would make a poor test


@dataclass(frozen=True)
class Screening:
    table: Table  # with `times` if its dated rows drift, and `replicates` if it has few settings
    split: Split  # without the suspects
    suspects: Split = field(default_factory=lambda: Split(np.zeros(0, int), np.zeros(0, int)))
    logs: tuple[bool, ...] = ()  # for each target: train on its logarithm
    floors: tuple[float | None, ...] = ()  # for each target: predict nothing below this
    drifts: bool = False
    test_file: str | None = None  # the test rows' lines are counted in this one
    saved_logs: tuple[bool, ...] = ()  # the `logs` of the model that the study starts from

    @property
    def suspect_lines(self) -> list[int]:
        """As the data file numbers them, with those that the reader dropped for a -999."""
        rows = self.suspects.train if self.test_file else np.concatenate(self.suspects)
        return sorted([*self._lines(rows), *self.table.sentinel_lines])

    def floor_notes(self) -> Iterator[str]:
        if names := listing(self.table.targets.columns[[low == 0 for low in self.floors]]):
            yield f"As {names} is never negative, nor is a prediction (--lower=-inf undoes this)."

    def choices(self) -> Iterator[str]:
        """The notes on what the user may not expect."""
        table, undo = self.table, "(--as-is undoes this)"
        places = {table.line_word: self.suspect_lines}
        if self.test_file:
            lines = sorted([*self._lines(self.suspects.held), *table.sentinel_test_lines])
            places[f"{self.test_file}, {table.line_word}"] = lines
        if named := " and in ".join(f"{at} {number_listing(n)}" for at, n in places.items() if n):
            kept = f" {undo}" if any(map(len, self.suspects)) else ""
            yield f"The target looks mistyped or missing in {named}: left out{kept}."
        if self.drifts and table.times is not None:
            yield (
                f"Rows close in {table.date_column!r} resemble each other more than the inputs "
                "explain, so a random split would flatter the model: it was validated and tested "
                f"on later rows than it was trained on {undo}."
            )
        now, before = (set(compress(table.targets, logs)) for logs in (self.logs, self.saved_logs))
        if names := listing(sorted(now - before)):
            yield f"The errors of {names} grow with it, so it was fitted on a log scale {undo}."
        if names := listing(sorted(before - now)):
            yield f"As {names} is not always above 0, it is no longer fitted on a log scale."

    def _lines(self, rows: np.ndarray) -> list[int]:
        return (rows if self.table.lines is None else self.table.lines[rows]).tolist()


def screen(table: Table, settings: Settings, start: Model | None = None) -> Screening:
    """Split the table, and judge its training rows. Test rows are judged by what those show.

    The model to `start` from keeps its targets' log scales and floors, where the rows allow.
    """
    splitting, seed, training = settings.splitting, settings.running.seed, settings.training
    rows_seen, saved = (start.rows_seen, start.numeric_targets) if start else ("", [])
    if splitting.as_is:
        found = Screening(table, set_test_aside(table, splitting, seed, rows_seen))
    else:
        found = _surveyed(table, settings, rows_seen)
    if table.is_classification:
        return found

    lowest, logs, floors = table.targets.iloc[found.split.train].min(), [], []
    # All the targets share one link, which limits on two scales could not.
    may_log = not training.log_target and (len(lowest) == 1 or not training.lower + training.upper)
    for low, wants_log, old in zip_longest(lowest, found.logs, saved):
        log = bool((may_log and wants_log) or (old and old.log and low > 0))
        may_floor = (old.log or old.floor is not None) if old else not splitting.as_is
        is_bounded = log or training.log_target or training.lower
        logs.append(log)
        floors.append(0.0 if may_floor and low >= 0 and not is_bounded else None)
    saved_logs = tuple(old.log for old in saved)
    return replace(found, logs=tuple(logs), floors=tuple(floors), saved_logs=saved_logs)


def _surveyed(table: Table, settings: Settings, rows_seen: str) -> Screening:
    """The split without its suspects, and the `logs` that the training rows call for."""
    splitting, seed = settings.splitting, settings.running.seed
    large = max(3, LARGE_SETTING * len(table.inputs))
    table = replace(table, replicates=replicates_in(table, large))
    split = set_test_aside(table, splitting, seed, rows_seen)
    with threadpool_limits(1):
        survey = Survey(*_arrays(table, split.train), seed=seed)
        dates = None if table.dates is None else table.dates[split.train]
        drifts = table.times is None and survey.drifts(dates)
        if drifts and _may_follow_dates(table, settings):
            table = replace(table, times=table.dates, replicates=None)
            surveyed, split = split.train, set_test_aside(table, splitting, seed, rows_seen)
            if not np.array_equal(surveyed, split.train):
                survey = Survey(*_arrays(table, split.train), seed=seed)
        if table.is_classification:
            return Screening(table, split, drifts=drifts)
        inputs, _, targets, weights = _arrays(table, split.held)
        verdicts = survey.suspects, survey.judge(inputs, targets, weights)

    suspects = Split(*(rows[wrong] for rows, wrong in zip(split, verdicts, strict=True)))
    split = Split(*(rows[~wrong] for rows, wrong in zip(split, verdicts, strict=True)))
    test_file = settings.roles.test_file
    return Screening(table, split, suspects, survey.log, drifts=drifts, test_file=test_file)


def numbers_of(inputs: pd.DataFrame) -> np.ndarray:
    """The cells as floats, with each level as its code."""
    columns = [c.cat.codes if c.dtype == "category" else c for _, c in inputs.items()]
    return np.column_stack(columns).astype(float)


def _arrays(
    table: Table, rows: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """These rows as a `Survey` takes them. The commonest classes stand for all."""
    targets = truth_of(table.targets)[rows]
    if table.is_classification:
        targets = targets[:, None] == np.argsort(-np.bincount(targets, minlength=2))[:-1][:2]
    weights = np.ones(len(rows)) if table.weights is None else table.weights[rows]
    categorical = (table.inputs.dtypes == "category").to_numpy()
    return numbers_of(table.inputs.iloc[rows]), categorical, targets.astype(float), weights


def _may_follow_dates(table: Table, settings: Settings) -> bool:
    """Whether there are dates enough to split by, and the user has asked for no other split."""
    splitting = settings.splitting
    is_free = table.groups is None and table.is_test is None
    is_free &= splitting.validation != "montecarlo" and splitting.test_split != "first"
    return is_free and table.dates is not None and len(np.unique(table.dates)) > 3 * splitting.folds
