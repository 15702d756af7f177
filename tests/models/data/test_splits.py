from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from helpers import table_of
from hypothesis import given
from hypothesis import strategies as st

from mlpfit.errors import InputError
from mlpfit.models.data.splits import Split, make_folds, replicates_in, set_test_aside
from mlpfit.models.options import Splitting


def numbered(rows=100, **roles):
    return table_of(pd.DataFrame({"x": np.arange(rows), "y": np.sin(np.arange(rows))}), **roles)


def all_splits(table, seed=0, **options):
    """The test split and then the folds, all in the table's row numbers."""
    options = {"test_size": 0.1} | options
    test = set_test_aside(table, Splitting(**options), seed)
    folds = make_folds(table, test.train, Splitting(**options), seed)
    return [test, *(Split(test.train[fold.train], test.train[fold.held]) for fold in folds)]


@given(
    st.integers(0, 999),
    st.sampled_from(["kfold", "montecarlo", "holdout"]),
    st.sampled_from(["random", "first", "last"]),
)
def test_identical_inputs_and_groups_stay_on_one_side(seed, validation, test_split):
    rng = np.random.default_rng(seed)
    x, groups = rng.integers(0, 900, 150), rng.integers(0, 100, 150)
    table = table_of(pd.DataFrame({"x": x, "y": rng.random(150)}), groups=groups)
    test, *folds = splits = all_splits(table, seed, validation=validation, test_split=test_split)
    for train, held in splits:
        assert not set(x[train]) & set(x[held])
        assert not set(groups[train]) & set(groups[held])
    assert all(sorted([*fold.train, *fold.held]) == list(test.train) for fold in folds)


def test_the_test_rows_owe_nothing_to_data_drawn_with_the_same_seed():
    x = np.random.default_rng(0).random(500)
    test, *_ = all_splits(table_of(pd.DataFrame({"x": x, "y": x**2})), seed=0)
    assert x[test.held].mean() == pytest.approx(0.5, abs=0.15)


def test_five_folds_validate_every_training_row_once():
    test, *folds = all_splits(numbered())
    assert len(test.held) == 10
    assert [len(fold.held) for fold in folds] == [18] * 5
    assert sorted(np.concatenate([fold.held for fold in folds])) == list(test.train)


@pytest.mark.parametrize(("order", "rows"), [("first", range(20)), ("last", range(80, 100))])
def test_a_consecutive_test(order, rows):
    assert list(all_splits(numbered(), test_split=order, test_size=0.2)[0].held) == list(rows)


@given(st.integers(0, 999), st.sampled_from(["kfold", "holdout"]), st.booleans())
def test_in_time_only_later_rows_validate(seed, validation, grouped):
    rng = np.random.default_rng(seed)
    times, groups = rng.integers(0, 60, 200), rng.integers(0, 150, 200) if grouped else None
    for train, held in all_splits(numbered(200, times=times, groups=groups), validation=validation):
        assert times[train].max() < times[held].min()
        assert not grouped or not set(groups[train]) & set(groups[held])


def test_folds_keep_the_shares_of_the_classes():
    labels = np.repeat(["common", "rare"], [150, 50])
    for _, held in all_splits(table_of(pd.DataFrame({"x": np.arange(200), "y": labels}))):
        assert np.mean(labels[held] == "rare") == pytest.approx(0.25, abs=1 / len(held))


def test_small_classes_are_tested_and_validated_like_the_others():
    labels = np.r_[["common"] * 60, np.repeat([f"rare {n}" for n in range(35)], 4)]
    test, *folds = all_splits(table_of(pd.DataFrame({"x": np.arange(200), "y": labels})))
    assert (len(test.held), {len(fold.held) for fold in folds}) == (20, {36})
    assert np.mean(labels[test.held] == "common") == pytest.approx(0.3, abs=0.11)


@given(st.integers(0, 999), st.sampled_from([40, 240, 280]))
def test_a_large_bundle_never_becomes_the_test(seed, bundle):
    table = table_of(pd.DataFrame({"x": np.arange(300).clip(bundle), "y": np.arange(300)}))
    held = all_splits(table, seed)[0].held
    assert held.min() > bundle
    assert 9 <= len(held) <= 35


@given(st.integers(0, 999))
def test_no_level_is_left_to_the_test_alone(seed):
    level = np.array([f"L{row}" if row < 30 else "usual" for row in range(200)])
    table = table_of(pd.DataFrame({"x": np.arange(200), "level": level, "y": np.arange(200)}))
    test, *_ = all_splits(table, seed)
    assert set(level[test.held]) == {"usual"}


def test_replicates_are_on_both_sides_and_copies_are_none():
    dose = np.repeat(np.arange(5), 20)
    table = table_of(pd.DataFrame({"x": dose, "y": np.arange(100)}))
    for _, held in all_splits(replace(table, replicates=replicates_in(table, 3))):
        assert np.ptp(np.bincount(dose[held], minlength=5)) <= 1
    copied = table_of(pd.DataFrame({"x": dose, "y": dose}))
    assert replicates_in(copied, 3) is None
    assert [len(set(dose[held])) for _, held in all_splits(copied)] == [1] * 5


def test_the_user_s_own_test_rows_are_taken_as_they_are():
    assert list(all_splits(numbered(is_test=np.arange(100) % 30 == 0))[0].held) == [0, 30, 60, 90]


@pytest.mark.parametrize(
    ("options", "rows"), [({"subsample": 0.5}, 45), ({"subsample_rows": 30}, 30)]
)
def test_a_subsample_limits_the_rows_that_are_searched_on(options, rows):
    test, *folds = all_splits(numbered(), **options)
    assert len(test.train) == 90
    assert {len(fold.train) + len(fold.held) for fold in folds} == {rows}


def test_too_few_groups_are_refused():
    with pytest.raises(InputError, match="only 3 to split"):
        all_splits(numbered(groups=np.arange(100) % 4))
