import numpy as np
import pytest
from scipy import stats

from mlpfit.models.metrics import full_score
from mlpfit.models.uncertainty import Sample, _student


def sample_of(truth, units=None):
    return Sample(truth, np.ones(len(truth)), np.arange(len(truth)) if units is None else units)


def holds(intervals, true):
    return [low <= true[metric][0] <= high for metric, [(low, high)] in intervals.items()]


@pytest.mark.parametrize(("rows", "freedom"), [(6, 100), (30, 5), (200, 4)])
def test_intervals_hold_the_population_s_scores(rows, freedom):
    rng = np.random.default_rng(rows)

    def draw(count):
        predicted = rng.normal(0, 3, (count, 1))
        return predicted + rng.standard_t(freedom, (count, 1)), predicted

    true, hits = full_score(*draw(200_000), np.ones(200_000)), []
    for _ in range(100):
        truth, predicted = draw(rows)
        hits.append(holds(sample_of(truth).intervals(full_score, predicted), true))
    assert np.mean(hits, axis=0).min() >= 0.82
    assert np.mean(hits) < 0.98


def test_intervals_of_classes_hold_even_for_a_rare_one():
    rng = np.random.default_rng(0)

    def draw(count):
        chance = 1 / (1 + np.exp(-rng.normal(-4, 3, count)))
        return (rng.random(count) < chance).astype(int), np.transpose([1 - chance, chance])

    true, hits = full_score(*draw(100_000), np.ones(100_000)), []
    for _ in range(60):
        truth, chances = draw(80)
        hits.append(holds(sample_of(truth).intervals(full_score, chances), true))
    assert np.mean(hits, axis=0).min() >= 0.8


def test_a_perfect_accuracy_gets_wilson_s_interval():
    truth = np.arange(200) % 2
    [(low, high)] = sample_of(truth).intervals(full_score, np.eye(2)[truth])["accuracy"]
    wilson = stats.binomtest(200, 200).proportion_ci(0.9, "wilson")
    assert (low, high) == pytest.approx(wilson, abs=0.002)


def test_copies_of_a_row_are_no_further_evidence():
    truth, predicted = np.random.default_rng(0).normal(size=(2, 30, 1))
    copies = np.tile(np.arange(30), 5)
    once = sample_of(truth).intervals(full_score, predicted)
    repeated = sample_of(truth[copies], copies).intervals(full_score, predicted[copies])
    np.testing.assert_allclose(list(repeated.values()), list(once.values()))


def test_the_lead_is_the_paired_t_statistic():
    truth, first, second = np.random.default_rng(0).normal(size=(3, 50, 2))
    expected = stats.ttest_rel((truth - second) ** 2, (truth - first) ** 2).statistic
    assert sample_of(truth).lead(first, second, "rmse") == pytest.approx(expected)


def test_one_huge_error_does_not_make_a_poor_model_as_good():
    rng = np.random.default_rng(0)
    truth, best, twin = np.zeros((100, 1)), *rng.normal(0, 1, (2, 100, 1))
    best[0], twin[0] = 50, 50
    assert sample_of(truth).as_good(twin, best, "rmse")
    assert not sample_of(truth).as_good(3 * best, best, "rmse")


@pytest.mark.parametrize("freedom", [1, 2, 3, 5, 19])
def test_student_s_quantile(freedom):
    assert _student(freedom) == pytest.approx(stats.t.ppf(0.95, freedom), rel=0.012)
