"""What every searcher promises, checked through the interface that Ray Tune uses."""

import inspect
import math
import pickle
from itertools import count
from random import Random
from typing import get_type_hints

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from ray import tune
from ray.tune.search import Repeater, Searcher

from mlpfit import searchers
from mlpfit.errors import InputError
from mlpfit.searchers.base import StrategySearcher
from mlpfit.searchers.catalogue import STRATEGIES

SMALL = {"l1": tune.randint(1, 7), "l2": tune.randint(0, 6)}
MIXED = {
    "rate": tune.loguniform(1e-5, 0.1),
    "shift": tune.randn(0, 1),
    "drop": tune.quniform(0, 0.5, 0.1),
    "net": {"width": tune.lograndint(8, 512), "act": tune.choice(["tanh", "relu", "gelu"])},
}
DECISIVE = {"autofit", "snrf"}  # these make a choice and finish, and draw nothing at random


@pytest.fixture(scope="module", params=STRATEGIES)
def kind(request):
    if request.param == "tpe":
        pytest.importorskip("optuna")
    public = [getattr(searchers, name) for name in searchers.__all__]
    adapted = type("Adapted", (StrategySearcher,), {"strategy": request.param})
    return next((kind for kind in public if kind.strategy == request.param), adapted)


def make(kind, space=SMALL, **options):
    return kind(space, **{"metric": "loss", "mode": "min"} | options)


def report(loss):
    return {"result": {"loss": loss, "signal": 2}}


def bowl(config):
    return report(1 + (config["l1"] - 4) ** 2 + 1.1 * (config["l2"] - 2) ** 2)


def scrambled(config):
    return report(Random(repr(config)).choice([-2, -1, 0.5, 0.5, 3, math.nan]))


def drive(searcher, train=bowl, limit=100, slots=1, order=0, ids=count()):  # noqa: B008
    """Play Tune's part, finishing trials in random order. Returns the suggestions."""
    suggested, running, rng = [], {}, Random(order)
    while len(suggested) < limit or running:
        trial = f"trial-{next(ids)}"
        free = len(running) < slots and len(suggested) < limit
        config = searcher.suggest(trial) if free else None
        if config == Searcher.FINISHED:
            assert not running
            break
        if config is None:
            assert running, "it waits, though nothing is running"
            trial = rng.choice(list(running))
            searcher.on_trial_complete(trial, **train(running.pop(trial)))
        else:
            running[trial] = config
            suggested.append(config)
    return suggested


def distinct(configs):
    return len({repr(config) for config in configs})


def test_its_class_spells_out_the_settings_of_its_strategy(kind):
    def settings_of(function, skipped):
        types, parameters = get_type_hints(function), inspect.signature(function).parameters
        return {
            name: (types[name], parameter.default)
            for name, parameter in parameters.items()
            if name not in skipped
        }

    shared = inspect.signature(StrategySearcher.__init__).parameters
    expected = settings_of(STRATEGIES[kind.strategy].load(), ["search"])
    assert settings_of(kind.__init__, shared) == expected
    assert list(inspect.signature(kind.__init__).parameters)[: len(shared)] == list(shared)
    assert kind.__name__ in searchers.__all__ or kind.strategy == "tpe"  # Ray has its own
    for name in expected:
        assert f"{name}: " in kind.__doc__
        with pytest.raises(InputError, match=f"cannot take {name}=None"):
            kind(**{name: None})


def test_it_searches_the_default_grid(kind):
    searcher = kind(metric="loss", mode="min", seed=0)
    assert isinstance(searcher, Searcher)
    configs = drive(searcher, limit=12)
    assert len(configs) >= 10
    assert all(config.keys() == {"l1", "l2"} for config in configs)
    assert all(1 <= config["l1"] <= 20 and 0 <= config["l2"] <= 20 for config in configs)


@settings(max_examples=8)
@given(st.lists(st.integers(1, 3), min_size=1, max_size=3), st.booleans(), st.integers(0, 99))
def test_it_uses_up_any_space_without_repeats(kind, sizes, layered, seed):
    names = ("l1", "l2", "decay") if layered else "abc"
    space = {name: tune.randint(0, size) for name, size in zip(names, sizes, strict=False)}
    searcher = make(kind, space, seed=seed)
    configs = drive(searcher, scrambled, slots=3)
    assert distinct(configs) == len(configs) > 0
    assert len(configs) == math.prod(sizes) or kind.strategy in DECISIVE
    assert searcher.suggest("one more") == Searcher.FINISHED


def test_finishing_order_does_not_matter_while_a_batch_feeds_all_workers(kind):
    slots = 1 if kind.strategy in ("annealing", "tpe") else 4
    alone = drive(make(kind))
    assert all(drive(make(kind), slots=slots, order=order) == alone for order in (1, 2))


@pytest.mark.parametrize("space", [None, MIXED], ids=["grid", "mixed"])
def test_32_workers_are_never_left_idle(kind, space):
    searcher, running, rng = make(kind, space), {}, Random(0)
    for trial in range(45):
        if len(running) == 32:
            done = rng.choice(list(running))
            searcher.on_trial_complete(done, **scrambled(running.pop(done)))
        config = searcher.suggest(str(trial))
        if config is None:
            assert kind.strategy in DECISIVE
            break
        assert config not in (Searcher.FINISHED, *running.values())
        running[str(trial)] = config


@pytest.mark.parametrize("failure_comes_last", [False, True])
def test_a_repeater_s_mean_counts_whichever_repeat_failed(kind, failure_comes_last):
    repeater, configs = Repeater(make(kind, SMALL), repeat=2, set_index=False), []
    for trial in range(0 if kind.strategy == "snrf" else 12):  # a Repeater drops the signal
        configs.append(repeater.suggest(f"{trial}a"))
        if configs[-1] == Searcher.FINISHED:
            configs.pop()
            break
        repeater.suggest(f"{trial}b")
        ends = [(f"{trial}a", {"error": True}), (f"{trial}b", bowl(configs[-1]))]
        for name, end in reversed(ends) if failure_comes_last else ends:
            repeater.on_trial_complete(name, **end)
    assert configs == drive(make(kind), limit=len(configs))


def test_given_points_come_first_and_exactly(kind):
    points = [
        {"rate": 0.003, "shift": -7.5, "net": {"width": 100, "act": "relu"}, "drop": 0.1 + 0.2},
        {"rate": 0.1, "net/width": 8},
    ]
    searcher = kind(points_to_evaluate=points)
    searcher.set_search_properties("loss", "min", MIXED)
    first, second, *rest = drive(searcher, scrambled, limit=8)
    assert first == points[0] | {"drop": 0.3}
    assert (second["rate"], second["net"]["width"]) == (0.1, 8)
    assert distinct([first, second, *rest]) == 8


def test_evaluated_points_are_not_tried_again_and_survive_a_restore(kind, tmp_path):
    def warmed():
        searcher = kind()
        for l1 in range(1, 7):
            searcher.add_evaluated_point({"l1": l1, "l2": 2}, -l1, error=l1 == 3)
        searcher.set_search_properties("loss", "max", SMALL)
        return searcher

    configs = drive(warmed(), limit=10)
    assert configs
    assert all(config["l2"] != 2 for config in configs)
    warmed().save(tmp_path / "state")
    restored = make(kind, mode="max")
    restored.restore(tmp_path / "state")
    assert drive(restored, limit=10) == configs


def test_the_seed_matters_to_those_that_draw(kind):
    paths = [drive(make(kind, seed=seed), limit=8) for seed in range(4)]
    assert (distinct(paths) == 1) == (kind.strategy in {"grid", *DECISIVE})


def test_max_mirrors_min(kind):
    def upside_down(config):
        return report(-bowl(config)["result"]["loss"])

    assert drive(make(kind, mode="max"), upside_down) == drive(make(kind))


@pytest.mark.parametrize(
    "failure",
    [{"error": True}, {"result": {}}, report(math.nan), report(None), report(-math.inf)],
    ids=["error", "no metric", "nan", "none", "endless"],
)
def test_a_failed_trial_is_the_worst(kind, failure):
    def path(bad):
        return drive(make(kind), lambda config: bad if config["l1"] % 2 else bowl(config), limit=20)

    assert path(failure) == path(report(1e300))


def test_it_survives_when_every_trial_fails(kind):
    configs = drive(make(kind), lambda config: {"error": True})
    assert len(configs) == 36 or kind.strategy in DECISIVE
    assert distinct(configs) == len(configs)


def test_the_tuner_may_supply_space_metric_and_mode(kind):
    searcher = kind()
    assert searcher.set_search_properties("loss", "min", SMALL)
    assert drive(searcher) == drive(make(kind))


def test_it_takes_nested_constant_and_unhashable_values(kind):
    space = {
        "net": {"layers": tune.choice([[8], [8, 8]]), "act": tune.choice(["tanh", None])},
        "rate": tune.quniform(0.1, 0.3, 0.1),
        "epochs": 5,
    }
    allowed = [
        {"net": {"layers": layers, "act": act}, "rate": rate, "epochs": 5}
        for layers in ([8], [8, 8])
        for act in ("tanh", None)
        for rate in (0.1, 0.2, 0.3)
    ]
    configs = drive(make(kind, space), scrambled)
    assert all(config in allowed for config in configs)
    assert distinct(configs) == 12 or kind.strategy in DECISIVE


@pytest.mark.parametrize("sizes", [[10**9], [1000] * 3, [2] * 30], ids=["line", "cube", "bits"])
def test_a_billion_cells_are_no_trouble(kind, sizes):
    space = {f"x{n}": tune.randint(0, size) for n, size in enumerate(sizes)}
    assert distinct(drive(make(kind, space), scrambled, limit=15)) == 15


def test_it_keeps_within_continuous_and_logarithmic_domains(kind):
    configs = drive(make(kind, MIXED), scrambled, limit=20)
    assert distinct(configs) == 20
    for config in configs:
        assert type(config["rate"]) is float and 1e-5 <= config["rate"] <= 0.1
        assert type(config["net"]["width"]) is int and 8 <= config["net"]["width"] < 512


@pytest.mark.parametrize("reports_later", [True, False])
def test_a_restored_search_goes_on_as_if_unbroken(kind, tmp_path, reports_later):
    first = make(kind, seed=3)
    before = drive(first, limit=5)
    in_flight = first.suggest("in flight")
    first.save(tmp_path / "state")

    second = make(kind)
    second.restore(tmp_path / "state")
    if reports_later:
        second.on_trial_complete("in flight", **bowl(in_flight))
        before.append(in_flight)
    assert before + drive(second) == drive(make(kind, seed=3))


def test_it_can_be_pickled_in_mid_search_as_the_tuner_does():
    searcher = make(searchers.TabuSearcher)
    drive(searcher, limit=5)
    assert drive(pickle.loads(pickle.dumps(searcher))) == drive(searcher)
