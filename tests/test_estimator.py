import subprocess
import sys
from decimal import Decimal

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import load_iris
from sklearn.model_selection import cross_val_score
from sklearn.utils.estimator_checks import parametrize_with_checks

from mlpfit import TopologySearchClassifier, TopologySearchRegressor
from mlpfit.errors import InputError

SMALL = {"l1": "2:4", "l2": 0, "budget": 3}
TINY = {"l1": 3, "l2": 0, "options": {"steps": 12}}


@parametrize_with_checks(
    [TopologySearchRegressor(**TINY), TopologySearchClassifier(**TINY)],
    expected_failed_checks=lambda _: {
        "check_sample_weight_equivalence_on_dense_data": "copies change the folds; weights do not"
    },
)
def test_scikit_learn_conformance(estimator, check):
    check(estimator)


def test_a_frame_with_text_and_gaps_is_learnt_and_matched_by_name(lab):
    X, y = lab.drop(columns="strength"), lab["strength"]
    search = TopologySearchRegressor(**SMALL).fit(X[:150], y[:150])
    assert search.score(X[150:], y[150:]) > 0.9
    np.testing.assert_array_equal(search.predict(X[X.columns[::-1]]), search.predict(X))
    results = pd.DataFrame(search.cv_results_).sort_values("rank_test_score")
    assert results["params"].iloc[0] == search.best_params_
    assert results["mean_test_score"].iloc[0] == search.best_score_ < 0


def test_a_frame_means_what_its_file_would(lab):
    X, y = lab[["water", "age"]].fillna(0.5), lab["strength"]
    X.loc[5, "water"] = X.loc[6, "age"] = np.nan
    untidy = pd.DataFrame(
        {
            "specimen": [f"S{row}" for row in X.index],
            "day": pd.Timestamp("2024-01-01") + pd.to_timedelta(X.index % 2, "D"),
            "water": X.water.map(lambda value: "?" if np.isnan(value) else Decimal(str(value))),
            "age": X.age.fillna(-999),
            "gap": [0.3, 0.1 + 0.2] * 100,
        }
    )
    X["gap"] = 0.3
    with pytest.warns(UserWarning) as caught:
        search = TopologySearchRegressor(**TINY).fit(untidy, y.mask(y.index == 199, -999))
    assert {"'specimen'", "'day'", "-999"} <= {w for c in caught for w in str(c.message).split()}
    clean = TopologySearchRegressor(**TINY).fit(X[:199], y[:199])
    with pytest.warns(UserWarning, match="gap is outside"):
        found = search.predict(untidy.assign(gap=0.3001)[7:199])
    np.testing.assert_allclose(found, clean.predict(X[7:199]), rtol=1e-6)


@pytest.mark.filterwarnings("error::UserWarning")
def test_predict_warns_of_unseen_levels_and_far_rows_but_not_of_gaps(lab):
    X = lab.drop(columns="strength")
    search = TopologySearchRegressor(**TINY).fit(X, lab["strength"])
    search.predict(X)
    with pytest.warns(UserWarning, match="2 of 2 rows .* curing is an unseen category"):
        search.predict(X[:2].assign(curing="mud"))
    with pytest.warns(UserWarning, match="water is outside the training range"):
        search.predict_interval(X[:2].assign(water=9))


def test_a_target_is_not_named_like_an_input(lab):
    X = lab[["water", "age"]].set_axis(["x", "y"], axis=1)
    model = TopologySearchRegressor(**TINY).fit(X[:150], lab.strength[:150].to_numpy()).model_
    check = model.check(X.assign(y_target=lab.strength)[150:])
    assert check.holds and check.scores["r2"][0] > 0.5
    clash = model.model_copy(
        update={"targets": [model.targets[0].model_copy(update={"name": "y"})]}
    )
    with pytest.raises(InputError, match="'y' names both an input and the target"):
        clash.check(X)


def test_a_column_may_have_no_name(lab):
    X = lab[["water", "age"]].set_axis(["", "age"], axis=1)
    assert TopologySearchRegressor(**TINY).fit(X, lab.strength).score(X, lab.strength) > 0.5


@pytest.mark.parametrize("kind", [bool, float])
def test_a_classifier_is_checked_on_its_own_labels(lab, kind):
    rows = lab.assign(strength=(lab.strength > lab.strength.median()).astype(kind))
    X, y = rows.drop(columns="strength"), rows.strength
    search = TopologySearchClassifier(**TINY).fit(X[:150], y[:150])
    check = search.model_.check(rows)
    assert (check.set_aside, check.scores["accuracy"]) == (150, [search.score(X[150:], y[150:])])


@pytest.mark.parametrize("gap", [None, np.nan, pd.NA])
def test_a_missing_label_is_named(lab, gap):
    with pytest.raises(InputError, match=r"label is missing .* rows \[199\]"):
        TopologySearchClassifier().fit(lab[["age"]], pd.Series([*lab.curing[:199], gap]))


@pytest.mark.filterwarnings("ignore:.*unlike the training rows")
@pytest.mark.parametrize("inputs", [["water", "age"], ["water", "age", "curing"]])
def test_shap_explains_predict(lab, inputs):
    import shap

    X = lab.dropna()[inputs]
    search = TopologySearchRegressor(**TINY).fit(X, lab["strength"][X.index])
    explainer = shap.KernelExplainer(search.predict, X[:10])
    shares = explainer.shap_values(X[10:13], silent=True)
    np.testing.assert_allclose(explainer.expected_value + shares.sum(1), search.predict(X[10:13]))


def test_a_fitted_estimator_shows_its_progress_and_writes_its_report(lab, tmp_path, capsys):
    X, y = lab.drop(columns="strength"), lab["strength"]
    TopologySearchRegressor(**TINY).fit(X, y)
    assert capsys.readouterr() == ("", "")
    search = TopologySearchRegressor(**TINY, verbose=True).fit(X, y)
    assert "1/1 best 3:0" in capsys.readouterr().err
    assert "Scores for strength, on 200 rows" in search.report(tmp_path / "new").read_text()


def test_intervals_cover_what_they_promise():
    rng = np.random.default_rng(0)
    X = rng.uniform(-2, 2, (4600, 2))
    y = np.sin(X[:, 0]) + 0.5 * X[:, 1] + rng.normal(0, 0.2, len(X))
    search = TopologySearchRegressor(**SMALL).fit(X[:600], y[:600])
    for coverage in (0.5, 0.9):
        lower, upper = search.predict_interval(X[600:], coverage)
        chance = 3 * np.sqrt(coverage * (1 - coverage) / 600)  # of a quantile of 600 errors
        assert abs(np.mean((lower <= y[600:]) & (y[600:] <= upper)) - coverage) < chance


def test_groups_remove_the_reward_for_memorising():
    rng = np.random.default_rng(0)
    groups = np.repeat(np.arange(15), 8)
    X = rng.normal(size=(15, 4))[groups] + rng.normal(0, 1e-3, (120, 4))
    y = rng.normal(size=15)[groups]
    search = TopologySearchRegressor(l1=8, l2=0)
    assert -search.fit(X, y).best_score_ < 0.2 * y.std()
    assert -search.fit(X, y, groups=groups).best_score_ > 0.8 * y.std()


def test_the_classifier_knows_irises():
    X, y = load_iris(return_X_y=True)
    assert cross_val_score(TopologySearchClassifier(l1=4, l2=0), X, y, cv=3).mean() > 0.93


@pytest.mark.parametrize(
    ("params", "cause"),
    [
        ({"options": {"fold": 3}}, "no option fold"),
        ({"options": {"folds": "many"}}, "--folds"),
        ({"searcher": "magic"}, "magic"),
        ({"budget": 0}, "--budget"),
    ],
)
def test_bad_parameters_are_named(lab, params, cause):
    with pytest.raises(InputError, match=cause):
        TopologySearchRegressor(**params).fit(lab[["water"]], lab["strength"])


def test_by_default_it_leaves_no_files_and_loads_neither_ray_nor_mlflow(tmp_path):
    script = """
import sys, numpy as np, mlpfit
X = np.random.default_rng(0).normal(size=(40, 2))
mlpfit.TopologySearchRegressor(budget=2, l1="1:2", l2=0).fit(X, X.sum(axis=1))
assert not {"ray", "mlflow"} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=True)
    assert not list(tmp_path.iterdir())


def test_on_ray_it_gives_the_same_model_and_tracks_it(lab, tmp_path, monkeypatch, ray_session):
    monkeypatch.chdir(tmp_path)
    X, y = lab.drop(columns="strength"), lab["strength"]
    here = TopologySearchRegressor(**SMALL).fit(X, y)
    on_ray = TopologySearchRegressor(**SMALL, n_jobs=2, out="run").fit(X, y)
    np.testing.assert_array_equal(on_ray.predict(X), here.predict(X))
    assert (tmp_path / "run/report.html").exists()
    assert (tmp_path / "mlruns/mlflow.db").exists()
