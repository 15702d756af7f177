"""What sets each strategy apart. What they share is in the contract suite."""

import csv
import inspect
import math
import subprocess
import sys
from collections import defaultdict
from itertools import pairwise
from statistics import geometric_mean, median

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import norm
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import RBF, ConstantKernel, Matern, WhiteKernel

from mlpfit.errors import InputError
from mlpfit.searchers.catalogue import LEVELS, STRATEGIES, configure
from mlpfit.searchers.engine import Search
from mlpfit.searchers.gaussian import JITTER, Forecast, Kernel
from mlpfit.space import FAILED, Candidate, Outcome, Space, Topologies

GRID = Topologies()
WITH_DECAY = Topologies(l1=range(21), decay=range(0, 101, 5))


def run(name, loss, space=GRID, seed=0, budget=None, **settings):
    search, known = Search(configure(name, settings), space, seed, budget), {}
    while needed := search.advance(known):
        for cell in needed:
            value = loss(**cell)
            known[cell] = value if isinstance(value, Outcome) else Outcome(value)
    return search


def bowl(l1, l2, decay=40):
    return 1 + (l1 - 13) ** 2 + (l2 - 7) ** 2 + abs(decay - 40)


def test_text_settings_are_converted():
    strategy = configure("annealing", {"moves": "5", "cooling": "0.8"})
    assert strategy.keywords == {"moves": 5, "cooling": 0.8}


@pytest.mark.parametrize(
    ("name", "settings", "message"),
    [
        ("taboo", {}, "choose from .*tabu"),
        ("tabu", {"search": 1}, "it has tenure, patience"),
        ("hill", {"tenure": 1}, "it has none"),
        ("tabu", {"tenure": "0"}, "tenure=0"),
        ("tabu", {"tenure": "2.5"}, "integer"),
        ("genetic", {"mutation": 2}, "less than or equal to 1"),
        ("annealing", {"temperature": "inf"}, "finite"),
    ],
)
def test_bad_settings_are_refused(name, settings, message):
    with pytest.raises(InputError, match=message):
        configure(name, settings)


@pytest.mark.parametrize("name", LEVELS)
def test_calibration_levels_are_valid_and_include_the_default(name):
    for setting, levels in LEVELS[name].items():
        assert inspect.signature(STRATEGIES[name].load()).parameters[setting].default in levels
        assert len(set(levels)) == 3
        assert all(run(name, bowl, budget=9, **{setting: at}).stop == "budget" for at in levels)


@pytest.mark.parametrize(
    ("module", "unloaded"),
    [
        ("catalogue", "ray scipy optuna pandas pydantic torch"),
        ("surrogate", "ray scipy sklearn pandas torch"),
        ("tune", "torch mlflow"),
    ],
)
def test_imports_are_light(module, unloaded):
    code = f"import sys, mlpfit.searchers.{module}; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not set(unloaded.split()) & set(loaded)


def test_tpe_says_how_to_get_optuna(monkeypatch):
    monkeypatch.setitem(sys.modules, "optuna", None)
    with pytest.raises(InputError, match="pip install optuna"):
        run("tpe", bowl)


@pytest.mark.parametrize("name", STRATEGIES)
def test_a_larger_budget_continues_the_same_course(name):
    def loss(l1, l2):
        return Outcome(bowl(l1, l2), metrics={"signal": 2})

    short, long = (list(run(name, loss, budget=budget).seen) for budget in (7, 18))
    assert short == long[:7]


@pytest.mark.parametrize("name", ["hill", "tabu", "annealing", "genetic", "surrogate"])
def test_guided_searches_end_nearer_the_minimum_than_random_ones(name):
    def best_loss(name):
        return sum(bowl(**run(name, bowl, seed=seed, budget=60).best) for seed in range(12))

    assert best_loss(name) < best_loss("random")


@pytest.mark.parametrize("name", ["hill", "tabu", "annealing", "genetic", "surrogate"])
def test_guided_searches_go_on_to_use_up_the_grid(name):
    assert run(name, bowl).stop == "exhausted"


def test_hill_climbing_goes_straight_down_and_then_restarts():
    search = run("hill", bowl, budget=100)
    losses = [bowl(**cell) for cell in search.path]
    bottom = losses.index(1)
    assert all(after < before for before, after in pairwise(losses[: bottom + 1]))
    assert search.path[bottom + 1] not in GRID.neighbours(search.path[bottom])


def test_ties_go_to_fewer_weights():
    search = run("hill", lambda l1, l2: Outcome(1, weights=l1 + l2), budget=110)
    assert search.best == {"l1": 1, "l2": 0}


def test_tabu_walks_uphill_and_does_not_turn_back():
    path = run("tabu", bowl, budget=100).path
    bottom = path.index({"l1": 13, "l2": 7})
    walk = path[bottom : bottom + 8]
    assert len(set(walk)) == 8
    assert all(after in GRID.neighbours(before) for before, after in pairwise(walk))


@pytest.mark.parametrize("sign", [1, -1])
def test_annealing_goes_uphill_only_when_hot(sign):
    def rises(temperature):
        def loss(l1, l2):
            return sign * bowl(l1, l2) ** sign

        path = run("annealing", loss, budget=20, temperature=temperature).path
        return sum(loss(**after) > loss(**before) for before, after in pairwise(path))

    assert rises(1e-9) == 0 < rises(100)


@given(st.integers(0, 20), st.integers(0, 20), st.sampled_from(range(0, 101, 5)))
def test_autofit_finds_the_bottom_of_any_bowl(first, second, best_decay):
    bottom = WITH_DECAY.cell({"l1": first, "l2": second, "decay": best_decay})

    def loss(**cell):
        return 1 + sum((cell[axis] - bottom[axis]) ** 2 for axis in cell)

    search = run("autofit", loss, WITH_DECAY)
    assert (search.stop, search.best) == ("finished", bottom)


def test_autofit_takes_depth_then_width_then_decay():
    cells = list(run("autofit", bowl, WITH_DECAY).seen)
    assert {(cell["l1"], cell["l2"]) for cell in cells[:3]} == {(0, 0), (10, 0), (10, 10)}
    assert cells[3:5] == [{"l1": width, "l2": width, "decay": 0} for width in (8, 13)]
    assert next(cell for cell in cells if cell["decay"]) == {"l1": 10, "l2": 10, "decay": 40}


@given(st.integers(0, 999))
def test_golden_section_needs_few_probes(bottom):
    space = Topologies(l1=(5,), l2=(0,), decay=range(1000))
    search = run("autofit", lambda l1, l2, decay: 1 + abs(decay - bottom), space)
    assert search.best["decay"] == bottom
    assert len(search.seen) <= math.log(1000, 1.618) + 4


def test_autofit_searches_only_what_a_start_leaves_open():
    full = run("autofit", bowl, WITH_DECAY, start="4:2:15")
    assert next(iter(full.seen)) == full.path[0] == {"l1": 4, "l2": 2, "decay": 15}
    assert run("autofit", bowl, WITH_DECAY, start="4:2").path[0] == {"l1": 4, "l2": 2, "decay": 40}


@pytest.mark.parametrize("start", ["10", "a:b", "21:0", "10:0:40"])
def test_autofit_refuses_a_start_outside_the_space(start):
    with pytest.raises(InputError, match=f"start={start}"):
        run("autofit", bowl, start=start)


@pytest.mark.parametrize("loss", [1.0, -1.0])
def test_autofit_charges_for_neurons(loss):
    assert run("autofit", lambda **cell: loss).best == {"l1": 1, "l2": 0}


def test_autofit_stops_at_zero_error_or_the_stage_limit():
    assert len(run("autofit", lambda **cell: 0).seen) == 2
    assert len(run("autofit", bowl, stages=2).seen) == 4


def leaving(signal):
    return lambda l1, l2: Outcome(1 / (l1 + l2), metrics={"signal": signal(l1 + l2)})


def test_snrf_grows_until_only_noise_is_left():
    search = run("snrf", leaving(lambda neurons: 5 / neurons), Topologies(l1=(1, 2, 3)))
    assert [str(cell) for cell in search.seen] == ["1:0", "2:0", "3:0", "3:1", "3:2"]
    assert search.best == {"l1": 3, "l2": 2}


@pytest.mark.parametrize(
    ("space", "budget"), [(GRID, None), (GRID, 6), (Topologies(range(1, 6), (0,)), None)]
)
def test_snrf_falls_back_on_the_least_signal_however_it_stops(space, budget):
    search = run("snrf", leaving(lambda neurons: 2 + abs(neurons - 4)), space, budget=budget)
    assert search.best == {"l1": 4, "l2": 0}


def test_snrf_passes_over_failures_and_needs_a_signal():
    quiet = leaving(lambda neurons: 0)
    assert run("snrf", lambda l1, l2: FAILED if l1 < 3 else quiet(l1, l2)).best["l1"] == 3
    with pytest.raises(InputError, match="signal"):
        run("snrf", bowl)


def peer_of(kernel):
    joint = ConstantKernel(kernel.variance) * Matern(kernel.lengths, nu=2.5)
    each = RBF([kernel.ripple_length, 1e9]) + RBF([1e9, kernel.ripple_length])
    ripples = ConstantKernel(kernel.ripple_variance / 2) * each
    whole = joint + WhiteKernel(kernel.noise) + ripples
    return GaussianProcessRegressor(whole, optimizer=None, alpha=JITTER)


@pytest.fixture
def process():
    """Our kernel with some data, and scikit-learn's process with the same."""
    rng = np.random.default_rng(0)
    x, y = rng.random((12, 2)), rng.normal(size=12)
    kernel = Kernel(np.array([0.3, 0.6]), 1.5, 0.3, ripple_variance=0.4, ripple_length=0.1)
    return kernel, x, y, peer_of(kernel).fit(x, y)


def test_the_forecast_agrees_with_scikit_learn(process):
    kernel, x, y, peer = process
    points = np.random.default_rng(1).random((5, 2))
    forecast = Forecast(kernel, x, y, points)
    assert forecast.mean == pytest.approx(peer.predict(points))
    assert forecast.record == pytest.approx(peer.predict(x).min())

    sd = np.sqrt(forecast.variance)
    z = (forecast.record - forecast.mean) / sd
    assert forecast.improvement() == pytest.approx(sd * (z * norm.cdf(z) + norm.pdf(z)), abs=0.02)

    forecast.assume_observed(0)
    peer.fit(np.r_[x, points[:1]], np.r_[y, 0])
    assert forecast.variance + 0.3 == pytest.approx(peer.predict(points, True)[1] ** 2)


def test_the_kernel_climbs_the_likelihood_that_scikit_learn_computes(process):
    kernel, x, y, peer = process

    def likelihood(kernel):
        return peer.log_marginal_likelihood(peer_of(kernel).kernel.theta, eval_gradient=True)

    before, gradient = likelihood(kernel)
    assert kernel.gradient(x, y) == pytest.approx([*gradient[[1, 2, 0, 3, 4]], gradient[5:].sum()])
    assert likelihood(kernel.fitted(x, y))[0] > before


@pytest.mark.parametrize("space", [GRID, Topologies(decay=(20,))], ids=["grid", "fixed decay"])
def test_the_surrogate_opens_with_unlike_networks(space):
    largest, shallow, bottleneck, small = Search(configure("surrogate", {}), space).asked
    assert min(largest["l1"], largest["l2"]) > 17
    assert shallow["l2"] == 0 < small["l2"] < bottleneck["l2"]
    assert bottleneck["l1"] < small["l1"] < 5 < shallow["l1"]


@pytest.mark.parametrize("space", [GRID, WITH_DECAY], ids=["shapes", "any space"])
def test_the_surrogate_s_hints_are_new_and_leave_its_course_alone(space):
    search, known = Search(configure("surrogate", {}), space, budget=24), {}
    while needed := search.advance(known):
        hints = list(search.hints)
        assert len(set(hints) - {*needed, *known}) == len(hints) > 8
        assert list(search.hints) == hints
        known |= {cell: Outcome(bowl(**cell)) for cell in needed}
    assert list(search.seen) == list(run("surrogate", bowl, space, budget=24).seen)


@pytest.mark.parametrize(
    "space",
    [Topologies(range(5, 201, 5), range(0, 41, 4)), Topologies(range(21), (0,)), GRID],
    ids=["wide", "one layer", "default"],
)
def test_the_surrogate_follows_the_losses_where_no_learnt_shape_fits(space):
    def distance(l1, l2):
        return math.dist((l1, l2), (15, min(space.axes["l2"][-1], 16)))

    assert distance(**run("surrogate", distance, space, budget=40).best) <= 1


@pytest.mark.parametrize("bottom", [(7, 15), (11, 5), (16, 11)])
def test_the_surrogate_soon_finds_the_bottom_of_a_smooth_bowl(bottom):
    def distance(l1, l2):
        return math.dist((l1, l2), bottom)

    ends = (run("surrogate", distance, seed=seed, budget=20).best for seed in range(5))
    assert median(distance(**cell) for cell in ends) < 2  # the bottom or a neighbour


def test_the_surrogate_sees_through_each_axis_s_local_minima():
    def egg_crate(**cell):
        x = np.array([*cell.values()]) / 100 - 6
        return (x**2 + 25 * np.sin(x) ** 2).sum()

    space = Space({axis: range(1700) for axis in "abc"})
    ends = (run("surrogate", egg_crate, space, seed, budget=48).best for seed in range(5))
    assert median(egg_crate(**cell) for cell in ends) < 9  # below every other minimum


def test_the_surrogate_closes_in_among_a_billion_cells():
    def distance(**cell):
        return math.dist(cell.values(), (200, 500, 700))

    space = Space({axis: range(1000) for axis in "abc"})
    assert distance(**run("surrogate", distance, space, budget=100).best) < 10  # chance: about 120


@pytest.fixture(scope="module")
def cells_needed(public_data):
    """Until one of the best four is hit: median over seeds, geometric mean over real tables."""
    tables = defaultdict(dict)
    with (public_data / "scores" / "tables.csv").open() as file:
        for row in csv.DictReader(file):
            cell = Candidate(l1=int(row["l1"]), l2=int(row["l2"]))
            tables[row["table"]][cell] = Outcome(float(row["loss"]))

    def needed(name, scores, seed):
        goal = sorted(scores.values())[3].loss
        search = Search(configure(name, {}), GRID, seed, goal=goal)
        search.advance(scores)
        return next(n for n, seen in enumerate(search.seen.values(), 1) if seen.loss <= goal)

    return lambda name, seeds: geometric_mean(
        median(needed(name, scores, seed) for seed in range(seeds)) for scores in tables.values()
    )


def test_tabu_needs_far_fewer_cells_than_hill_climbing(cells_needed):
    assert cells_needed("tabu", 30) <= 0.6 * cells_needed("hill", 30)


def test_the_surrogate_needs_at_most_fifteen_cells(cells_needed):
    assert cells_needed("surrogate", 5) <= 15
