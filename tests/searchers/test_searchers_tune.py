"""Tune's domains, and the searchers inside a real Tuner."""

import math
import os
from random import Random
from statistics import median

import numpy as np
import pytest
import ray
from hypothesis import given
from hypothesis import strategies as st
from ray import tune
from ray.tune.execution.tune_controller import _get_max_pending_trials
from ray.tune.schedulers import ASHAScheduler
from ray.tune.search import ConcurrencyLimiter, Repeater, SearchGenerator
from ray.util import placement_group, remove_placement_group
from scipy.stats import ks_2samp

from mlpfit.errors import InputError
from mlpfit.searchers import (
    AnnealingSearcher,
    GridSearcher,
    HillClimbSearcher,
    RandomSearcher,
    SurrogateSearcher,
    TabuSearcher,
)
from mlpfit.searchers.domains import Domains


def values(domain):
    domains = Domains({"x": domain})
    return [domains.config(cell)["x"] for cell in domains.space]


@pytest.mark.parametrize(
    "domain",
    [
        tune.randint(-2, 3),
        tune.lograndint(1, 6),
        tune.qrandint(1, 5),
        tune.qrandint(3, 20, 5),
        pytest.param(
            tune.quniform(0.1, 0.7, 0.1),
            marks=pytest.mark.skipif(ray.__version__ < "2.61", reason="it never draws 0.7"),
        ),
        tune.qloguniform(0.5, 2, 0.5),
        tune.choice([64, 16, 32, 16]),
        tune.choice([0.5, 0.1, 2]),
        tune.choice(np.array([64, 16, 32, 16])),
    ],
)
def test_an_axis_holds_what_tune_itself_would_draw(domain):
    drawn = domain.sample(size=500, random_state=np.random.default_rng(0))
    assert values(domain) == pytest.approx(sorted(set(drawn)))


@pytest.mark.parametrize(
    "domain",
    [
        tune.uniform(-3, 5),
        tune.loguniform(1e-12, 10),
        tune.randn(10, 2),
        tune.qrandn(1, 2, 0.25),
        tune.lograndint(1, 10**6),
        tune.qlograndint(8, 1024, 8),
        tune.qloguniform(1e-3, 1, 1e-3),
    ],
)
def test_draws_follow_tune_s_own_distribution(domain):
    searcher = RandomSearcher({"x": domain, "other": tune.uniform(0, 1)}, "loss", "min")
    ours = [searcher.suggest(str(trial))["x"] for trial in range(500)]
    theirs = domain.sample(size=2000, random_state=np.random.default_rng(0))
    assert ks_2samp(np.round(ours, 14), np.round(theirs, 14)).statistic < 0.11


@pytest.mark.parametrize("domain", [tune.loguniform(1, 10**5), tune.lograndint(1, 10**5)])
def test_a_step_on_a_log_scale_is_a_factor(domain):
    space = Domains({"x": domain}).space
    for centre in (100, 10_000):
        factors = [cell["x"] / centre for cell in space.neighbours(space.cell({"x": centre}))]
        assert factors == pytest.approx([10**-0.25, 10**0.25], rel=0.02)


@given(st.integers(), st.sampled_from([tune.uniform(-1e6, 3), tune.loguniform(1e-9, 7)]))
def test_a_step_there_and_back_meets_the_same_cell(seed, domain):
    space = Domains({"x": domain}).space
    cell = space.draw(Random(seed))
    around = [other for other in space.neighbours(cell) if domain.lower < other["x"] < domain.upper]
    assert all(cell in space.neighbours(other) for other in around)


@pytest.mark.parametrize(
    ("point", "message"),
    [
        ({"x": 2, "n": 1, "act": "a"}, "x=2 lies outside"),
        ({"x": 0, "n": 1.5, "act": "a"}, "n=1.5 lies outside"),
        ({"x": 0, "n": 1, "act": "z"}, "act='z' lies outside"),
        ({"x": 0, "n": 1}, "no value for act"),
    ],
)
def test_a_point_outside_the_space_is_refused(point, message):
    space = {"x": tune.uniform(0, 1), "n": tune.randint(0, 3), "act": tune.choice(["a", "b"])}
    with pytest.raises(InputError, match=message):
        TabuSearcher(space, "loss", "min").add_evaluated_point(point, 1.0)


MIXED = {
    "rate": tune.loguniform(1e-6, 1),
    "shift": tune.uniform(-2, 2),
    "depth": tune.randint(1, 9),
    "act": tune.choice(["tanh", "relu", "gelu"]),
}


def bowl(config):
    rate, shift, depth, act = (config[axis] for axis in MIXED)
    return (math.log10(rate) + 4) ** 2 + (shift - 1) ** 2 + (depth - 3) ** 2 / 4 + (act != "relu")


def losses_of(searcher, trials, workers=1):
    """Play Tune's part: whenever a worker is free it gets a trial, and the oldest ends first."""
    searcher.set_search_properties("loss", "min", MIXED)
    losses = []
    for trial in range(trials):
        if trial >= workers:
            searcher.on_trial_complete(str(trial - workers), {"loss": losses[trial - workers]})
        losses.append(bowl(searcher.suggest(str(trial))))
    return losses


def test_the_surrogate_s_regret_is_under_half_of_tpe_s():
    optuna_search = pytest.importorskip("ray.tune.search.optuna").OptunaSearch
    ours, theirs = (
        median(min(losses_of(kind(seed=seed), 40)) for seed in range(5))
        for kind in (SurrogateSearcher, optuna_search)
    )
    assert ours < theirs / 2


@pytest.mark.parametrize("kind", [SurrogateSearcher, TabuSearcher, HillClimbSearcher])
def test_32_workers_still_learn(kind):
    ours, chance = (
        median(min(losses_of(k(seed=seed), 200, workers=32)) for seed in range(3))
        for k in (kind, RandomSearcher)
    )
    assert ours < chance


@pytest.mark.parametrize("kind", [SurrogateSearcher, TabuSearcher, AnnealingSearcher])
def test_a_warm_start_guides_the_search(kind):
    searcher, space, rng = kind(), Domains(MIXED), Random(0)
    points = [space.config(space.space.draw(rng)) for _ in range(40)]
    for point in points:
        searcher.add_evaluated_point(point, bowl(point))
    assert min(losses_of(searcher, 8)) < median(map(bowl, points)) / 4


def test_repeated_choices_count_once():
    assert values(tune.choice(["b", [1], "b", [1], None])) == ["b", [1], None]


@pytest.mark.parametrize(
    "domain",
    [
        tune.sample_from(lambda config: 1),
        tune.grid_search([1, 2]),
        tune.choice([{"y": tune.randint(0, 2)}]),
        tune.choice([]),
    ],
)
def test_what_cannot_be_searched_is_refused(domain):
    with pytest.raises(InputError, match="x "):
        values(domain)


def test_a_missing_or_unknown_mode_is_refused():
    with pytest.raises(InputError, match="a metric and a mode"):
        TabuSearcher().suggest("trial")
    with pytest.raises(InputError, match="'min' or 'max'"):
        TabuSearcher(metric="loss", mode="lowest")


def test_a_space_of_constants_is_refused():
    with pytest.raises(InputError, match="nothing to search"):
        GridSearcher({"x": 1})


def test_two_spaces_are_one_too_many():
    space = {"x": tune.randint(0, 2)}
    assert not GridSearcher(space).set_search_properties("loss", "min", space)


def test_numpy_s_numbers_serve_as_seeds(tmp_path):
    ours, plain = (TabuSearcher(MIXED, "loss", "min", seed) for seed in (np.int64(3), 3))
    assert ours.suggest("first") == plain.suggest("first")
    ours.save(tmp_path / "state")


def in_a_tuner(searcher):
    """How many pending trials a starting Tuner allows this searcher."""
    searcher.set_search_properties("loss", "min", MIXED, num_samples=-1)
    return _get_max_pending_trials(SearchGenerator(searcher))


def test_a_user_s_own_limit_on_pending_trials_stands(monkeypatch):
    assert in_a_tuner(ConcurrencyLimiter(TabuSearcher(), 20)) == 20
    monkeypatch.setenv("TUNE_MAX_PENDING_TRIALS_PG", "3")
    assert in_a_tuner(searcher := TabuSearcher()) == 3
    assert searcher.suggest("first")
    assert os.environ["TUNE_MAX_PENDING_TRIALS_PG"] == "3"


@pytest.mark.parametrize(("places", "queue"), [(2, 1), (32, 9)])
def test_all_places_are_filled_and_few_trials_wait(ray_session, places, queue):
    searcher, groups = SurrogateSearcher(), []
    assert in_a_tuner(searcher) > places
    for _ in range(16):  # as in Tune's loop: all suggestions on offer, then a group for each
        while searcher.suggest(str(len(searcher.running))):
            pass
        groups += [
            placement_group([{"CPU": 2 / places}]) for _ in [*searcher.running][len(groups) :]
        ]
        assert all(group.wait(60) for group in groups[:places])
    for group in groups:
        remove_placement_group(group)
    assert len(groups) == places + queue
    assert "TUNE_MAX_PENDING_TRIALS_PG" not in os.environ


@pytest.fixture
def fit(ray_session, tmp_path):
    def run(trainable, searcher, space=None, **options):
        config = tune.TuneConfig(search_alg=searcher, reuse_actors=True, **options)
        run_config = tune.RunConfig(storage_path=str(tmp_path), verbose=0)
        return tune.Tuner(
            trainable, param_space=space, tune_config=config, run_config=run_config
        ).fit()

    return run


def test_a_tuner_repeats_trials_on_the_default_grid(fit):
    searcher = Repeater(TabuSearcher(metric="loss", mode="min", seed=0), repeat=2)
    results = fit(lambda config: {"loss": config["l1"] + config["l2"]}, searcher, num_samples=8)
    assert len({(result.config["l1"], result.config["l2"]) for result in results}) == 4
    assert not results.errors


def test_a_tuner_uses_up_a_space_of_its_own_despite_failures(fit):
    def score(config):
        layers, act = config["net"]["layers"], config["act"]
        if (layers, act) == ([4], abs):
            raise RuntimeError("diverged")
        return {"score": float("nan") if layers == [8] else act(sum(layers)) + config["bonus"]}

    space = {
        "net": {"layers": tune.choice([[4], [8], [8, 8]])},
        "act": tune.choice([abs, np.sqrt]),
        "bonus": 1,
    }
    options = {"metric": "score", "mode": "max", "num_samples": -1, "max_concurrent_trials": 2}
    results = fit(score, SurrogateSearcher(), space, **options)
    assert (len(results), results.num_errors) == (6, 1)
    assert results.get_best_result().metrics["score"] == 17


def test_a_tuner_with_asha_and_a_limiter_is_restored(ray_session, tmp_path):
    def train(config):
        for epoch in (1, 2, 3, 4):
            tune.report({"loss": math.log(config["rate"]) ** 2 + config["shift"] ** 2 + 1 / epoch})

    class Interrupt(tune.Callback):
        def on_trial_complete(self, iteration, trials, trial, **info):
            if sum(trial.is_finished() for trial in trials) >= 3 and not stopped.exists():
                stopped.touch()
                raise KeyboardInterrupt

    stopped, first = tmp_path / "stopped", {"rate": 0.5, "shift": 0.0, "depth": 2, "act": "relu"}
    config = tune.TuneConfig(
        search_alg=ConcurrencyLimiter(SurrogateSearcher(points_to_evaluate=[first]), 1),
        scheduler=ASHAScheduler(max_t=4, reduction_factor=2),
        metric="loss",
        mode="min",
        num_samples=14,
        reuse_actors=True,
    )
    run = tune.RunConfig(name="run", storage_path=tmp_path, verbose=0, callbacks=[Interrupt()])
    with pytest.raises(KeyboardInterrupt):
        tune.Tuner(train, param_space=MIXED, tune_config=config, run_config=run).fit()
    results = tune.Tuner.restore(str(tmp_path / "run"), train, param_space=MIXED).fit()
    assert len({repr(result.config) for result in results}) == 14
    assert first in [result.config for result in results]
    assert min(result.metrics["training_iteration"] for result in results) < 4
