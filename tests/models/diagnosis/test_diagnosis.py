import itertools

import numpy as np
import pandas as pd
import pytest

from mlpfit.models.diagnosis import Survey, find_families
from mlpfit.models.diagnosis.probe import Probe, Rows

pytestmark = pytest.mark.filterwarnings("error")

ROWS = 270
LAWS = {  # each with its noise
    "friedman": (lambda a, b, c, d: 10 * np.sin(3 * a * b) + 20 * (c - 0.5) ** 2 + 10 * d + 4, 1),
    "plane": (lambda a, b, c, d: 50 + 10 * a - 6 * b + 3 * c, 0.5),
    "saturation": (lambda a, b, c, d: 9 + 100 * a / (0.15 + a) * (0.3 + b), 2),
    "negative": (lambda a, b, c, d: -8 + 3 * np.tanh(3 * (a + b + c - 1.5)), 0.2),
}
WIDE_LAWS = {
    "exponential": lambda a, b, c, d: np.exp(8 * a + 3 * np.sin(3 * b) + 2 * c),
    "arrhenius": lambda a, b, c, d: 1e9 * np.exp(-9000 / (300 + 200 * a)) * (0.2 + b),
    "cube": lambda a, b, c, d: (40 * a + 0.5) ** 3 * (1 + b),
}


def survey(inputs, targets, **more):
    targets = np.reshape(targets, (len(inputs), -1))
    return Survey(inputs, np.zeros(inputs.shape[1], bool), targets, **more)


def sample(name, rows=ROWS, seed=0):
    rng, (law, noise) = np.random.default_rng(seed), LAWS[name]
    inputs = rng.random((rows, 4))
    return inputs, law(*inputs.T) + rng.normal(0, noise, rows)


def walks(rng, count, rows=ROWS):
    return rng.normal(size=(rows, count)).cumsum(axis=0)


def suspects(found):
    return np.flatnonzero(found.suspects).tolist()


def test_the_probes_residuals_are_those_of_leaving_each_row_out():
    inputs, values = sample("friedman", 60)
    probe = Probe(Rows(inputs, values, np.ones(60)))
    covariance = probe.kernel(inputs, inputs) + np.diag(probe.noises)
    for row in range(5):
        rest = np.arange(60) != row
        dual = np.linalg.solve(covariance[rest][:, rest], values[rest] - probe.centre)
        predicted = probe.centre + covariance[row, rest] @ dual
        assert probe.residuals[row] == pytest.approx(values[row] - predicted, abs=1e-6)


@pytest.mark.parametrize("name", LAWS)
def test_mistyped_targets_are_found_and_do_not_change_the_scale(name):
    inputs, values = sample(name)
    assert suspects(survey(inputs, values)) == []
    for slips in ([10], [100] * 5, [10, 100, 0.1, 0.01, 10]):
        typed = values * np.append(slips, np.ones(ROWS - len(slips)))
        typed[-1] = -999
        found = survey(inputs, typed)
        assert suspects(found) == [*range(len(slips)), ROWS - 1]
        assert found.log == (False,)


@pytest.mark.parametrize("name", LAWS)
def test_other_rows_are_judged_alike(name):
    inputs, values = sample(name, 600)
    values[300:303] = 10 * values[300], values[301] / 100, -999
    verdicts = survey(inputs[:300], values[:300]).judge(inputs[300:], values[300:, None])
    assert np.flatnonzero(verdicts).tolist() == [0, 1, 2]


def test_a_large_table_is_judged_beyond_its_sample():
    inputs, values = sample("saturation", 6000)
    values[::100] *= 10
    assert suspects(survey(inputs, values)) == list(range(0, 6000, 100))


REAL_EXTREMES = {
    "student": lambda a, b, e, rng: 10 + 5 * a + rng.standard_t(2.5, ROWS),
    "lognormal": lambda a, b, e, rng: np.exp(2 * a + e),
    "mostly zero": lambda a, b, e, rng: (rng.random(ROWS) < 0.15) * np.exp(2 + e),
    "counts": lambda a, b, e, rng: rng.poisson(np.exp(5 * a - 3)).astype(float),
    "spike": lambda a, b, e, rng: 2 + b + 20 * np.exp(-(((a - 0.5) / 0.01) ** 2)) + e / 10,
    "resonance": lambda a, b, e, rng: (1 + e / 30) / np.hypot(1 - 4 * a**2, 0.05 + b / 20),
    "corner": lambda a, b, e, rng: (2 + a) * np.where((a > 0.85) & (b > 0.85), 10, 1) + e / 10,
}


@pytest.mark.parametrize("name", REAL_EXTREMES)
def test_real_extremes_are_kept(name):
    for rng in map(np.random.default_rng, range(3)):
        inputs = rng.random((ROWS, 2))
        values = REAL_EXTREMES[name](*inputs.T, rng.normal(size=ROWS), rng)
        assert suspects(survey(inputs, values)) == []


@pytest.mark.parametrize("count", [1, 3, 10])
def test_a_rare_level_may_multiply_the_target_by_ten(count):
    inputs, values = sample("plane")
    inputs[:, 3] = np.where(np.arange(ROWS) < count, 7, np.arange(ROWS) % 3)
    values[[*range(count), 100]] *= 10
    assert suspects(Survey(inputs, np.arange(4) == 3, values[:, None])) == [100]


def test_copies_empty_cells_weights_and_a_second_target():
    inputs, values = sample("plane")
    targets = np.column_stack([values, WIDE_LAWS["exponential"](*inputs.T)])
    inputs[50::40, 3] = np.nan
    targets[0, 0], targets[1, 1] = 10 * targets[0, 0], 100 * targets[1, 1]
    targets[2, 0] *= 10  # with next to no weight, it may be anything below the ceiling
    weights = np.where(np.arange(ROWS) == 2, 1e-9, 2.0)
    found = survey(np.tile(inputs, (3, 1)), np.tile(targets, (3, 1)), weights=np.tile(weights, 3))
    assert suspects(found) == [0, 1, 270, 271, 540, 541]
    assert found.log == (False, True)


@pytest.mark.parametrize("rows", [1, 5, 20, 40])
def test_tiny_and_degenerate_tables_show_nothing(rows):
    rng = np.random.default_rng(rows)
    inputs = np.column_stack([rng.random(rows), np.ones(rows), np.full(rows, np.nan)])
    inputs = rng.permutation(inputs)
    for values in (inputs[:, 0] + 1, np.zeros(rows), np.arange(rows) == 2, 1e150 + inputs[:, 0]):
        found = survey(inputs, values * 1.0)
        assert (suspects(found), found.log, found.drifts()) == ([], (False,), False)
    assert find_families(inputs) is None


@pytest.mark.parametrize("name", WIDE_LAWS)
def test_the_logarithm_is_for_wide_targets_with_relative_errors(name):
    rng = np.random.default_rng(1)
    inputs, noise = rng.random((ROWS, 4)), rng.normal(size=ROWS)
    exact = WIDE_LAWS[name](*inputs.T)
    values = exact * np.exp(noise / 10)
    found = survey(inputs, values)
    assert (found.log, suspects(found)) == ((True,), [])
    values[:2] = 100 * values[0], -999
    found = survey(inputs, values)
    assert (found.log, suspects(found)) == ((True,), [0, 1])
    values[1] = 0
    assert survey(inputs, values).log == (False,)
    assert survey(inputs, abs(exact + exact.std() * noise / 50)).log == (False,)


@pytest.mark.parametrize("count", [1, 3, 12])
def test_unrelated_random_walks_drift(count):
    rng = np.random.default_rng(count)
    inputs, values, dates = walks(rng, count), walks(rng, 1), rng.permutation(ROWS)
    assert survey(inputs, values).drifts()
    shuffled = survey(inputs[dates], values[dates])
    assert shuffled.drifts(dates)
    assert not shuffled.drifts()


def test_several_series_in_one_table_drift():
    rng = np.random.default_rng(0)
    series = np.vstack([walks(rng, 4, 90) for _ in range(3)])
    assert survey(series[:, :3], series[:, 3]).drifts(np.tile(np.arange(90), 3))


@pytest.mark.parametrize("name", LAWS)
def test_a_law_drifts_only_if_time_adds_to_it(name):
    rng, dates = np.random.default_rng(5), np.arange(ROWS)
    (inputs, values), (law, noise) = sample(name), LAWS[name]
    assert not survey(inputs, values).drifts(dates)
    assert survey(inputs, values + noise * walks(rng, 1)[:, 0] / 3).drifts(dates)
    for order in (np.argsort(inputs[:, 0]), np.argsort(values)):
        assert not survey(inputs[order], values[order]).drifts()
    wandering = (1 + np.sin(walks(rng, 4) / 10)) / 2
    assert not survey(wandering, law(*wandering.T) + rng.normal(0, noise, ROWS)).drifts(dates)
    design = np.array(list(itertools.product(np.linspace(0, 1, 4), repeat=4)))
    assert not survey(design, law(*design.T)).drifts(dates[:256])


def test_families_are_found_among_copies_and_empty_cells():
    rng = np.random.default_rng(0)
    mixes, family = rng.random((60, 4)), rng.integers(60, size=ROWS)
    mixes[::7, 0] = np.nan
    found = find_families(np.insert(mixes[family], 2, rng.choice([3, 7, 28, 90], ROWS), axis=1))
    assert found.input == 2
    assert np.array_equal(pd.factorize(found.labels)[0], pd.factorize(family)[0])


def test_chance_dummies_copies_and_factorials_make_no_families():
    rng = np.random.default_rng(0)
    number = rng.random((ROWS, 1))
    for inputs in (
        number,
        np.hstack([number, rng.integers(3, size=(ROWS, 4))]),
        np.hstack([number, np.eye(12)[rng.integers(12, size=ROWS)]]),
        np.tile(rng.random((50, 3)), (4, 1)),
        np.array(list(itertools.product(range(5), repeat=3)), float),
    ):
        assert find_families(inputs) is None


def test_the_public_tables(public_data):
    families = {}
    for path in [*public_data.glob("clean/*.csv"), *public_data.glob("suite/*.csv")]:
        frame = pd.read_csv(path, nrows=4000).drop(columns="fold", errors="ignore")
        is_text = np.array([kind.kind not in "if" for kind in frame.dtypes])
        if is_text[-1]:
            continue
        for name in frame.columns[is_text]:
            frame[name] = pd.factorize(frame[name])[0]
        cells = frame.to_numpy(float)
        found = Survey(cells[:, :-1], is_text[:-1], cells[:, -1:])
        assert (suspects(found), found.log, found.drifts()) == ([], (False,), False), path
        if related := find_families(cells[:, :-1]):
            families[path.stem] = related.labels.max() + 1
    assert families.keys() == {"concrete", "yacht", "energy", "crossed_barrel", "servo"}
    assert (families["concrete"], families["yacht"]) == (427, 22)
