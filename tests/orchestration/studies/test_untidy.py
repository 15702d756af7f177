"""Everyday untidy tables, under default settings, scored on fresh rows."""

import json

import numpy as np
import pandas as pd
import pytest
from helpers import fit_of, study_of, table_of

from mlpfit import TopologySearchClassifier, TopologySearchRegressor
from mlpfit.models.data.reader import read_table
from mlpfit.orchestration.options import Settings

QUICK = {"l1": "6", "l2": "0"}
LAWS = {  # each with its noise
    "yield": (lambda a, b, c: 30 + 25 * a * np.exp(-2 * b) + 6 * np.cos(4 * c), 1.0),
    "voltage": (lambda a, b, c: np.tanh(4 * a - 2) + (b - 0.5) * (3 * c - 1), 0.05),
    "drag": (lambda a, b, c: 2 + 40 * a**2 * np.sqrt(0.2 + b) / (1 + c), 0.4),
}
WIDE_LAWS = {
    "fatigue": lambda a, b, c: 1e3 * (0.2 + a) ** -6 * (1 + 4 * b) / (1 + c),
    "viscosity": lambda a, b, c: np.exp(30 / (1.5 + 2 * a) + b * c - 12),
}


def inputs_of(rng, rows):
    return pd.DataFrame(rng.random((rows, 3)), columns=["a", "b", "c"])


def sample(name, rows=300, seed=0):
    rng, (law, noise) = np.random.default_rng(seed), LAWS[name]
    inputs = inputs_of(rng, rows)
    return inputs.assign(y=law(*inputs.to_numpy().T) + rng.normal(0, noise, rows))


def rmse(model, frame):
    return np.sqrt(np.mean((model.values(model.match(frame))[:, 0] - frame.y) ** 2))


def said(fit, words):
    return any(words in note for note in fit.notes)


def walks(seed, rows=300):
    steps = np.random.default_rng(seed).normal(size=(rows, 4))
    return pd.DataFrame(steps.cumsum(axis=0), columns=["a", "b", "c", "y"])


@pytest.mark.parametrize("name", LAWS)
def test_mistyped_targets_cost_little_and_are_named(name):
    clean, fresh = sample(name), sample(name, 1000, seed=1)
    typed, rows = clean.copy(), clean.index[abs(clean.y) > 0.5][:6].tolist()
    typed.loc[rows, "y"] = [*clean.y[rows[:5]] * [10, 10, 100, 100, 10], -999]
    fit = fit_of(typed, **QUICK)
    assert fit.summary()["suspect_rows"] == rows
    assert rmse(fit.model, fresh) < 1.2 * rmse(fit_of(clean, **QUICK).model, fresh)
    without = fit.test_scores[fit.record.delivered]["rmse"][0]
    assert fit.record.other_scores["with suspects"]["rmse"][0] > 10 * without
    assert len(study_of(typed, as_is=True).problem.inputs) == 300


def test_a_mistyped_test_row_is_named_and_changes_nothing_else():
    clean, is_test = sample("yield"), np.arange(300) >= 250
    typed = clean.assign(y=clean.y.mask(clean.index == 260, 10 * clean.y))
    fits = [fit_of(table_of(frame, is_test=is_test), **QUICK) for frame in (clean, typed)]
    assert [fit.record.suspect_rows for fit in fits] == [[], [260]]
    assert fits[0].model.networks == fits[1].model.networks
    with_it = fits[1].record.other_scores["with suspects"]["rmse"]
    assert with_it == pytest.approx([rmse(fits[1].model, typed[is_test])])


def test_suspects_are_named_by_their_line_in_the_file(tmp_path):
    typed, path = sample("drag"), tmp_path / "drag.csv"
    typed.loc[[10, 20], "y"] = -999, 100 * typed.y[20]
    path.write_text("Wind tunnel, second series\n\n" + typed.to_csv(index=False))
    fit = fit_of(read_table(str(path)), **QUICK)
    assert fit.record.suspect_rows == [14, 24]
    assert said(fit, "line 14, 24")
    assert fit.model.na == ["-999"]


@pytest.mark.parametrize("name", WIDE_LAWS)
def test_a_wide_target_is_fitted_on_a_log_scale(name):
    rng = np.random.default_rng(0)
    frame = inputs_of(rng, 1300)
    frame["y"] = WIDE_LAWS[name](*frame.to_numpy().T) * rng.lognormal(0, 0.1, 1300)
    fit, fresh = fit_of(frame[:300], **QUICK), frame[300:]
    assert said(fit, "log scale")
    assert np.median(abs(fit.model.values(fresh)[:, 0] / fresh.y - 1)) < 0.08  # the noise: 0.067


def test_each_target_has_its_own_scale_and_floor():
    frame = sample("voltage").assign(drag=sample("drag").y)
    frame["life"] = WIDE_LAWS["fatigue"](frame.a, frame.b, frame.c)
    model = fit_of(table_of(frame, targets=3), **QUICK).model
    scales = [(target.log, target.floor) for target in model.targets]
    assert scales == [(False, None), (False, 0), (True, None)]


def test_a_target_that_is_never_negative_stays_so_unless_lower_says_otherwise():
    frame = sample("voltage").assign(y=lambda rows: rows.y.clip(0))
    fresh, fit = sample("voltage", seed=1), fit_of(frame, **QUICK)
    assert said(fit, "never negative")
    assert fit.model.values(fresh).min() == fit.model.interval(fresh, 90)[0].min() == 0
    free = fit_of(frame, lower=[-np.inf], **QUICK)
    assert free.model.values(fresh).min() < 0
    stored = json.loads(json.dumps(free.study.settings.stored(), allow_nan=False))
    assert Settings.of("fit", stored) == free.study.settings


@pytest.mark.parametrize(("seed", "options"), [(0, {}), (1, {}), (2, {"test_size": 0.2})])
def test_dated_rows_that_drift_are_tested_on_later_rows(seed, options):
    dates = np.random.default_rng(seed).permutation(300)
    frame = walks(seed).iloc[dates].reset_index(drop=True)
    fit = fit_of(table_of(frame, dates=dates, date_column="day"), **QUICK, **options)
    assert said(fit, "Rows close in 'day'")
    assert fit.test_scores[fit.record.delivered]["r2"][0] < 0.5
    train, held = fit.study.split
    if len(held):
        errors = frame.y[held] - frame.y[train[dates[train].argmax()]]
        assert fit.test_scores["last value"]["mae"] == pytest.approx([abs(errors).mean()])
    for fold in fit.study.problem.folds:
        assert dates[train[fold.train]].max() < dates[train[fold.held]].min()
    assert dates[train].max() < dates[held].min(initial=300)


@pytest.mark.parametrize("seed", [0, 1])
def test_undated_rows_that_drift_get_the_score_on_blocks(seed):
    fit = fit_of(walks(seed), **QUICK)
    assert said(fit, "contiguous blocks")
    assert fit.record.other_scores["contiguous blocks"]["r2"][0] < 0.3


def test_dates_alone_change_no_split():
    frame = sample("yield").sort_values("a")
    dated = study_of(table_of(frame, dates=np.arange(300), date_column="day"))
    assert dated.split_hash == study_of(frame, as_is=True).split_hash


@pytest.mark.parametrize(("doses", "count"), [(8, 25), (5, 20), (40, 3)])
def test_a_replicated_design_tells_three_errors_apart(doses, count):
    dose = np.repeat(np.linspace(0, 8, doses), count)
    noise = np.random.default_rng(doses).normal(0, 4, len(dose))
    fit = fit_of(pd.DataFrame({"dose": dose, "y": 100 * dose**3 / (20 + dose**3) + noise}), **QUICK)
    assert fit.test_scores[fit.record.delivered]["r2"][0] > 0.9
    errors = {use: scores["rmse"][0] for use, scores in fit.record.other_scores.items()}
    within = noise.reshape(doses, count).var(axis=1, ddof=1).mean() ** 0.5
    assert errors["replicates"] == pytest.approx(within)
    assert errors["tested setting"] == pytest.approx(within, rel=0.15)
    assert errors["untested setting"] > (1.2 if doses == 5 else 0.9) * within


def test_a_few_replicates_stay_together():
    frame = sample("yield", 100)
    frame.loc[:9, ["a", "b", "c"]] = 0.5
    assert study_of(frame).split_hash == study_of(frame, as_is=True).split_hash


def test_the_score_for_a_new_family_stands_beside_the_other():
    rng = np.random.default_rng(0)
    mixes = inputs_of(rng, 40).assign(batch=rng.normal(0, 3, 40)).loc[np.repeat(range(40), 6)]
    frame = mixes.assign(age=np.tile([1, 3, 7, 14, 28, 90], 40))
    frame["y"] = 20 + 9 * frame.a + 4 * np.log(frame.age) + frame.pop("batch")
    fit = fit_of(frame, l1="12", l2="0")
    assert said(fit, "40 families that differ only in 'age'")
    assert fit.record.other_scores["new family"]["rmse"][0] > 1.5 * fit.record.validation["rmse"][0]
    assert not fit_of(sample("yield"), **QUICK).record.other_scores


def test_the_estimator_warns_of_suspects_and_obeys_weights():
    frame, fresh = sample("yield"), sample("yield", seed=1)
    X, y, weights = frame.drop(columns="y"), frame.y.copy(), np.ones(300)
    y[[5, 6]], y[200:], weights[200:] = (10 * y[5], -999), y[200:] + 20, np.tile([0, 1e-4], 50)
    with pytest.warns(UserWarning, match="-999|in row 5, 6:"):
        search = TopologySearchRegressor(**QUICK).fit(X, y, sample_weight=weights)
    assert search.suspect_rows_ == [5, 6]
    assert rmse(search.model_, fresh) < 1.25


def test_the_estimator_follows_a_date_column():
    frame = walks(3).assign(day=pd.date_range("2024-01-01", periods=300))
    with pytest.warns(UserWarning, match="'day'"):
        search = TopologySearchRegressor(**QUICK).fit(frame.drop(columns="y"), frame.y)
    assert search.test_scores_["committee"]["r2"][0] < 0.5


@pytest.mark.parametrize("name", LAWS)
def test_rare_inputs_count_only_if_they_have_an_effect(name):
    rows, frame = np.arange(300), sample(name)
    effect = 3 * frame.y.std()
    rare = {"idle": rows < 2, "real": rows >= 295, "room": 25 + (rows == 9) / 10}
    frame = pd.DataFrame(rare).astype(float).join(frame.assign(y=frame.y + effect * rare["real"]))
    fit, fresh = fit_of(frame, **QUICK), sample(name, seed=1).assign(idle=0, real=0, room=25)
    usual = rmse(fit.model, fresh)
    assert rmse(fit.model, fresh.assign(idle=1)) < 1.5 * usual
    assert rmse(fit.model, fresh.assign(room=25.1)) < 1.5 * usual
    assert rmse(fit.model, fresh.assign(real=1, y=fresh.y + effect)) < effect / 4


def test_poor_topologies_do_not_join_the_committee():
    frame, fresh = sample("voltage"), sample("voltage", seed=1)
    mixed, alone = (fit_of(frame, l1=widths, l2="0").model for widths in ("0,1,2,8", "8"))
    assert rmse(mixed, fresh) < 1.1 * rmse(alone, fresh)


def test_class_weights_find_more_of_a_rare_class():
    frame = sample("yield")
    X, y = frame[["a", "b"]], frame.y > frame.y.quantile(0.9)
    found = [
        TopologySearchClassifier(**QUICK, class_weight=weight).fit(X, y).predict(X)[y].mean()
        for weight in (None, "balanced")
    ]
    assert found[1] > found[0] + 0.2
