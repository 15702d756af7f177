import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import pearsonr
from sklearn import metrics

from mlpfit.models.metrics import class_scores, full_score, loss_of, score


@given(st.integers(0, 999))
def test_regression_scores_match_scikit_learn_and_scipy(seed):
    rng = np.random.default_rng(seed)
    truth = rng.normal(5, [1, 300], (40, 2))
    predicted = truth + rng.normal(0, [0.5, 100], truth.shape)
    scores = score(truth, predicted)
    for at, (y, p) in enumerate(zip(truth.T, predicted.T, strict=True)):
        mae = metrics.mean_absolute_error(y, p)
        assert {metric: values[at] for metric, values in scores.items()} == pytest.approx(
            {
                "rmse": metrics.root_mean_squared_error(y, p),
                "mae": mae,
                "rae": 100 * mae / metrics.mean_absolute_error(y, np.full(40, y.mean())),
                "r": pearsonr(y, p).statistic,
                "r2": metrics.r2_score(y, p),
            }
        )


def test_class_scores_match_scikit_learn():
    rng = np.random.default_rng(0)
    truth, chances = rng.integers(0, 3, 50), rng.dirichlet([1, 1, 1], 50)
    scores = score(truth, chances)
    assert scores["log_loss"] == pytest.approx([metrics.log_loss(truth, chances)])
    assert scores["accuracy"] == [metrics.accuracy_score(truth, chances.argmax(1))]


def test_a_zero_denominator_is_undefined():
    varied, constant = np.array([[1.0], [2.0], [4.0]]), np.full((3, 1), 0.1)
    assert np.isnan(score(varied, constant)["r"]).all()
    assert np.isnan([score(constant, varied)[metric] for metric in ("rae", "r", "r2")]).all()


def test_the_loss_is_lower_for_better_and_blind_to_units():
    assert loss_of({"r2": [0.9, 0.7]}, "r2", np.ones(2)) == pytest.approx(0.2)
    assert loss_of({"rmse": [1, 300]}, "rmse", np.array([10, 1000])) == pytest.approx(0.2)
    assert loss_of({"rmse": [300]}, "rmse", np.array([1000])) == 300


@given(st.integers(0, 999), st.integers(2, 4))
def test_reported_class_scores_match_scikit_learn(seed, classes):
    rng = np.random.default_rng(seed)
    truth, weights = rng.permutation(60) % classes, rng.random(60)
    votes = rng.integers(1, 5, (60, classes)) + 2 * np.eye(classes)[truth]  # with ties
    chances = votes / votes.sum(axis=1, keepdims=True)
    pair, given = (truth, chances.argmax(axis=1)), {"sample_weight": weights}
    ranked = chances[:, 1] if classes == 2 else chances
    scores = full_score(truth, chances, weights) | class_scores(truth, chances, weights)
    for metric, expected in {
        "balanced_accuracy": metrics.balanced_accuracy_score(*pair, **given),
        "roc_auc": metrics.roc_auc_score(truth, ranked, multi_class="ovr", **given),
        "precision": metrics.precision_score(*pair, average=None, **given),
        "recall": metrics.recall_score(*pair, average=None, **given),
    }.items():
        np.testing.assert_allclose(scores[metric], expected)
