"""Does a model still hold on newly measured rows?"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from scipy import stats

from mlpfit.models.data.frames import as_columns
from mlpfit.models.data.names import listing, select_columns
from mlpfit.models.fitted.codings import UNUSUAL, Number, encode
from mlpfit.models.fitted.intervals import NORMAL_90
from mlpfit.models.metrics import LABELS, Scores, full_score, row_losses, score
from mlpfit.models.options import COVERAGE
from mlpfit.options import require

if TYPE_CHECKING:
    from mlpfit.models.fitted.model import Model, Promise

FALSE_ALARMS = 0.05  # shared among all the tests of one check
MOST_EVIDENCE = 50  # the most training rows that count towards the certainty of an interval
TOLERATED_BIAS = 0.2  # in standard deviations of the error
MOVED = 0.5  # in an input's standard deviations
FEW_ROWS = 10

Test = tuple[float, str]  # a p-value, and what it means if it is small
Findings = tuple[Scores, list[float], list[float], list[Test]]  # with coverage and bias


@dataclass(frozen=True)
class Check:
    """The verdict and its evidence. Lists have an entry for each target."""

    holds: bool
    rows: int  # that were scored
    set_aside: int  # rows that the model was trained on
    scores: Scores
    promised: dict[str, list[float | None]]
    coverage: list[float]  # the share of the rows within their 90% interval
    bias: list[float]  # the mean of predicted minus measured
    moved: list[str]  # inputs
    notes: list[str]


def check(model: "Model", rows: pd.DataFrame) -> Check:
    """Judge a model on these rows. Those without a target, or that trained it, are left out."""
    inputs, targets = _typed(model, rows)
    promise, has_interval = model.promise, COVERAGE in model.margins
    require(promise or has_interval, "This model records no score or interval to check it against")
    is_measured = targets.notna().all(axis=1).to_numpy()
    is_old, by_chance = model.was_trained_on(inputs, targets)
    # Where new rows often repeat old ones, setting those aside would leave only the odd ones.
    is_old &= is_measured & (stats.binom.sf(is_old.sum() - 1, len(is_old), by_chance) < 0.01)
    is_new = is_measured & ~is_old
    require(is_measured.any(), f"No row has a value for {' and '.join(targets)}")
    require(is_new.any(), "The model was trained on all of these rows: give newly measured ones")

    inputs, targets = inputs[is_new], targets[is_new]
    scores, coverage, bias, tests = (_classes if model.classes else _numbers)(
        model, inputs, targets
    )
    faults = [fault for chance, fault in tests if chance < FALSE_ALARMS / len(tests)]
    moved = dict(_moved(model, inputs))
    notes = [*faults, *moved.values()]
    if model.classes and (unknown := sorted(set(targets.iloc[:, 0]) - set(model.classes))):
        notes.append(f"The model does not know the class {listing(unknown)}.")
    if is_old.any():
        notes.append(f"Rows set aside, as the model was trained on them: {is_old.sum():,}.")
    if not is_measured.all():
        notes.append(f"Rows left out, as they lack a target: {(~is_measured).sum():,}.")
    if len(inputs) < FEW_ROWS:
        notes.append("So few rows can show only a large change.")
    promised, counts = promise.scores if promise else {}, (len(inputs), int(is_old.sum()))
    return Check(not faults, *counts, scores, promised, coverage, bias, list(moved), notes)


def _typed(model: "Model", rows: pd.DataFrame) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The model's inputs and its targets among these columns, typed as they were in training."""
    kinds = {target.name: bool(model.classes) for target in model.targets}
    shared = listing(kinds.keys() & model.kinds)
    require(not shared, f"{shared} names both an input and the target: fit the model again")
    found = select_columns(rows.rename(columns=str), model.kinds | kinds, "The table")
    typed = as_columns(found, model.kinds | kinds, model.na).replace([-np.inf, np.inf], np.nan)
    targets = typed[list(kinds)]
    if model.classes:  # an estimator's classes are spelt True or 1.0, where cells read true or 1
        as_read = as_columns(pd.DataFrame({"class": model.classes}), {"class": True})["class"]
        spelt = dict(zip(as_read, model.classes, strict=True))
        targets = targets.apply(lambda c: c.cat.rename_categories(spelt))
    return typed[list(model.kinds)], targets


def _numbers(model: "Model", inputs: pd.DataFrame, targets: pd.DataFrame) -> Findings:
    truth, values = targets.to_numpy(), model.values(inputs)
    errors, coverage, tests = values - truth, [], []
    lower, upper = model.interval(inputs) if COVERAGE in model.margins else (None, None)
    trained = min(model.trained_rows, MOST_EVIDENCE)
    for at, target in enumerate(model.numeric_targets):
        name = target.name
        if lower is not None and upper is not None:
            is_inside = (lower[:, at] <= truth[:, at]) & (truth[:, at] <= upper[:, at])
            coverage.append(float(is_inside.mean()))
            ends = np.array([values, truth, upper, lower])[..., at]
            ends = np.log(ends.clip(1e-300)) if target.log else ends
            relative = (ends[0] - ends[1]) / np.fmax(ends[2] - ends[3], 1e-100)
            tests += [_uncovered(name, is_inside, trained), _biased(name, relative, trained)]
        if model.promise:
            tests.append(_worse(name, model.promise, "rmse", at, errors[:, at] ** 2))
    return score(truth, values), coverage, errors.mean(axis=0).tolist(), tests


def _classes(model: "Model", inputs: pd.DataFrame, targets: pd.DataFrame) -> Findings:
    assert model.promise
    [(name, labels)], values = targets.items(), model.values(inputs)
    # A class that the model does not know takes a further place, with a probability of 0.
    truth = pd.Index(model.classes).get_indexer(labels) % (len(model.classes) + 1)
    chances = np.c_[values, np.zeros(len(truth))]
    losses = {"log_loss": row_losses(truth, chances, "log_loss")[:, 0]}
    losses["accuracy"] = model.decide(values.T)[0] != truth
    tests = [_worse(name, model.promise, metric, 0, each) for metric, each in losses.items()]
    return full_score(truth, chances, np.ones(len(truth)), model.threshold), [], [], tests


def _uncovered(name: str, is_inside: np.ndarray, trained: int) -> Test:
    """A beta-binomial test of the coverage, as a conformal interval's has a beta distribution."""
    hits, count, share = is_inside.sum(), len(is_inside), COVERAGE / 100
    chance = stats.betabinom.cdf(hits, count, share * trained, (1 - share) * trained)
    return chance, f"Only {hits:,} of {count:,} values of {name} lie in their {COVERAGE}% interval."


def _biased(name: str, errors: np.ndarray, trained: int) -> Test:
    """A t-test of errors relative to their intervals, with room for a slight bias."""
    # A few skewed errors seem too steady, so they count as no steadier than their intervals say.
    count, deviation = len(errors), max(errors.std(), 0.5 / NORMAL_90)
    size = abs(errors.mean()) / deviation - TOLERATED_BIAS
    chance = 2 * stats.t.sf(size / np.sqrt(1 / count + 1 / trained), count - 1)
    return chance, f"The predictions of {name} are too {'high' if errors.mean() > 0 else 'low'}."


def _worse(name: str, promise: "Promise", metric: str, target: int, losses: np.ndarray) -> Test:
    """Whether the mean loss is beyond the bad end of the promised score's interval."""
    promised, count = promise.scores[metric][target], len(losses)
    known = np.array([promised, *promise.intervals[metric][target]], float)
    if metric == "accuracy":
        allowed = max(1 - np.nanmin(known), 1 / promise.rows)
        chance = stats.binom.sf(losses.sum() - 1, count, allowed)
    else:
        excess = losses - np.nanmax(known) ** (2 if metric == "rmse" else 1)
        chance = stats.t.sf(
            excess.mean() / (excess.std() or 1e-100) * (count - 1) ** 0.5, count - 1
        )
    return chance, f"The {LABELS[metric]} of {name} is worse than the promised {known[0]:.4g}."


def _moved(model: "Model", inputs: pd.DataFrame) -> Iterator[tuple[str, str]]:
    """The inputs whose values have shifted, or often lie outside the training range."""
    count, trained, shifts = len(inputs), model.trained_rows, np.zeros(model.widths[0])
    if extent := model.extent:
        encoded = encode(model.inputs, inputs)
        deviations = np.maximum(extent.deviations, encoded.std(axis=0)).clip(1e-12)
        shifts = (encoded.mean(axis=0) - extent.means) / deviations
    by_chance = stats.norm.isf(FALSE_ALARMS / 2 / len(shifts)) * np.sqrt(1 / count + 1 / trained)
    blocks = np.split(shifts, np.cumsum([column.width for column in model.inputs]))
    for column, own in zip(model.inputs, blocks, strict=False):
        name, is_number = column.name, isinstance(column, Number)
        outside = (column.state(column.read(inputs[name])) == UNUSUAL).sum()
        # A new number passes the ends of n others with a chance of 2 / (n + 1).
        if stats.betabinom.sf(outside - 1, count, 2, trained) < FALSE_ALARMS / len(shifts):
            how = "lie outside its training range" if is_number else "have a new category"
            yield name, f"The input {name} has moved: {outside:,} of {count:,} rows {how}."
        elif abs(own).max(initial=0) > max(MOVED, by_chance):
            how = f"its values are {'higher' if own[0] > 0 else 'lower'}"
            how = how if is_number else "its categories are mixed otherwise"
            yield name, f"The input {name} has moved: {how} than in training."
