import itertools
import json
import math
from collections import Counter
from dataclasses import asdict

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx

from mlpfit.orchestration.taguchi import ARRAYS, analyse, design, smaller_is_better


def factors(names):
    return dict.fromkeys(names, (1, 2, 3))


@pytest.fixture
def worked_example():
    """Yang and El-Haik, Design for Six Sigma, p. 487: columns 1, 2 and 4 of L9."""
    runs = [{name: run[name] for name in "ABC"} for run in design(factors("AB_C"), "L9")]
    return analyse(runs, [8, 12, 9, 11, 12, 15, 21, 18, 20])


def test_worked_example_sums_of_squares(worked_example):
    rows = worked_example.anova
    assert [row.sum_of_squares for row in rows] == approx([158, 2.667, 18.667], abs=1e-3)
    assert [row.raw_percent for row in rows] == approx([87.78, 1.48, 10.37], abs=0.005)


def test_worked_example_pooling(worked_example):
    a, b, c, error = *worked_example.anova, worked_example.error
    assert [row.pooled for row in (a, b, c, error)] == [False, True, False, False]
    assert (error.variance, error.df) == approx((0.8333, 4), abs=1e-4)
    assert [a.f_ratio, b.f_ratio, c.f_ratio] == approx([94.8, None, 11.2])
    assert [row.pure_percent for row in (a, c, error)] == approx([86.85, 9.44, 3.70], abs=0.005)


def test_worked_example_optimum(worked_example):
    assert worked_example.grand_mean == 14
    assert worked_example.effects["C"].levels == [1, 2, 3]
    assert worked_example.effects["C"].means == approx([13.333, 16, 12.667], abs=1e-3)
    assert worked_example.best_levels == {"A": 3, "B": 3, "C": 2}
    assert worked_example.predicted_optimum == approx(21.667, abs=1e-3)


@pytest.mark.parametrize(("array", "n_runs", "n_columns"), [("L9", 9, 4), ("L18", 18, 8)])
def test_any_two_columns_hold_every_pair_of_levels_equally_often(array, n_runs, n_columns):
    columns = list(zip(*ARRAYS[array].split(), strict=True))
    assert np.shape(columns) == (n_columns, n_runs)
    for a, b in itertools.combinations(columns, 2):
        pairs = list(itertools.product(set(a), set(b)))
        assert Counter(zip(a, b, strict=True)) == dict.fromkeys(pairs, n_runs / len(pairs))


def test_design_uses_the_given_levels_and_skips_the_two_level_column():
    runs = design({"cooling": [0.8, 0.9, 0.95], "start": ["cold", "warm", "hot"]}, "L18")
    assert runs[:2] == [{"cooling": 0.8, "start": "cold"}, {"cooling": 0.8, "start": "warm"}]
    assert Counter(run["cooling"] for run in runs) == {0.8: 6, 0.9: 6, 0.95: 6}


def test_smaller_is_better():
    assert smaller_is_better([1, 2, 3]) == approx(-6.6901, abs=1e-4)
    assert smaller_is_better([1e-9]) < smaller_is_better([0, 0]) < math.inf


def least_squares(runs, names, y):
    """Fitted values, residual sum of squares and residual df of a model on dummy variables."""
    dummies = [[run[name] == level for run in runs] for name in names for level in (2, 3)]
    x = np.column_stack([np.ones(len(y)), *dummies])
    weights = np.linalg.lstsq(x, y, rcond=None)[0]
    return x @ weights, np.sum((y - x @ weights) ** 2), len(y) - x.shape[1]


@given(
    st.sampled_from([("L9", n) for n in range(1, 5)] + [("L18", n) for n in range(1, 8)]),
    st.integers(0, 10_000),
)
def test_anova_agrees_with_least_squares(layout, seed):
    array, n_factors = layout
    runs = design(factors("ABCDEFG"[:n_factors]), array)
    y = np.random.default_rng(seed).normal(size=len(runs))
    analysis = analyse(runs, y)
    kept = [row for row in analysis.anova if not row.pooled]
    names = {row.source for row in kept}
    fitted, error, error_df = least_squares(runs, names, y)

    assert (analysis.error.sum_of_squares, analysis.error.df) == approx((error, error_df))
    assert error_df >= (len(runs) - 1) / 2
    for row in analysis.anova:
        without = least_squares(runs, names - {row.source}, y)[1]
        gain = without - least_squares(runs, names | {row.source}, y)[1]
        assert row.sum_of_squares == approx(gain)
        if row.pooled:
            assert gain <= min(other.sum_of_squares for other in kept)
        else:
            assert row.f_ratio == approx(gain / 2 / (error / error_df))
    assert sum(row.pure_percent for row in [*kept, analysis.error]) == approx(100)
    if len(kept) <= 2:  # then the array holds every combination of their levels
        assert analysis.predicted_optimum == approx(fitted.max())


def test_the_strongest_factor_is_never_pooled():
    analysis = analyse([{"A": 1}, {"A": 2}, {"A": 3}], [1, 5, 3])
    (row,) = analysis.anova
    assert (row.pooled, row.f_ratio, row.pure_percent) == (False, None, None)
    assert (analysis.error.df, analysis.predicted_optimum) == (0, 5)


@pytest.mark.parametrize("slope", [0, 0.7])
def test_responses_without_error_have_no_f_ratio_and_stay_valid_json(slope):
    runs = design(factors("ABCD"), "L9")
    analysis = analyse(runs, np.float32([0.1 + slope * run["B"] for run in runs]))
    assert [row.f_ratio for row in analysis.anova] == [None] * 4
    assert analysis.anova[1].raw_percent == approx(100 if slope else None)
    assert json.loads(json.dumps(asdict(analysis), allow_nan=False)) == asdict(analysis)
