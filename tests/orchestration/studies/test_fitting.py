"""Whole studies, run in this process."""

import json

import numpy as np
import pandas as pd
import pytest
from helpers import fit_of, job, study_of, table_of

from mlpfit import load_model
from mlpfit.errors import InputError, MlpfitError
from mlpfit.models.data.examples import example_frame
from mlpfit.searchers.catalogue import STRATEGIES


@pytest.fixture(scope="module")
def fit(lab):
    return fit_of(lab)


def losses(fit):
    return [(trial.candidate, trial.outcome.loss) for trial in fit.trials]


def test_the_model_learns_the_law_and_beats_the_baselines(lab):
    fit = fit_of(lab, all_baselines=True, test_size=0.1)
    rmse = {name: scores["rmse"][0] for name, scores in fit.test_scores.items()}
    assert list(rmse) == [
        "committee",
        "single network",
        "mean",
        "linear",
        "quadratic",
        "boosted trees",
    ]
    assert rmse["committee"] < 0.6 * min(rmse["linear"], rmse["boosted trees"])
    assert (len(fit.model.networks), len(fit.single.networks)) == (5 * len(fit.model.shares), 1)
    assert fit.best.outcome == min(trial.outcome for trial in fit.trials)


def test_nothing_about_the_test_rows_reaches_the_model(lab):
    is_test = np.arange(len(lab)) >= 170
    spoilt = lab.copy()
    spoilt.loc[is_test, ["water", "age", "strength"]] *= -1000
    spoilt.loc[is_test, "curing"] = "lava"
    fits = [fit_of(table_of(frame, is_test=is_test), budget=3) for frame in (lab, spoilt)]
    assert losses(fits[0]) == losses(fits[1])
    first, second = (fit.model.model_dump(exclude={"promise"}) for fit in fits)
    assert first == second


def test_copies_among_the_user_s_own_test_rows_are_pointed_out(lab):
    table = table_of(pd.concat([lab, lab[:7]]), is_test=np.arange(207) >= 190)
    assert any(note.startswith("7 of the test rows") for note in fit_of(table, budget=1).notes)


def test_a_fold_s_networks_know_nothing_of_its_validation_rows(lab):
    study = study_of(lab, test_size=0)
    spoilt = lab.copy()
    spoilt.loc[study.problem.folds[0].held, ["water", "age", "strength"]] += 1000
    problems = [study_of(frame, test_size=0, as_is=True).problem for frame in (lab, spoilt)]
    [clean], [dirty] = (problem.evaluator("cpu")([job(3)]) for problem in problems)
    np.testing.assert_array_equal(clean.arrays["weights"][0], dirty.arrays["weights"][0])
    assert not np.allclose(clean.arrays["weights"][1], dirty.arrays["weights"][1])


def test_the_loss_is_the_error_of_the_stored_validation_predictions(fit):
    arrays = fit.best.arrays
    errors = fit.study.problem.targets.to_numpy()[arrays["rows"]] - arrays["predictions"]
    assert fit.best.outcome.loss == pytest.approx(np.sqrt(np.mean(errors**2)))


def test_units_do_not_matter(lab, fit):
    rescaled = lab.assign(water=lab["water"] * 1e-6, strength=lab["strength"] * 1e3 + 1e9)
    [trial] = study_of(rescaled).problem.evaluator("cpu")([fit.best.job])
    assert trial.outcome.loss == pytest.approx(1e3 * fit.best.outcome.loss, rel=0.01)


def test_the_seed_decides_everything(lab, fit):
    assert losses(fit_of(lab)) == losses(fit) != losses(fit_of(lab, seed=1))


@pytest.mark.parametrize("metric", ["mae", "rae", "r", "r2"])
def test_any_metric_can_be_the_objective(lab, metric):
    fit = fit_of(lab, metric=metric, budget=3)
    best = max if metric in ("r", "r2") else min
    assert fit.best.scores[metric] == best(trial.scores[metric] for trial in fit.trials)


def test_several_targets_are_scored_each_in_its_own_units(lab):
    fit = fit_of(table_of(lab.assign(cost=1e4 * np.sqrt(lab["age"])), targets=2), budget=3)
    assert min(fit.test_scores["committee"]["r2"]) > 0.9
    assert {"strength_predicted", "cost_upper"} < set(fit.model.predict(lab))


@pytest.mark.parametrize("searcher", STRATEGIES)
def test_every_searcher_delivers_a_model(lab, searcher):
    fit = fit_of(lab, searcher=searcher, budget=4, steps=8, l2="0:1")
    assert len({trial.candidate for trial in fit.trials}) == len(fit.trials) <= 4
    assert fit.test_scores[fit.record.delivered]["r2"][0] > 0.7


def test_snrf_stops_growing_when_only_noise_is_left():
    fit = fit_of(example_frame("two_inputs"), searcher="snrf", l1="1:20", l2="0", budget=20)
    *earlier, last = fit.trials
    assert min(t.outcome.metrics["signal"] for t in earlier) > 1 >= last.outcome.metrics["signal"]
    assert fit.best is last
    assert not fit.study.problem.validates
    assert last.outcome.loss == pytest.approx(0.1, abs=0.025)  # the noise that was added


def test_the_smallest_tie_and_the_edge_are_named():
    x = np.linspace(-1, 1, 200)
    noise = np.random.default_rng(0).normal(0, 0.05, 200)
    easy = fit_of(pd.DataFrame({"x": x, "y": np.tanh(2 * x) + noise}), l1="1:6", l2="0")
    assert easy.record.smallest_as_good["l1"] == 1
    hard = fit_of(pd.DataFrame({"x": x, "y": np.sin(7 * x) + noise}), l1="1:3", l2="0")
    assert hard.record.on_edge == ["l1"]
    assert any("edge" in note for note in hard.notes)


@pytest.mark.parametrize(
    "options",
    [
        {"lower": [0]},
        {"upper": [99]},
        {"lower": [0], "upper": [99]},
        {"log_target": True},
        {"log_target": True, "lower": [1], "upper": [99]},
    ],
)
def test_limits_hold_far_outside_the_data(lab, options):
    fit = fit_of(lab, l1="0:3", l2="0", budget=4, **options)
    assert fit.test_scores["committee"]["r2"][0] > 0.9
    far = pd.DataFrame({"water": [-30, 30], "age": [1e9, -1e9], "curing": "air"})
    answers = fit.model.predict(far).drop(columns="warning")
    assert (answers >= options.get("lower", [0 if "log_target" in options else -np.inf])[0]).all(
        axis=None
    )
    assert (answers <= options.get("upper", [np.inf])[0]).all(axis=None)


@pytest.mark.parametrize("scaling", ["standard", "range", "unit", "magnitude", "none"])
def test_each_scaling_maps_the_training_rows_as_it_says(lab, scaling):
    problem = study_of(lab, scaling=scaling).problem
    age = problem.inputs["age"].to_numpy()
    expected = {
        "standard": (age - age.mean()) / age.std(),
        "range": np.interp(age, (age.min(), age.max()), (-1, 1)),
        "unit": (age - age.min()) / np.ptp(age),
        "magnitude": age / age.max(),
        "none": age,
    }
    encoded = problem.coding.inputs[1].encode(problem.inputs["age"])[:, 0]
    np.testing.assert_allclose(encoded, expected[scaling], atol=1e-12)


def test_classes_get_probabilities_and_a_confusion_matrix(lab):
    grade = pd.cut(lab["strength"], [0, 45, 55, 999], labels=["low", "mid", "top"]).astype(str)
    fit = fit_of(lab.drop(columns="strength").assign(grade=grade), budget=3, test_size=0.3)
    answers = fit.model.predict(fit.test_inputs)
    np.testing.assert_allclose(answers.filter(like="probability").sum(axis=1), 1)
    expected = pd.crosstab(grade[answers.index], answers["grade_predicted"])
    np.testing.assert_array_equal(fit.record.confusion, expected)
    assert fit.test_scores["committee"]["accuracy"][0] > 0.85


def test_networks_of_early_folds_are_retrained_for_a_drifting_input():
    rng = np.random.default_rng(0)
    rows = pd.DataFrame({"drift": np.linspace(0, 3, 200), "x": rng.uniform(-1, 1, 200)})
    rows["y"] = np.sin(rows["drift"]) + rows["x"] ** 2 + rng.normal(0, 0.002, 200)
    fit = fit_of(table_of(rows, times=np.arange(200)), l1="6", l2="0", test_size=0)
    assert np.std(fit.model.values(rows)[:, 0] - rows["y"]) < 0.006


def test_an_input_that_only_test_rows_have_cannot_disturb_them(lab):
    is_test = np.arange(200) >= 180
    rows = lab.copy()
    rows.insert(0, "pressure", np.where(is_test, 101325, np.nan))
    fit = fit_of(table_of(rows, is_test=is_test), budget=1, trainer="lbfgs")
    assert fit.test_scores["committee"]["r2"][0] > 0.9


def test_a_score_that_is_undefined_in_some_folds_still_ranks(lab):
    fit = fit_of(lab[:20], metric="r2", folds=18, budget=2, steps=3)
    assert fit.best.outcome.loss == min(trial.outcome.loss for trial in fit.trials) < 1
    assert fit.best.candidate in fit.record.evidence.ties


def test_the_time_limit_ends_the_search_and_still_delivers(lab):
    fit = fit_of(lab, time_limit=1e-6, searcher="grid")
    assert len(fit.trials) == 1
    assert "The time limit ended the search." in fit.notes
    assert len(fit.model.networks) == 5


def test_failed_trials_are_passed_over_unless_all_fail(lab):
    options = {"trainer": "momentum", "l1": "2", "l2": "0", "steps": 200}
    fit = fit_of(lab, rate="0.0005,50", **options)
    assert fit.best.candidate["rate"] == 0.0005
    assert any("1 of the trials failed" in note for note in fit.notes)
    with pytest.raises(MlpfitError, match="All 2 trials failed"):
        fit_of(lab, rate="50,60", **options)


def test_predictions_match_by_name_and_flag_what_is_new(fit):
    rows = pd.DataFrame(
        {"note": "x", "CURING": ["air", "lava", "wet"], "age": [20, 20, 1e6], "water": 0.5}
    )
    answers = fit.model.predict(rows)
    assert list(answers["warning"]) == [
        "",
        "input curing is an unseen category",
        "input age is outside the training range; "
        "row is over 1000 times as far out as the training data",
    ]
    assert answers["strength_predicted"][0] == pytest.approx(8 * np.log(20) - 15 + 40, abs=1)
    with pytest.raises(InputError, match="'water'"):
        fit.model.predict(rows.drop(columns="water"))


def test_long_tables_are_predicted_in_blocks_with_the_same_result(lab, fit):
    many = fit.model.predict(pd.concat([lab] * 50))["strength_predicted"]
    np.testing.assert_allclose(many, np.tile(fit.model.predict(lab)["strength_predicted"], 50))


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda fields: fields | {"version": 3}, "newer"),
        (lambda fields: fields | {"inputs": fields["inputs"][1:], "codings": []}, "does not fit"),
        (lambda fields: [fields], "not an mlpfit model"),
    ],
)
def test_a_damaged_model_is_refused(fit, tmp_path, damage, cause):
    (tmp_path / "model.json").write_text(json.dumps(damage(fit.model.model_dump())))
    with pytest.raises(InputError, match=cause):
        load_model(tmp_path)


def test_the_single_network_is_the_smallest_as_good_and_is_scored_as_itself():
    """One neuron is enough for this law, but luck makes a larger topology the best."""
    rng = np.random.default_rng(2)
    rows = pd.DataFrame(rng.uniform(-1, 1, (150, 2)), columns=["a", "b"])
    rows["y"] = np.tanh(rows.a + rows.b) + rng.normal(0, 0.2, 150)
    options = {"l1": "1,3,5", "l2": "0", "searcher": "grid", "as_is": True, "single": True}
    fit = fit_of(rows, test_size=0.2, **options)
    assert fit.record.best["l1"] > fit.record.smallest_as_good["l1"] == 1
    assert [network.sizes for network in fit.model.networks] == [(2, 1, 1)]
    assert fit.model == fit.single
    errors = fit.model.values(fit.test_inputs)[:, 0] - rows.y[fit.test_inputs.index]
    assert fit.model.promise.scores["rmse"] == pytest.approx([np.sqrt(np.mean(errors**2))])

    by_folds = fit_of(rows, **options)
    smallest = next(trial for trial in by_folds.trials if trial.candidate["l1"] == 1)
    errors = smallest.arrays["predictions"][:, 0] - rows.y[smallest.arrays["rows"]]
    assert by_folds.model.promise.scores["rmse"] == pytest.approx([np.sqrt(np.mean(errors**2))])
