"""Intervals and distances on made-up tables, around a model that is the true linear law."""

import re
import runpy
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from helpers import fit_of

from mlpfit import load_model
from mlpfit.errors import InputError
from mlpfit.models.fitted.codings import Category, Number, Target
from mlpfit.models.fitted.intervals import margins_of
from mlpfit.models.fitted.model import Model, Network, Validation

NOISES = {
    "even": lambda x, rng: rng.normal(0, 0.3, len(x)),
    "rising": lambda x, rng: rng.normal(0, 0.2, len(x)) * np.exp(0.7 * x["a"]),
    "by an idle input": lambda x, rng: rng.normal(0, 0.2, len(x)) * np.exp(0.7 * x["c"]),
    "skewed": lambda x, rng: 0.4 * rng.exponential(1, len(x)) - 0.4,
}


def draw(count, seed, noise="even", log=False):
    """`b` follows `a` closely, and y = 2a."""
    rng = np.random.default_rng(seed)
    a, b, c = rng.normal(size=(3, count))
    x = pd.DataFrame({"a": a, "b": a + 0.2 * b, "c": c})
    x["kind"] = pd.Categorical(rng.choice(["p", "q"], count))
    y = np.array(2 * a + NOISES[noise](x, rng))[:, None]
    return x, np.exp(y) if log else y


def calibrated(x, y, log=False):
    inputs = [*(Number.fit(x[name], "none") for name in "abc"), Category.fit(x["kind"])]
    target = Target(name="y", offset=0, scale=1, link="identity", log=log, lower=None, upper=None)
    law = Network(sizes=(5, 1), weights=[2, 0, 0, 0, 0, 0])
    model = Model(inputs=inputs, targets=[target], networks=[law])
    values = model.values(x)
    return model.calibrated(
        x, pd.DataFrame({"y": y[:, 0]}), Validation(np.arange(len(x)), values, values[None])
    )


def covered(model, x, y, coverage=None):
    lower, upper = model.interval(x, coverage)
    return ((lower <= y) & (y <= upper)).ravel()


@pytest.mark.parametrize("log", [False, True])
@pytest.mark.parametrize("noise", NOISES)
def test_intervals_hold_in_every_part_of_the_data(noise, log):
    model = calibrated(*draw(1500, 0, noise, log), log)
    x, y = draw(4000, 1, noise, log)
    hits = covered(model, x, y)
    assert hits.mean() == pytest.approx(0.9, abs=0.025)
    assert covered(model, x, y, 50).mean() == pytest.approx(0.5, abs=0.04)
    for name in "ac":
        assert pd.Series(hits).groupby(pd.qcut(x[name], 5), observed=True).mean().min() > 0.83


def test_the_coverage_study_on_a_real_fit():
    study = runpy.run_path(str(Path(__file__).parents[3] / "benchmarks" / "intervals.py"))
    train, test = (x.assign(y=y) for x, y in (draw(400, 0, "rising"), draw(3000, 1, "rising")))
    model = fit_of(train, budget=3).model
    rows = pd.DataFrame(study["row_figures"](model, test, np.random.default_rng(0)))
    assert rows[["covered", "filled"]].mean().between(0.86, 0.95).all()
    for by in ("spread", "predicted"):
        assert rows.nlargest(600, by)["covered"].mean() > 0.82
    errors = abs(test["y"] - rows["predicted"])
    one_width = errors.quantile(0.9)  # the best that there is, as it has seen the test rows
    assert rows["score"].mean() < 0.9 * (2 * one_width + 20 * (errors - one_width).clip(0)).mean()


def test_the_ends_follow_a_skewed_error():
    answers = calibrated(*draw(1000, 0, "skewed")).predict(draw(50, 1)[0])
    predicted, lower, upper = answers.iloc[:, :3].to_numpy().T
    assert np.median((upper - predicted) / (predicted - lower)) > 1.6


def test_small_tables_keep_their_coverage_on_average():
    fresh = draw(500, 99)
    shares = [covered(calibrated(*draw(30, seed)), *fresh).mean() for seed in range(30)]
    assert 0.88 < np.mean(shares) < 0.95


def test_the_networks_spread_widens_the_rows_where_it_foretold_errors():
    x, _ = draw(3000, 0)
    plain, rng = calibrated(*draw(99, 0)), np.random.default_rng(0)
    pair = [Network(sizes=(5, 1), weights=[2, 0, slope, 0, 0, 0]) for slope in (-1, 1)]
    model = plain.model_copy(update={"networks": pair})
    y = model.values(x) + rng.normal(0, 0.1 + abs(x[["c"]]))
    validation = Validation(np.arange(3000), model.values(x), model.network_values(x))
    model = model.calibrated(x, pd.DataFrame(y), validation)
    hits = pd.Series(covered(model, x, y)).groupby(pd.qcut(abs(x["c"]), 5), observed=True).mean()
    assert hits.between(0.8, 0.97).all()  # one width covers 66% of the last fifth


@pytest.mark.parametrize("empty_in_training", [0, 0.3])
def test_a_filled_cell_widens_the_interval_as_far_as_its_input_matters(empty_in_training):
    x, y = draw(1000, 0)
    model = calibrated(x.assign(a=x["a"].mask(x.index < 1000 * empty_in_training)), y)
    x, y = draw(2000, 1)
    assert 0.87 < covered(model, x, y).mean() < 0.94
    assert 0.87 < covered(model, x.assign(a=np.nan), y).mean() < 0.97
    usual, idle = (np.subtract(*model.interval(rows)).mean() for rows in (x, x.assign(c=np.nan)))
    assert idle == pytest.approx(usual, rel=0.1)


def test_the_distance_is_calibrated_on_new_rows():
    for count in (40, 1000):
        models = [calibrated(*draw(count, seed)) for seed in range(8)]
        distances = np.array([model.distance(draw(500, 99)[0]) for model in models])
        assert 0.002 < (distances > 1).mean() < 0.05
        assert (distances > 1.5).mean() < 0.003


def test_a_new_combination_of_usual_values_is_far_out_and_says_how_far():
    model = calibrated(*draw(500, 0))
    rows = pd.DataFrame({"a": [1.5, 1.5, 1.5], "b": [1.5, -1.5, 300], "c": 0, "kind": "p"})
    answers, distances = model.predict(rows), model.distance(model.match(rows))
    usual, combination, beyond = answers["y_upper"] - answers["y_lower"]
    assert 3 * usual < combination < beyond / 3
    assert answers["warning"][0] == ""
    assert list(model.warnings(model.match(rows))) == list(answers["warning"])
    assert "range" not in answers["warning"][1]
    for warning, distance in zip(answers["warning"][1:], distances[1:], strict=True):
        assert distance / 4 < float(re.search(r"over (\S+) times", warning)[1]) < distance


def test_a_rare_value_of_training_is_not_far_out():
    x, y = draw(300, 0)
    x = x.assign(c=np.where(x.index == 0, 25.1, 25.0))
    assert calibrated(x, y).predict(x[:1])["warning"][0] == ""


def test_exact_and_constant_predictions_give_a_model_that_can_be_saved(tmp_path):
    x, y = draw(20, 0)
    for rows, truth in [(x, 2 * x[["a"]].to_numpy()), (x.assign(a=1.0, b=0.0), y), (x[:2], y[:2])]:
        (model := calibrated(rows, truth)).save(tmp_path / "model.json")
        assert load_model(tmp_path) == model
        assert np.isfinite(model.interval(x, 50)).all()


def test_the_summary_does_not_grow_with_the_rows():
    models = (calibrated(*draw(count, 0)) for count in (500, 5000))
    small, large = (len(model.model_dump_json(exclude={"measurements"})) for model in models)
    assert large < 1.1 * small


def test_margins_are_conformal_ranks():
    assert margins_of(np.arange(1.0, 10)[None]) == {50: [5], 80: [8], 90: [9]}


def test_a_model_without_a_summary_has_no_distance():
    x, y = draw(20, 0)
    with pytest.raises(InputError, match="fit it again"):
        calibrated(x, y).model_copy(update={"extent": None}).distance(x)
