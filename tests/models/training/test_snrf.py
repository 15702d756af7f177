import math
from collections import Counter

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.polynomial import Polynomial
from pytest import approx
from scipy.spatial.distance import cdist

from mlpfit.errors import InputError
from mlpfit.models.training.snrf import NoiseTest, snrf

Z = 1.644854


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def test_one_input_makes_a_sorted_ring():
    result = snrf([30, 10, 40, 20], [3, 1, 4, 2])
    assert (result.rho, result.snrf) == approx((0.8, 4))
    assert result.threshold == approx(Z * math.sqrt(4 / (4 * 6)))
    assert result.signal_remains


def test_several_inputs_use_the_nearest_neighbour():
    result = snrf([[0, 5], [1, 5], [3, 5], [7, 5]], [1, 2, -1, 3])
    assert result.snrf == approx(-0.0625)
    assert result.threshold == approx(Z * math.sqrt(6 / (4 * 6)))
    assert not result.signal_remains


@given(st.integers(0, 10_000), st.integers(2, 5), st.integers(1, 6))
def test_agrees_with_the_dense_formula(seed, dimensions, most_repeats):
    rng = np.random.default_rng(seed)
    sites = rng.normal(size=(20, dimensions)) * 10.0 ** rng.integers(-3, 4, dimensions)
    x = rng.permutation(np.repeat(sites, rng.integers(1, most_repeats + 1, 20), axis=0))
    n = len(x)
    e = rng.normal(size=n)
    distances = cdist(x, x, "seuclidean") + np.diag(np.full(n, np.inf))
    nearest = distances == distances.min(axis=1, keepdims=True)
    w = nearest / nearest.sum(axis=1, keepdims=True)

    result = NoiseTest(x, e).result(e)
    assert result.rho == approx(e @ w @ e / (e @ e))
    if most_repeats <= 2:  # larger sites also get a correction for skew
        assert result.threshold == approx(Z * math.sqrt(np.sum(w * w + w * w.T) / (n * (n + 2))))


def grid(levels, dimensions):
    return np.indices([levels] * dimensions).reshape(dimensions, -1).T


LAYOUTS = {
    "1-D": lambda rng: rng.random(200),
    "2-D": lambda rng: rng.random((200, 2)),
    "8-D": lambda rng: rng.random((200, 8)),
    "few rows": lambda rng: rng.random((30, 2)),
    "full grid": lambda rng: grid(6, 3),
    "grid with some repeats": lambda rng: rng.integers(12, size=(200, 2)),
    "grid with many repeats": lambda rng: np.repeat(grid(3, 2), 30, axis=0),
    "three levels": lambda rng: rng.integers(3, size=300),
}


@pytest.mark.parametrize("copied_share", [0, 0.15])
@pytest.mark.parametrize("layout", LAYOUTS)
def test_white_noise_raises_false_alarms_5_percent_of_the_time(layout, copied_share, rng):
    x = LAYOUTS[layout](rng)
    rows = np.r_[: len(x), rng.integers(len(x), size=int(copied_share * len(x)))]
    noise = rng.normal(size=(5000, len(x)))[:, rows]
    test = NoiseTest(x[rows], noise[0])
    assert 0.04 <= np.mean([test.signal(e) > 1 for e in noise]) <= 0.06


def test_copies_count_once_even_if_float32_rounds_them_apart(rng):
    x, e = rng.random((300, 3)), rng.normal(scale=0.05, size=300)
    prediction = rng.normal(size=300).astype(np.float32)
    e_of_copy = e + prediction - np.nextafter(prediction, np.inf)
    assert snrf(np.r_[x, x], np.r_[e, e_of_copy]).rho == approx(snrf(x, e).rho, abs=1e-5)


def test_rows_sorted_by_target_do_not_imitate_signal(rng):
    x, e = rng.integers(20, size=400), rng.normal(size=400)
    order = np.argsort(e)
    assert snrf(x[order], e[order]) == snrf(x, e)


def test_huge_sites_need_no_quadratic_memory(rng):
    x, e = rng.integers(2, size=(200_000, 2)), rng.normal(size=200_000)
    assert NoiseTest(x, e).signal(e) < 1 < NoiseTest(x, e).signal(e + 0.05 * x[:, 0])


def test_signal_as_strong_as_the_noise_is_found_whatever_the_units(rng):
    x = rng.random((500, 2))
    e = np.sin(2 * np.pi * x.sum(axis=1)) + rng.normal(scale=0.5**0.5, size=500)
    assert snrf(x, e).signal_remains
    assert snrf(x * [1e6, 1e-6], e * 1e-200).rho == approx(snrf(x, e).rho)


def test_a_loud_output_does_not_hide_the_signal_in_a_quiet_one(rng):
    x = rng.random(200)
    e = np.column_stack([rng.normal(scale=1000, size=200), np.sin(6 * x), np.zeros(200)])
    result = snrf(x, e)
    assert (result.output, result.rho) == (1, snrf(x, e[:, 1]).rho)
    assert NoiseTest(x, e).signal(e) == result.rho / result.threshold > 1


def test_zero_residuals_are_finished_and_constant_ones_are_all_signal():
    finished, biased = snrf(range(10), np.zeros(10)), snrf(range(10), np.ones(10))
    assert (finished.snrf, finished.signal_remains) == (0, False)
    assert (biased.snrf, biased.signal_remains) == (math.inf, True)


def test_a_cubic_is_chosen_for_a_noisy_sine(rng):
    x = np.linspace(-np.pi, np.pi, 200)

    def first_sufficient_order(y):
        for order in range(10):
            if not snrf(x, y - Polynomial.fit(x, y, order)(x)).signal_remains:
                return order
        return None

    samples = 0.4 * np.sin(x) + 0.5 + rng.normal(scale=0.1, size=(150, 200))
    orders = Counter(map(first_sufficient_order, samples))
    assert orders[3] / 150 == approx(0.84, abs=0.07)
    assert orders[5] / 150 == approx(0.13, abs=0.07)


@pytest.mark.parametrize(
    ("inputs", "residuals", "message"),
    [
        ([1, 2, 3], [1, 2], "3 rows and the outputs 2"),
        ([1, math.nan], [1, 2], "inputs hold NaN"),
        ([1, 2], [1, math.inf], "residuals hold NaN or infinity"),
        (["a", "b"], [1, 2], "inputs must be an array of numbers"),
        (np.ones((2, 2, 2)), [1, 2], r"inputs have shape \(2, 2, 2\)"),
        ([], [], "have shape"),
        ([[1, 2], [1, 2]], [3, 3], "at least two"),
    ],
)
def test_bad_input_is_refused(inputs, residuals, message):
    with pytest.raises(InputError, match=message):
        snrf(inputs, residuals)


def test_residuals_must_match_the_targets():
    with pytest.raises(InputError, match=r"shape \(3, 2\)"):
        NoiseTest([1, 2, 3], [4, 5, 6]).signal(np.ones((3, 2)))
