"""Comparing and calibrating searchers."""

import math
from types import SimpleNamespace

import numpy as np
import pytest
from helpers import fit_of, study_of
from scipy.stats import quantile_test

from mlpfit.errors import InputError
from mlpfit.models.data.options import Dialect
from mlpfit.orchestration.calibration import calibrate
from mlpfit.orchestration.comparison import Standing, Surface, compare, replay
from mlpfit.orchestration.options import Calibrating, Comparing
from mlpfit.orchestration.plan import run_here
from mlpfit.orchestration.scores import read_scores
from mlpfit.space import Outcome, Topologies

GRID = {"l1": "1:4", "l2": "0:3", "steps": 5}


def bowl():
    space = Topologies()
    losses = {cell: Outcome(1 + math.hypot(cell["l1"] - 13, cell["l2"] - 7)) for cell in space}
    return [Surface("bowl", space, losses)]


def standing_of(evaluations):
    return Standing([SimpleNamespace(evaluations=count, moves=count) for count in evaluations])


def test_grid_and_random_search_need_what_counting_says():
    comparison = replay(bowl(), Comparing(("grid", "random"), seeds=150, tolerance=0), seed=0)
    assert set(comparison.standings["grid"].evaluations) == {12 * 21 + 8}
    low, high = comparison.standings["random"].interval
    assert low < 420 / 2 < high


def test_runs_that_never_converge_are_failures():
    comparison = replay(bowl(), Comparing(("random",), seeds=100, budget=105), seed=0)
    summary = comparison.summary()["searchers"]["random"]
    assert summary["success_rate"] == pytest.approx(105 / 420, abs=0.1)
    assert summary["median_evaluations"] == math.inf


def test_a_real_difference_is_told_from_chance():
    comparison = replay(bowl(), Comparing(("random", "hill", "tabu")), seed=0)
    real = {(d["faster"], d["slower"]) for d in comparison.differences if d["more_than_chance"]}
    assert real == {("hill", "random"), ("tabu", "random")}  # in a bowl, the two walk alike


@pytest.mark.parametrize("count", [6, 11, 30, 101])
def test_the_interval_of_the_median_matches_scipy(count):
    values = np.random.default_rng(count).random(count)
    expected = quantile_test(values).confidence_interval(0.95)
    assert standing_of(values).interval == (expected.low, expected.high)


@pytest.mark.parametrize("budget", [None, 5])
def test_all_runs_share_one_journal(lab, budget):
    study = study_of(lab, Comparing, seeds=4, budget=budget, **GRID)
    evaluate, trained = study.problem.evaluator("cpu"), []
    counting = SimpleNamespace(
        evaluator=lambda _: lambda jobs: trained.extend(jobs) or evaluate(jobs)
    )
    comparison = run_here(compare(study, study.settings.goal), counting)
    assert len(trained) == len(set(trained))
    assert comparison.fit.best.outcome.loss == comparison.surfaces[0].best

    alone = fit_of(lab, searcher="tabu", budget=5, **GRID)
    shared = list(comparison.standings["tabu"].runs[0].search.seen.items())[:5]
    assert [(trial.candidate, trial.outcome) for trial in alone.trials][: len(shared)] == shared


def test_a_comparison_that_ran_out_of_time_gives_a_model_but_no_verdict(lab):
    study = study_of(lab, Comparing, time_limit=1e-6, **GRID)
    comparison = run_here(compare(study, study.settings.goal), study.problem)
    assert comparison.cut_short
    assert not comparison.differences
    assert comparison.fit.model.networks


def test_tabu_needs_at_most_six_tenths_of_hill_climbing_s_evaluations(public_data):
    ratios = []
    for surface in read_scores(public_data / "scores/tables.csv", Dialect()):
        fourth = sorted(surface.outcomes.values())[3].loss
        goal = Comparing(("tabu", "hill"), tolerance=fourth / surface.best - 1 + 1e-9)
        tabu, hill = replay([surface], goal, seed=0).standings.values()
        ratios.append(np.median(tabu.evaluations) / np.median(hill.evaluations))
    assert np.exp(np.mean(np.log(ratios))) <= 0.6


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
    study = study_of(lab, Calibrating, searcher="annealing", array=array, budget=5, **GRID)
    calibration = run_here(calibrate(study, study.settings.goal), study.problem)
    assert [len(row.losses) for row in calibration.rows] == [3] * rows
    for factor, level in calibration.chosen.levels.items():
        means = {
            option: np.mean([
                -10 * np.log10(np.mean(np.square(row.losses)))
                for row in calibration.rows
                if row.levels[factor] == option
            ])
            for option in calibration.analysis.effects[factor].levels
        }  # fmt: skip
        assert means[level] == pytest.approx(max(means.values()))
    assert len(calibration.default.losses) == len(calibration.chosen.losses) == 10
    assert len(fit_of(lab, **calibration.fit_options).trials) == 6
