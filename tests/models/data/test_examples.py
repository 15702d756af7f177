import functools

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx
from scipy.integrate import solve_ivp
from sklearn.linear_model import RidgeCV
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import PolynomialFeatures, StandardScaler

from mlpfit.errors import InputError
from mlpfit.models.data import robots
from mlpfit.models.data.examples import EXAMPLES, example_frame, mackey_glass_series

ROBOTS = ["random_walk", "no_step_back", "q_learning"]
SHAPES = dict.fromkeys(ROBOTS, (400, 5)) | {
    "diabetes": (442, 11),
    "noisy_sine": (200, 2),
    "two_inputs": (500, 3),
    "mackey_glass": (500, 8),
    "curve": (21, 2),
}
built = functools.cache(example_frame)


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def corner_to_corner(width, height):
    return np.ones((width, height), dtype=bool), (width - 1, height - 1)


@pytest.mark.parametrize("name", EXAMPLES)
def test_examples_are_complete_and_repeatable(name):
    frame = built(name)
    assert frame.shape == SHAPES[name]
    assert np.isfinite(frame.to_numpy()).all()
    if name not in ("random_walk", "q_learning"):  # slow, and seeded with the third robot's table
        pd.testing.assert_frame_equal(frame, example_frame(name), check_exact=True)


def test_an_unknown_name_lists_the_known_ones():
    with pytest.raises(InputError, match=r"'robot'.*random_walk.*curve"):
        example_frame("robot")


@pytest.mark.parametrize("name", ROBOTS)
def test_robot_tables_are_learnable(name):
    frame = built(name)
    model = make_pipeline(StandardScaler(), PolynomialFeatures(3), RidgeCV())
    assert cross_val_score(model, frame.iloc[:, :-1], frame.iloc[:, -1]).mean() > 0.85


def test_random_walk_takes_the_expected_number_of_steps(rng):
    world = robots.World([corner_to_corner(*size) for size in [(5, 1), (2, 2), (3, 3), (5, 5)]])
    steps = robots.random_walk(world, 20_000, rng)
    assert steps.mean(axis=1) == approx([16, 4, 18, 85.4545], rel=0.02)


def test_no_step_back_turns_round_only_in_a_dead_end(rng):
    # In the fork, half of the robots first visit a dead end two cells deep.
    fork = np.array([[1, 1, 1], [1, 0, 0]], dtype=bool), (1, 0)
    world = robots.World([corner_to_corner(5, 1), corner_to_corner(2, 2), fork])
    corridor, square, forked = robots.no_step_back(world, 4000, rng)
    assert (set(corridor), set(square), set(forked)) == ({4}, {2}, {1, 5})
    assert forked.mean() == approx(3, abs=0.1)


def test_q_learning_finds_the_shortest_way_and_keeps_exploring(rng):
    steps = robots.q_learning(robots.World([corner_to_corner(4, 4)] * 200), 60, rng)
    assert steps[:, 0].mean() > 20
    assert steps[:, -1].min() == np.median(steps[:, -1]) == 6
    assert 6 < steps[:, -1].mean() < 8


@given(st.integers(4, 12), st.integers(4, 12), st.data())
def test_maps_meet_their_conditions(width, height, data):
    obstacles = data.draw(st.integers(0, int(0.15 * width * height)))
    distance = data.draw(st.integers(2, width + height - 2))
    rng = np.random.default_rng(0)
    free, goal = robots.draw_map(rng, width, height, obstacles, distance)
    assert (free.shape, np.sum(~free), sum(goal)) == ((width, height), obstacles, distance)
    steps = robots.no_step_back(robots.World([(free, goal)]), 5, rng)
    assert steps.min() >= distance
    assert np.all(steps % 2 == distance % 2)


def test_mackey_glass_agrees_with_scipy_solving_one_delay_at_a_time():
    def slope(t, x, history):
        return 0.2 * history(t) / (1 + history(t) ** 10) - 0.1 * x

    history, expected = np.poly1d([1.2]), []
    for _ in range(4):
        start = np.ravel(history(17))
        history = solve_ivp(
            slope, (0, 17), start, args=(history,), dense_output=True, rtol=1e-8
        ).sol
        expected.extend(history(np.arange(17))[0])
    assert mackey_glass_series(68) == approx(expected, abs=0.005)


def test_mackey_glass_rows_slide_along_the_series():
    values = built("mackey_glass").to_numpy()
    assert np.array_equal(values[1:, :-1], values[:-1, 1:])


def test_diabetes_is_in_its_original_units():
    first = built("diabetes").iloc[0]
    assert (first.age, first.bmi, first.blood_pressure, first.progression) == (59, 32.1, 101, 151)
