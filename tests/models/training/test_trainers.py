"""The derivatives against autograd, and every trainer on the same problems with known answers."""

from dataclasses import replace
from itertools import islice

import numpy as np
import pandas as pd
import pytest
import torch
from helpers import job, study_of
from hypothesis import given
from hypothesis import strategies as st
from numpy.linalg import norm
from scipy.optimize import least_squares
from scipy.special import softmax
from sklearn.linear_model import LogisticRegression

from mlpfit.models.data.examples import example_frame
from mlpfit.models.fitted.codings import apply_link
from mlpfit.models.fitted.shape import Shape
from mlpfit.models.training import evaluator
from mlpfit.models.training.objective import Objective, Softmax, Squares, matrices
from mlpfit.models.training.trainers import curvature
from mlpfit.models.training.trainers.catalogue import TRAINERS
from mlpfit.models.training.trainers.kronecker import Kronecker
from mlpfit.models.training.trainers.tuning import Tuning

HEADS = [Squares("identity"), Squares("tanh"), Squares("positive"), Softmax()]
every_trainer = pytest.mark.parametrize("trainer", TRAINERS)


def random_problem(sizes, head, seed=0, rows=30):
    shape, rng = Shape(sizes), np.random.default_rng(seed)
    x = np.vstack([rng.normal(size=(sizes[0], rows)), np.ones(rows)])[None]
    y = rng.normal(size=(1, sizes[-1], rows))
    if isinstance(head, Softmax):
        y = (y == y.max(1, keepdims=True)).astype(float)
    return Objective(shape, x, y, np.ones_like(y), head), shape.draw(rng)[None]


def plain_outputs(objective, weights):
    """The network as torch.nn would write it: [row, output]."""
    signal = torch.tensor(objective.x[0, :-1].T)
    for depth, [matrix] in enumerate(matrices(objective.shape, weights[None])):
        signal = torch.nn.functional.linear(
            signal.tanh() if depth else signal, matrix[:, :-1], matrix[:, -1]
        )
    return signal


def half_error(objective, outputs):
    y = torch.tensor(objective.y[0].T)
    if isinstance(objective.head, Softmax):
        return torch.nn.functional.cross_entropy(outputs, y, reduction="sum")
    return (apply_link(objective.head.link, outputs, torch) - y).square().sum() / 2


def descend(trainer, objective, weights, decay, steps, adapt=False):
    rate, rare = 0.1 / objective.observations, np.zeros((1, objective.shape.sizes[0]))
    tuning = Tuning(np.full_like(weights, decay), adapt, rate, np.array([0.9]), rare)
    with np.errstate(all="ignore"):
        *_, last = islice(TRAINERS[trainer].load()(objective, objective.at(weights), tuning), steps)
    return last, tuning


sizes = st.tuples(st.integers(1, 4), st.lists(st.integers(1, 4), max_size=2), st.integers(2, 3))
problems = st.builds(
    random_problem,
    sizes.map(lambda s: (s[0], *s[1], s[2])),
    st.sampled_from(HEADS),
    st.integers(0, 99),
)


@given(problems)
def test_error_and_gradient_match_autograd(problem):
    objective, weights = problem
    free = torch.tensor(weights[0], requires_grad=True)
    cost = half_error(objective, plain_outputs(objective, free)) + 0.3 * free.square().sum() / 2
    point = objective.at(weights)
    assert point.cost(0.3)[0] == pytest.approx(2 * cost.item())
    expected = torch.autograd.grad(cost, free)[0]
    np.testing.assert_allclose(objective.gradient(point, 0.3)[0], expected, atol=1e-9)


@given(problems)
def test_curvature_is_autograd_s_gauss_newton_matrix(problem):
    objective, weights = problem
    free = torch.tensor(weights[0])
    jacobian_of, outputs = torch.autograd.functional.jacobian, plain_outputs(objective, free)
    if isinstance(objective.head, Softmax):
        jacobian = jacobian_of(lambda w: plain_outputs(objective, w).flatten(), free)
        inner = torch.block_diag(*(p.diag() - p.outer(p) for p in outputs.softmax(1)))
    else:
        link = objective.head.link
        jacobian = jacobian_of(
            lambda w: apply_link(link, plain_outputs(objective, w), torch).flatten(), free
        )
        inner = torch.eye(len(jacobian)).double()
    ours = curvature.curvature(objective, objective.at(weights), max_rows=1000, step=1)[0]
    np.testing.assert_allclose(np.triu(ours), (jacobian.T @ inner @ jacobian).triu(), atol=1e-9)


@pytest.mark.parametrize(
    ("head", "max_rows"), [(HEADS[0], 100), (Softmax(), 100), (Softmax(), 400)]
)
def test_estimated_curvature_is_unbiased(head, max_rows):
    objective, weights = random_problem((3, 4, 3), head, rows=200)
    point = objective.at(weights)
    exact = curvature.curvature(objective, point, 600, 1)
    samples = np.concatenate(
        [curvature.curvature(objective, point, max_rows, step) for step in range(200)]
    )
    assert norm(samples[0] - exact) > 0.02 * norm(exact) > norm(samples.mean(0) - exact)
    arrays = (objective.x, objective.y, objective.row_weights)
    in_torch = Objective(objective.shape, *map(torch.tensor, arrays), head)
    sample = curvature.curvature(in_torch, in_torch.at(torch.tensor(weights)), max_rows, 0)
    np.testing.assert_allclose(sample[0].triu(), samples[0], atol=1e-9)


@every_trainer
def test_without_hidden_layers_it_finds_the_ridge_solution(trainer):
    objective, weights = random_problem((4, 1), HEADS[0])
    design = objective.x[0].T
    ridge = np.linalg.solve(design.T @ design + 2 * np.eye(5), design.T @ objective.y[0, 0])
    last, _ = descend(trainer, objective, weights, 2.0, 300)
    np.testing.assert_allclose(last.weights[0], ridge, atol=1e-5)


@every_trainer
def test_with_classes_it_finds_logistic_regression(trainer):
    objective, weights = random_problem((2, 3), Softmax())
    design, classes = objective.x[0].T, objective.y[0].argmax(0)
    reference = LogisticRegression(C=1, fit_intercept=False, tol=1e-9).fit(design, classes)
    last, _ = descend(trainer, objective, weights, 1.0, 400)
    np.testing.assert_allclose(
        softmax(last.outputs[0], 0).T, reference.predict_proba(design), atol=1e-4
    )


@every_trainer
def test_with_a_hidden_layer_it_ends_where_scipy_cannot_improve(trainer):
    objective, weights = random_problem((2, 3, 1), HEADS[0])

    def residuals(w):
        errors = plain_outputs(objective, torch.tensor(w))[:, 0].numpy() - objective.y[0, 0]
        return np.r_[errors, 0.5**0.5 * w]

    last, _ = descend(trainer, objective, weights, 0.5, 100 if trainer == "lm" else 1000)
    polished = least_squares(residuals, last.weights[0], method="lm")
    assert last.cost(0.5).item() == pytest.approx(2 * polished.cost, rel=1e-4)


@pytest.mark.parametrize("trainer", ["lm", "lbfgs"])
def test_the_decay_settles_on_the_noise_variance_over_the_weight_variance(trainer):
    objective, weights = random_problem((100, 1), HEADS[0], rows=1500)
    rng = np.random.default_rng(1)
    true = rng.normal(0, 0.5, 100)
    objective.y[0, 0] = true @ objective.x[0, :-1] + rng.normal(0, 2, 1500)
    _, tuning = descend(trainer, objective, weights, 0.3, 60, adapt=True)
    inflation = (1500 / 1400) ** 2
    expected = inflation * 2**2 / np.mean(true**2)
    assert tuning.decay[0, -1].item() == pytest.approx(expected, rel=0.25)
    of_input, strong = tuning.decay[0, :-1], abs(true) > 0.5
    np.testing.assert_allclose(np.median((of_input * true**2)[strong]), inflation * 2**2, rtol=0.15)


@pytest.mark.parametrize("trainer", ["lm", "lbfgs"])
def test_inputs_that_carry_only_noise_are_silenced(trainer):
    rng = np.random.default_rng(0)
    rows = pd.DataFrame(rng.normal(size=(400, 24))).add_prefix("x")
    rows["y"] = np.sin(2 * rows.x0) + rows.x1 * np.tanh(rows.x2) + rng.normal(0, 0.1, 400)
    problem = study_of(rows, trainer=trainer).problem
    evaluate = problem.evaluator("cpu")
    [trial] = evaluate([job(8)])
    [(first_layer, _), _] = problem.shape(trial.job).layers(trial.arrays["weights"])
    sizes = np.linalg.norm(first_layer, axis=1).mean(axis=0)
    assert sizes[3:].mean() < 0.15 * sizes[:3].min()
    for degree in (40, 60, 80):  # one decay for all weights
        assert trial.outcome.loss < 0.8 * evaluate([job(8, decay=degree)])[0].outcome.loss


def test_the_kronecker_approximation_is_exact_for_a_linear_model():
    objective, weights = random_problem((4, 1), HEADS[0])
    decay = np.array([[1, 30, 2, 0.5, 4]])
    design = objective.x[0].T
    shares = np.linalg.solve(design.T @ design + np.diag(decay[0]), design.T @ design).diagonal()
    found = Kronecker(objective, objective.at(weights), decay).effective_weights()
    np.testing.assert_allclose(found[0], shares / (1 + shares.sum() / 30))


@every_trainer
def test_padded_batches_equal_lone_topologies(lab, trainer):
    evaluate = study_of(lab, trainer=trainer, steps=8).problem.evaluator("cpu")
    jobs = [job(2), job(4), job(3, 2), job(1, 4), job(7, 1), job(0)]
    together = {trial.job: trial for trial in evaluate(jobs)}
    for one in jobs:
        [alone] = evaluate([one])
        assert together[one].outcome.weights == alone.outcome.weights
        assert together[one].outcome.loss == pytest.approx(alone.outcome.loss, rel=2e-3)
        np.testing.assert_allclose(
            together[one].arrays["weights"], alone.arrays["weights"], atol=0.02
        )


@every_trainer
@pytest.mark.parametrize("target", ["strength", "curing"])
def test_torch_which_a_gpu_uses_trains_as_numpy_does(lab, trainer, target):
    rows = lab[[*lab.columns.drop(target), target]]
    limits = {"lower": (-100,)} if target == "strength" else {}
    problem = study_of(rows, trainer=trainer, steps=11, min_change=1e-9, **limits).problem
    [expected], [trial] = (problem.evaluator(device)([job(3, 2)]) for device in ("cpu", "cpu:0"))
    assert expected.arrays["weights"].dtype == expected.arrays["decays"].dtype == np.float32
    assert trial.outcome.loss == pytest.approx(expected.outcome.loss, rel=1e-2)
    np.testing.assert_allclose(trial.arrays["decays"], expected.arrays["decays"], rtol=0.05)


@every_trainer
def test_a_network_comes_out_the_same_alone_and_among_its_folds(lab, trainer):
    evaluate = study_of(lab, trainer=trainer, steps=12, restarts=2).problem.evaluator("cpu")
    for one in (job(4, 3), replace(job(2), recipe="fine")):
        apart = [net for at in range(10) for net in evaluate.networks(one, range(at, at + 1))]
        [whole], joined = evaluate([one]), evaluate.trial(one, apart)
        assert joined.outcome == whole.outcome
        np.testing.assert_array_equal(joined.arrays["weights"], whole.arrays["weights"])


@pytest.mark.parametrize("room", [3, 0])
def test_a_batch_halves_until_it_fits_in_memory(lab, monkeypatch, room):
    evaluate, train, batches = study_of(lab, steps=4).problem.evaluator("cpu"), evaluator.train, []
    expected = evaluate([job(2), job(3)])

    def cramped(objective, *rest):
        batches.append(len(objective.x))
        if len(objective.x) > room:
            raise MemoryError
        return train(objective, *rest)

    monkeypatch.setattr(evaluator, "train", cramped)
    trials = evaluate([job(2), job(3)])
    assert batches[:3] == [10, 5, 2]
    for trial, whole in zip(trials, expected, strict=True):
        assert trial.outcome.loss == (pytest.approx(whole.outcome.loss, 1e-3) if room else np.inf)


def test_auto_is_lbfgs_but_for_small_networks_of_the_exact_recipe(lab):
    jobs = [job(4), replace(job(4), recipe="exact"), replace(job(40, 40), recipe="exact")]
    for option, names in {"auto": ["lbfgs", "lm", "lbfgs"], "scg": ["scg"] * 3}.items():
        problem = study_of(lab, trainer=option).problem
        assert [problem.trainer(one) for one in jobs] == [TRAINERS[name] for name in names]


def test_restarts_keep_the_lowest_training_error(lab):
    def final_error(restarts):
        study = study_of(lab, validation="none", trainer="lbfgs", steps=20, restarts=restarts)
        return study.problem.evaluator("cpu")([job(3, decay=20)])[0].curve[-1]

    assert final_error(8) < final_error(1)


@pytest.mark.parametrize("stop", [{"min_change": 0.05}, {"min_error": 0.5}, {"snrf_stop": True}])
def test_each_stop_ends_training_early(stop):
    def curve(**options):
        study = study_of(example_frame("noisy_sine"), validation="none", steps=60, **options)
        return study.problem.evaluator("cpu")([job(6)])[0].curve

    stopped, whole = curve(**stop), curve()
    assert len(stopped) < 30 < len(whole)
    assert stopped == whole[: len(stopped)]


def test_a_stopped_network_keeps_its_decay_whatever_its_batch_mates_do(lab, monkeypatch):
    evaluate = study_of(lab, trainer="lm", min_error=0.2).problem.evaluator("cpu")
    [together] = evaluate([job(3)])
    monkeypatch.setattr(evaluator, "CPU_MEMORY", 1)
    [alone] = evaluate([job(3)])
    assert len(alone.curve) < 24
    np.testing.assert_allclose(together.arrays["decays"], alone.arrays["decays"], rtol=1e-2)


def test_a_diverging_trial_is_a_failure(lab):
    [trial] = study_of(lab, trainer="momentum").problem.evaluator("cpu")([job(3, rate=50.0)])
    assert trial.outcome.failed
    assert "diverged" in trial.error


def test_a_sparse_network_stays_sparse_and_still_finds_a_pair():
    rng = np.random.default_rng(0)
    rows = pd.DataFrame(rng.uniform(-1, 1, (400, 4)), columns=list("abcd"))
    problem = study_of(rows.assign(y=rows.a * rows.b + (rows.c > 0))).problem
    evaluate = problem.evaluator("cpu")
    [trial] = evaluate([sparse := replace(job(20, 5), recipe="sparse")])
    assert trial.scores["r2"][0] > 0.9
    for weights in evaluate([trial.refit_job()])[0].arrays["weights"]:
        first, _ = problem.shape(sparse).layers(weights)[0]
        sees = first.reshape(20, 4, -1).any(axis=2)
        assert sees.sum(axis=1).tolist() == [2] * 20
        assert sees.sum(axis=0).tolist() == [10] * 4
