"""A row of weight 2 counts as two rows, and one of weight 0 as none."""

from dataclasses import replace

import numpy as np
import pytest
from helpers import job, study_of
from sklearn import metrics

from mlpfit.models.metrics import score
from mlpfit.models.training.baselines import Task, quick_baselines, slow_baselines


def test_weighted_scores_are_scikit_learn_s():
    rng = np.random.default_rng(0)
    truth, predicted, weights = *rng.normal(size=(2, 50, 1)), rng.integers(0, 4, 50)
    scores = score(truth, predicted, weights)
    for name, theirs in [("rmse", metrics.root_mean_squared_error), ("r2", metrics.r2_score)]:
        assert scores[name] == [pytest.approx(theirs(truth, predicted, sample_weight=weights))]
    for name, values in score(truth.repeat(weights, 0), predicted.repeat(weights, 0)).items():
        assert scores[name] == pytest.approx(values)
    classes, chances = rng.integers(0, 3, 50), rng.dirichlet([1, 1, 1], 50)
    expected = metrics.log_loss(classes, chances, sample_weight=weights)
    assert score(classes, chances, weights)["log_loss"] == [pytest.approx(expected)]


@pytest.mark.parametrize("trainer", ["lm", "lbfgs", "scg", "momentum"])
def test_rows_of_weight_zero_have_no_effect(lab, trainer):
    problem = study_of(lab, trainer=trainer, steps=12).problem
    weights = (np.arange(len(problem.inputs)) % 9 > 0) * 3.0
    clean = replace(problem, weights=weights)
    spoilt = replace(clean, targets=problem.targets.mask(weights[:, None] == 0, -999))
    [first], [second] = (p.evaluator("cpu")([job(3)]) for p in (clean, spoilt))
    assert first.outcome.loss == pytest.approx(second.outcome.loss)


@pytest.mark.parametrize("trainer", ["lm", "lbfgs"])
def test_weights_shift_the_class_probabilities(lab, trainer):
    coin = np.random.default_rng(0).choice(["heads", "tails"], len(lab))
    problem = study_of(lab[["age"]].assign(coin=coin), trainer=trainer).problem
    weights = np.where(problem.targets.coin == "heads", 4.0, 1.0)
    problem, share = replace(problem, weights=weights), weights[weights > 1].sum() / weights.sum()
    [trial] = problem.evaluator("cpu")([job(0, decay=20)])
    x = problem.inputs.to_numpy() / 100
    tasks = [Task(x, problem.targets.coin.cat.codes.to_numpy(), weights, x, np.ones(1), 2, 0)]
    baselines = quick_baselines(tasks) | slow_baselines(tasks)
    for chances in (trial.arrays["predictions"], baselines["linear"], baselines["class shares"]):
        assert chances[:, 0].mean() == pytest.approx(share, abs=0.02)
