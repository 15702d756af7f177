"""Comparing and calibrating searchers."""

import math

import numpy as np
import pytest
from helpers import Done, fit_of, study_of
from scipy.stats import quantile_test

from mlpfit.errors import InputError
from mlpfit.models.data.options import Dialect
from mlpfit.models.training.problem import Trial
from mlpfit.orchestration.execution.executor import LocalExecutor
from mlpfit.orchestration.options import Comparing
from mlpfit.orchestration.studies.contest import Contest
from mlpfit.orchestration.studies.convergence import Surface, standing_of
from mlpfit.orchestration.studies.score_tables import read_scores
from mlpfit.searchers.catalogue import LEVELS
from mlpfit.searchers.controls import random
from mlpfit.space import Outcome, Topologies

GRID = {"l1": "1:4", "l2": "0:3", "steps": 5}


def bowl():
    space = Topologies()
    losses = {cell: Outcome(1 + math.hypot(cell["l1"] - 13, cell["l2"] - 7)) for cell in space}
    return [Surface("bowl", space, losses)]


def replayed(surfaces, *searchers, **options):
    task = Comparing(searchers, **options)
    return Contest(task.strategies(), task, seed=0).replay(surfaces)


def test_grid_and_random_search_need_what_counting_says():
    comparison = replayed(bowl(), "grid", "random", seeds=40, tolerance=0)
    assert set(comparison.evidence.courses["grid"].evaluations) == {12 * 21 + 8}
    low, high = comparison.searchers["random"].interval
    assert low < 420 / 2 < high


def test_runs_that_never_converge_are_failures():
    comparison = replayed(bowl(), "random", seeds=100, budget=105)
    summary = comparison.summary()["searchers"]["random"]
    assert summary["success_rate"] == pytest.approx(105 / 420, abs=0.1)
    assert summary["median_evaluations"] == math.inf


def test_a_real_difference_is_told_from_chance():
    comparison = replayed(bowl(), "random", "hill", "tabu")
    real = {(d.faster, d.slower) for d in comparison.differences if d.more_than_chance}
    assert real == {("hill", "random"), ("tabu", "random")}  # in a bowl, the two walk alike


@pytest.mark.parametrize("count", [6, 11, 30, 101])
def test_the_interval_of_the_median_matches_scipy(count):
    values = np.random.default_rng(count).random(count)
    expected = quantile_test(values).confidence_interval(0.95)
    assert standing_of(values, values).interval == (expected.low, expected.high)


@pytest.mark.parametrize("budget", [None, 5])
def test_all_runs_share_one_journal(lab, budget):
    class Counting(LocalExecutor):
        def run(self, needed, likely):
            trained.extend(finished := super().run(needed, likely))
            return finished

    study, trained = study_of(lab, "compare", seeds=4, budget=budget, **GRID), []
    done = Done(study, Counting(study.problem))
    race = done.result.comparison.evidence
    assert len(trained) == len({trial.job for trial in trained})
    assert done.best.outcome.loss == min(cell.loss for cell in race.surface)

    losses = {cell.candidate: cell.loss for cell in race.surface}
    shared = [(cell, losses[cell]) for cell in race.courses["tabu"].trained[:5]]
    alone = fit_of(lab, searcher="tabu", budget=5, **GRID).record.trials
    assert [(trial.candidate, trial.loss) for trial in alone][: len(shared)] == shared


def test_a_comparison_that_ran_out_of_time_gives_a_model_but_no_verdict(lab):
    done = Done(study_of(lab, "compare", time_limit=1e-6, **GRID))
    assert done.result.comparison.cut_short
    assert not done.result.comparison.differences
    assert done.model.networks


def test_runs_that_all_fail_are_told_apart_by_how_close_they_came():
    [difference] = replayed(bowl(), "random", "surrogate", seeds=12, budget=24, goal=0).differences
    assert (difference.faster, difference.more_than_chance) == ("surrogate", True)


def test_a_searcher_seldom_differs_from_itself():
    def own_draws(search):
        search.rng.random()
        return random(search)

    contestants, task = {"one": random, "other": own_draws}, Comparing(seeds=8, budget=30)
    verdicts = [Contest(contestants, task, 8 * n).replay(bowl()).differences[0] for n in range(10)]
    assert sum(verdict.more_than_chance for verdict in verdicts) <= 1


@pytest.mark.parametrize(
    ("rows", "cause"),
    [
        ("1,0,0.5\n2,1,0.4\n", "2 of its grid's 4 cells"),
        ("1,0,0.5\n1,0,0.4\n", "more than once"),
        ("1,,0.5\n2,0,0.4\n", "empty cell"),
    ],
)
def test_a_score_table_with_gaps_or_repeats_is_refused(tmp_path, rows, cause):
    (tmp_path / "scores.csv").write_text(f"l1,l2,loss\n{rows}")
    with pytest.raises(InputError, match=cause):
        read_scores(tmp_path / "scores.csv", Dialect())


@pytest.mark.parametrize(("array", "rows"), [("L9", 9), ("L18", 18)])
def test_calibration_chooses_levels_that_fit_accepts(lab, array, rows):
    done = Done(study_of(lab, "calibrate", searcher="annealing", array=array, budget=5, **GRID))
    calibration = done.result.calibration
    assert [len(row.losses) for row in calibration.runs] == [3] * rows
    for factor, level in calibration.chosen.levels.items():
        means = {
            option: np.mean([
                -10 * np.log10(np.mean(np.square(row.losses)))
                for row in calibration.runs
                if row.levels[factor] == option
            ])
            for option in calibration.analysis.effects[factor].levels
        }  # fmt: skip
        assert means[level] == pytest.approx(max(means.values()))
    assert len(calibration.default.losses) == len(calibration.chosen.losses) == 10
    assert len(fit_of(lab, **done.answer.settings).trials) == 6


@pytest.mark.parametrize(("default", "saved"), [(0, False), (19, True)])
def test_calibration_saves_levels_only_if_they_beat_the_defaults(lab, monkeypatch, default, saved):
    def fixed_choice(search, *, l1: int = 1 + default, l2: int = 0):
        yield [search.space.cell({"l1": l1, "l2": l2})]

    class Rising(LocalExecutor):
        def run(self, needed, likely):
            return [Trial(j.candidate, False, Outcome(j.candidate["l1"])) for j in needed]

    monkeypatch.setattr("mlpfit.searchers.tabu.tabu", fixed_choice)
    monkeypatch.setitem(LEVELS, "tabu", {"l1": (5, 6, 7), "l2": (0, 1, 2)})
    study = study_of(lab, "calibrate", searcher="tabu")
    done = Done(study, Rising(study.problem))
    assert done.result.calibration.chosen.levels["l1"] == 5
    assert ("l1=5" in done.answer.settings["set"]) == bool(done.answer.settings["set"]) == saved
