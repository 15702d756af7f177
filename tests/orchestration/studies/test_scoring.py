"""The scores that a fit reports, against the truth on fresh rows."""

import numpy as np
import pandas as pd
import pytest
from helpers import fit_of, saved, study_of, table_of
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import PolynomialFeatures

from mlpfit import TopologySearchClassifier
from mlpfit.errors import InputError
from mlpfit.report.summary import summarise


def smooth(rows, seed, noise=0.3):
    rng = np.random.default_rng(seed)
    x = pd.DataFrame(rng.uniform(-1, 1, (rows, 3)), columns=list("abc"))
    return x.assign(y=np.sin(2 * x.a) + x.b * x.c + rng.normal(0, noise, rows))


def test_a_small_table_trains_on_all_rows_and_is_scored_honestly():
    fresh, ratios, hits = smooth(3000, seed=99), [], []
    for seed in range(8):
        fit = fit_of(smooth(60, seed), l1="3:5", l2="0", budget=2, seed=seed)
        assert fit.record.rows == {"train": 60, "test": 0, "scored": 60}
        true = np.sqrt(np.mean((fit.model.values(fresh)[:, 0] - fresh.y) ** 2))
        [(low, high)] = fit.record.test_interval["rmse"]
        ratios.append(fit.test_scores["committee"]["rmse"][0] / true)
        hits.append(low < true < high)
    assert np.mean(abs(np.log(ratios))) < 0.16
    assert sum(hits) >= 6


@pytest.mark.parametrize(
    ("rows", "options", "held"),
    [
        (900, {}, 0),
        (1100, {}, 110),
        (1100, {"test_split": "folds"}, 0),
        (100, {"test_size": 0.2}, 20),
        (100, {"test_split": "last"}, 10),
        (100, {"validation": "holdout"}, 10),
    ],
)
def test_rows_are_set_aside_when_they_are_enough_or_asked_for(rows, options, held):
    assert len(study_of(smooth(rows, 0), **options).split.held) == held


def test_the_baselines_get_the_same_folds():
    rows = smooth(80, seed=0)
    fit = fit_of(rows, budget=1, steps=3)
    quadratic = make_pipeline(PolynomialFeatures(), LinearRegression())
    for name, model in {"linear": LinearRegression(), "quadratic": quadratic}.items():
        errors = rows.y - cross_val_predict(
            model, rows[list("abc")], rows.y, cv=fit.study.problem.folds
        )
        assert fit.test_scores[name]["rmse"] == pytest.approx([np.sqrt(np.mean(errors**2))])


@pytest.mark.parametrize("seed", range(4))
def test_on_pure_noise_it_says_first_that_nothing_was_learnt(seed):
    rows = smooth(100, seed).assign(y=np.random.default_rng([seed, 1]).normal(size=100))
    fit = fit_of(rows, budget=3, steps=20)
    assert summarise(fit.result)[0].startswith("Nothing was learnt about y")
    assert not [note for note in fit.notes if "baseline" in note or "topology" in note]


def test_the_slow_baselines_are_the_same_on_another_core():
    rows, options = smooth(60, seed=0), {"all_baselines": True, "budget": 1, "steps": 2, "folds": 2}
    here, aside = (fit_of(rows, jobs=jobs, **options).test_scores for jobs in (1, None))
    assert here["boosted trees"] == aside["boosted trees"]


def test_a_baseline_is_said_to_win_only_by_more_than_chance():
    rows = smooth(200, seed=0, noise=0.05)
    assert any("quadratic baseline beats" in n for n in fit_of(rows, l1="1", l2="0").notes)
    plane = rows.assign(y=rows.a + np.random.default_rng(1).normal(0, 0.3, 200))
    assert not any("beats" in note for note in fit_of(plane, l1="1", l2="0").notes)


def failures(rows):
    table = smooth(rows, seed=0)
    return table.assign(y=np.where(table.y.rank() <= 5, "fail", "ok"))


@pytest.mark.parametrize("rows", [200, 1200])
def test_five_failures_are_all_scored(rows):
    record = fit_of(failures(rows), budget=1, steps=10).record
    assert np.sum(record.confusion, axis=1).tolist() == [5, rows - 5]
    (low, high), _ = record.by_class.recall_interval
    assert high - low > 0.3
    assert record.evidence.learnt
    assert record.test["class shares"]["balanced_accuracy"] == [0.5]


def test_a_threshold_is_saved_and_decides_the_scores_and_the_predictions():
    rows = failures(200)
    fit = fit_of(rows, budget=1, steps=10, threshold="balanced", test_size=0.5)
    answers = fit.model.predict(fit.test_inputs)
    assert fit.model.threshold == pytest.approx(0.975, abs=0.011)
    assert list(answers.y_predicted == "ok") == list(
        answers.y_probability_ok >= fit.model.threshold
    )
    assert fit.record.confusion == pd.crosstab(rows.y, answers.y_predicted).to_numpy().tolist()

    search = TopologySearchClassifier(l1=2, l2=0, options={"threshold": 0.99, "steps": 5})
    search.fit(inputs := rows[list("abc")], rows.y)
    assert list(search.predict(inputs) == "ok") == list(search.predict_proba(inputs)[:, 1] >= 0.99)
    assert set(search.test_interval_) == set(search.test_scores_["committee"])


def test_a_saved_model_is_fitted_again_only_to_all_its_rows(lab, tmp_path):
    first = fit_of(lab[:100], budget=2, upper=[99])
    start = saved(first.model, tmp_path)
    with pytest.raises(InputError, match="give all rows"):
        study_of(lab[100:], start=start)

    again = fit_of(table_of(lab), start=start, test_size=0.3)
    assert again.study.split.held.min() >= 100  # the rows that chose its topologies cannot test it
    assert {trial.candidate for trial in again.trials} == set(first.record.committee)
    assert again.model.targets[0].upper == 99
    assert "strength_lower" in again.model.predict(lab)
