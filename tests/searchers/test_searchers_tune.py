"""Tune's domains, and the searchers inside a real Tuner."""

import numpy as np
import pytest
from ray import tune

from mlpfit.errors import InputError
from mlpfit.searchers import GridSearcher, SurrogateSearcher, TabuSearcher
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
        tune.quniform(0.1, 0.7, 0.1),
        tune.qloguniform(0.5, 2, 0.5),
        tune.choice([64, 16, 32, 16]),
        tune.choice([0.5, 0.1, 2]),
    ],
)
def test_an_axis_holds_what_tune_itself_would_draw(domain):
    drawn = domain.sample(size=500, random_state=np.random.default_rng(0))
    assert values(domain) == pytest.approx(sorted(set(drawn)))


def test_repeated_choices_count_once():
    assert values(tune.choice(["b", [1], "b", [1], None])) == ["b", [1], None]


@pytest.mark.parametrize(
    "domain",
    [
        tune.loguniform(0.1, 1),
        tune.qrandn(0, 1, 0.5),
        tune.grid_search([1, 2]),
        tune.choice([{"y": tune.randint(0, 2)}]),
        tune.choice([]),
    ],
)
def test_what_cannot_be_listed_is_refused(domain):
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


@pytest.fixture
def fit(ray_session, tmp_path):
    def run(trainable, searcher, space=None, **options):
        config = tune.TuneConfig(search_alg=searcher, reuse_actors=True, **options)
        run_config = tune.RunConfig(storage_path=str(tmp_path), verbose=0)
        return tune.Tuner(
            trainable, param_space=space, tune_config=config, run_config=run_config
        ).fit()

    return run


def test_a_tuner_searches_the_default_grid(fit):
    searcher = TabuSearcher(metric="loss", mode="min", seed=0)
    results = fit(lambda config: {"loss": config["l1"] + config["l2"]}, searcher, num_samples=6)
    assert len({(result.config["l1"], result.config["l2"]) for result in results}) == 6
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
