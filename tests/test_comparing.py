"""`compare_searchers`, on a user's own objectives and tables."""

import json
import math
import os
from contextlib import nullcontext
from random import Random

import pandas as pd
import pytest
from helpers import store_in, tracked_runs
from ray import tune
from ray.tune.search import ConcurrencyLimiter, Searcher

from mlpfit import compare_searchers
from mlpfit.cli import run
from mlpfit.errors import InputError, MlpfitError
from mlpfit.searchers import GridSearcher, TabuSearcher

SPACE = {"rate": tune.loguniform(1e-5, 1), "net": {"act": tune.choice(["tanh", "relu"])}}
LINE = {"x": tune.randint(0, 30)}
SCORES = pd.DataFrame(
    {"depth": depth, "act": act, "rate": rate, "score": 50 - abs(depth - 6) - len(act) - rate}
    for depth in range(1, 9)
    for act in ("elu", "relu")
    for rate in (0.5, 0.25)
)


def bowl(config):
    return (math.log10(config["rate"]) + 2) ** 2 + (config["net"]["act"] == "tanh")


class Dice(Searcher):
    """A searcher of a user's own, which may repeat itself."""

    def __init__(self, seed=0, sides=30, mode=None):
        super().__init__(metric=mode and "points", mode=mode)
        self.seed, self.sides = seed, sides

    def suggest(self, trial_id):
        return {"x": Random(f"{self.seed} {trial_id}").randrange(self.sides)}

    def on_trial_complete(self, trial_id, result=None, error=False):
        assert not self.mode or result["points"] <= 0


def test_each_configuration_is_evaluated_once_and_the_counts_are_right():
    def objective(config):
        calls.append(config["x"])
        return {"loss": 1 + abs(config["x"] - 11)}

    calls = []
    found = compare_searchers(objective, LINE, [GridSearcher, "hill", "random"], seeds=9)
    assert sorted(calls) == list(range(30))
    assert found.table.loc["GridSearcher", "median_evaluations"] == 12
    assert found.curves.loc["GridSearcher", "median"].tolist()[:12] == list(range(12, 0, -1))
    assert len(found.differences) == 3
    assert found.report is None


def test_a_searcher_may_be_a_name_an_object_a_class_or_a_function():
    ours = ["tabu", TabuSearcher(), TabuSearcher, lambda seed: TabuSearcher(seed=seed)]
    theirs = [Dice(seed=99), Dice, ConcurrencyLimiter(Dice(), 1), Dice(mode="max")]
    for alike in (ours, theirs):
        found = compare_searchers(lambda c: c["x"], LINE, dict(zip("abcd", alike, strict=True)))
        assert len(found.table.drop_duplicates()) == 1
        low, high = found.table.loc["a", "interval"]
        assert low < high  # so each run had a seed of its own


def test_a_searcher_that_only_repeats_itself_still_ends():
    found = compare_searchers(lambda c: -c["x"], LINE, [Dice(sides=2)], seeds=3)
    assert found.table.success_rate.tolist() == [1]


def test_optuna_runs_beside_ours_on_a_continuous_space():
    peer = pytest.importorskip("ray.tune.search.optuna").OptunaSearch
    found = compare_searchers(bowl, SPACE, [peer, "surrogate"], seeds=8, budget=24, goal=1e-4)
    assert found.differences.loc[0, ["faster", "more_than_chance"]].tolist() == ["surrogate", True]
    assert len(found.curves) == 2 * 24


def test_a_table_gives_what_the_function_behind_it_gives():
    def score(config):
        return 50 - abs(config["depth"] - 6) - len(config["act"]) - config["rate"]

    space = {axis: tune.choice(sorted(set(SCORES[axis].tolist()))) for axis in SCORES.columns[:3]}
    options = {"metric": "score", "mode": "max", "seeds": 5, "goal": 46.7}
    first, *others = (
        compare_searchers(*given, **options)
        for given in ([score, space], [SCORES, space], [SCORES])
    )
    assert all(other.curves.equals(first.curves) for other in others)
    assert first.curves["upper"].max() == SCORES.score.max()
    assert (first.curves["lower"] <= first.curves["upper"]).all()


def test_the_command_line_gives_the_same(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    cells = [(l1, l2, 1 + math.hypot(l1 - 2, l2 - 3)) for l1 in range(1, 7) for l2 in range(6)]
    pd.DataFrame(cells, columns=["l1", "l2", "loss"]).to_csv("scores.csv", index=False)
    monkeypatch.setattr("mlpfit.orchestration.session.tracked", lambda *_: nullcontext(tuple))
    assert run(["compare", "scores.csv", "--replay", "--seeds", "6", "--json"]) == 0
    printed = json.loads(capsys.readouterr().out)["searchers"]
    table = compare_searchers("scores.csv", seeds=6).table
    assert json.loads(table.to_json(orient="index")) == printed


def test_a_run_folder_gets_the_report_the_runs_and_a_cache(tmp_path, monkeypatch):
    def objective(config):
        calls.append(config)
        return bowl(config)

    monkeypatch.chdir(tmp_path)
    calls, options = [], {"searchers": {"<b>": "hill", "chance": "random"}, "seeds": 3, "goal": 0.1}
    first = compare_searchers(objective, SPACE, budget=5, out="run", **options)
    page = first.report.read_text()
    assert "Configurations tried until the loss was 0.1 or less" in page
    assert "&lt;b&gt;" in page
    runs = tracked_runs(store_in(tmp_path))
    assert {run.info.run_name for run in runs["searcher"]} == {"<b>", "chance"}

    longer = compare_searchers(objective, SPACE, budget=8, out="run", resume=True, **options)
    assert len({repr(config) for config in calls}) == len(calls)
    assert longer.curves.equals(compare_searchers(bowl, SPACE, budget=8, **options).curves)
    with pytest.raises(InputError, match="changed"):
        wider = SPACE | {"rate": tune.loguniform(1e-6, 1)}
        compare_searchers(objective, wider, budget=8, out="run", resume=True, **options)


def test_failures_are_named():
    with pytest.warns(UserWarning, match="1 of 30 .* {'x': 0} gave ZeroDivisionError"):
        compare_searchers(lambda config: 1 / config["x"], LINE, seeds=2)
    with pytest.raises(MlpfitError, match=r"Every evaluation failed.*gave None, not a loss"):
        compare_searchers(lambda config: None, LINE, seeds=2)


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"searchers": ["taboo"]}, "no searcher 'taboo'"),
        ({"searchers": [3]}, "3 is no searcher"),
        ({"searchers": [Dice(), Dice()]}, "with a dict"),
        ({"searchers": "tabu"}, "a list"),
        ({"mode": "lowest"}, "'min' or 'max'"),
        ({"budget": 0}, "budget"),
        ({"objective": SCORES}, "no scores under 'loss'"),
        ({"objective": SCORES, "metric": "score"}, "no row for {'x': 0}"),
    ],
)
def test_bad_input_is_refused_before_any_evaluation(given, message):
    with pytest.raises(InputError, match=message):
        compare_searchers(**{"objective": pytest.fail, "space": LINE} | given)


def test_ray_gives_the_same(ray_session):
    def objective(config):
        return math.nan if os.getpid() == driver else (config["x"] - 7) ** 2

    driver, options = os.getpid(), {"seeds": 3, "budget": 6}
    here = compare_searchers(lambda config: (config["x"] - 7) ** 2, LINE, **options)
    assert compare_searchers(objective, LINE, jobs=2, **options).curves.equals(here.curves)
