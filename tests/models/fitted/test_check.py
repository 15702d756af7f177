"""`check` on fitted models: it is quiet on more of the same, and speaks up on a change."""

import json
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from helpers import fit_of

from mlpfit import load_model
from mlpfit.cli import run
from mlpfit.errors import InputError

NOISE = 0.3
QUICK = {"l1": "2:3", "l2": "0", "budget": 2}
OLD = Path(__file__).parents[2] / "samples" / "v2"


def draw(count, seed, shift=0.0, noise=NOISE, levels=None):
    rng = np.random.default_rng(seed)
    a, b = rng.choice(levels, (2, count)) if levels else rng.uniform(-2, 2, (2, count))
    kind = rng.choice(["p", "q"], count)
    y = 2 * np.tanh(a) + 0.5 * b + (kind == "p") + shift + rng.normal(0, noise, count)
    return pd.DataFrame({"a": a, "b": b, "kind": kind, "y": y})


def classed(rows):
    return rows.assign(y=np.where(rows["y"] > 0.5, "high", "low"))


@pytest.fixture(scope="module")
def fit():
    return fit_of(draw(150, 0), **QUICK)


@pytest.fixture(scope="module")
def classifier():
    return fit_of(classed(draw(150, 0)), **QUICK).model


def alarms(model, make, repeats=40):
    return np.mean([not model.check(make(seed)).holds for seed in range(1, repeats + 1)])


def test_each_model_keeps_the_scores_that_were_reported_for_it(fit):
    assert fit.model.promise.scores == fit.test_scores[fit.record.delivered]
    assert fit.single.promise.scores == fit.test_scores["single network"]
    assert np.allclose(fit.model.promise.intervals["rmse"], fit.record.test_interval["rmse"])


def test_false_alarms_are_rare(fit):
    """Over several fits, as one that was scored on lucky rows promises too much."""
    models = [fit.model, *(fit_of(draw(150, seed), **QUICK).model for seed in (1001, 1002))]
    for count in (1, 30, 1000):
        assert np.mean([alarms(model, partial(draw, count), 20) for model in models]) <= 0.05


def test_a_shift_of_two_deviations_is_caught_in_30_rows(fit):
    assert alarms(fit.model, lambda seed: draw(30, seed, shift=2 * NOISE), 20) == 1
    check = fit.model.check(draw(30, 1, shift=2 * NOISE))
    assert check.bias[0] == pytest.approx(-2 * NOISE, abs=0.2)
    assert "The predictions of y are too low." in check.notes
    assert not check.moved


def test_more_noise_is_caught_without_a_bias(fit):
    check = fit.model.check(draw(60, 1, noise=3 * NOISE))
    assert not check.holds
    assert check.coverage[0] < 0.6
    assert not any("too" in note for note in check.notes)


def test_the_figures_are_those_of_predict(fit):
    rows = draw(50, 1)
    check, answers = fit.model.check(rows), fit.model.predict(rows)
    assert check.scores["rmse"] == pytest.approx(
        [((answers["y_predicted"] - rows["y"]) ** 2).mean() ** 0.5]
    )
    assert check.coverage == [rows["y"].between(answers["y_lower"], answers["y_upper"]).mean()]


def test_inputs_that_moved_are_named_and_are_no_fault_by_themselves(fit):
    rows = draw(400, 1)
    check = fit.model.check(rows[(rows["b"] > 0.5) & (rows["kind"] == "p")])
    assert (check.holds, check.moved) == (True, ["b", "kind"])
    assert "higher" in check.notes[0]
    check = fit.model.check(rows[:30].assign(a=3 * rows["a"][:30], kind="new"))
    assert check.moved == ["a", "kind"]
    assert "outside its training range" in " ".join(check.notes)


def test_training_rows_are_set_aside_but_not_replicates_at_their_settings(fit):
    old, new = draw(150, 0), draw(30, 1, shift=1)
    check = fit.model.check(pd.concat([old, new, new[:2].assign(y=np.nan)]))
    assert (check.holds, check.rows, check.set_aside) == (False, 30, 150)
    assert check.scores == fit.model.check(new).scores
    assert fit.model.check(old.assign(y=old["y"] + 0.01)).set_aside == 0
    with pytest.raises(InputError, match="trained on all"):
        fit.model.check(old)


def test_rows_that_repeat_training_rows_by_chance_are_scored():
    def rows(count, seed):
        return classed(draw(count, seed, levels=[-1, -0.5, 0, 0.5, 1]))

    check = fit_of(rows(200, 0), **QUICK).model.check(rows(200, 1))
    assert (check.holds, check.set_aside) == (True, 0)


def test_a_classifier_is_checked_against_its_promise(classifier):
    assert alarms(classifier, lambda seed: classed(draw(100, seed)), 20) <= 0.05
    assert alarms(classifier, lambda seed: classed(draw(100, seed, shift=1.5)), 5) == 1
    check = classifier.check(draw(20, 1).assign(y="other"))
    assert (check.holds, check.scores["accuracy"]) == (False, [0])
    assert "'other'" in check.notes[-1]


def test_a_model_of_version_1_is_checked_by_its_interval():
    model, rows = load_model(OLD / "run"), pd.read_csv(OLD / "lab.csv")
    assert model.check(rows).set_aside == 36
    rows["age"] += 0.01
    assert model.check(rows).holds
    assert not model.check(rows.assign(strength=rows["strength"] + 8)).holds
    with pytest.raises(InputError, match="no score or interval"):
        model.model_copy(update={"margins": {}}).check(rows)


def test_the_command_prints_a_verdict_or_json(fit, tmp_path, capsys, monkeypatch):
    monkeypatch.chdir(tmp_path)
    fit.model.save("model.json")
    pd.concat([draw(150, 0), draw(30, 1, shift=1)]).to_csv("new.csv", index=False)
    assert run(["check", "model.json", "new.csv"]) == 0
    assert "does not hold" in capsys.readouterr().out
    assert run(["check", "model.json", "new.csv", "--json"]) == 0
    printed = json.loads(capsys.readouterr().out)
    assert {"holds", "scores", "coverage", "notes"} <= set(printed)
    assert (printed["holds"], printed["set_aside"]) == (False, 150)
    draw(9, 1).drop(columns="y").to_csv("new.csv", index=False)
    assert run(["check", "model.json", "new.csv"]) != 0
    assert "'y'" in capsys.readouterr().err
