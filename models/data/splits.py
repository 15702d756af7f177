"""Test rows and validation folds. Rows that belong together stay on one side of every split."""

from base64 import b64decode, b64encode
from dataclasses import dataclass
from math import ceil
from typing import NamedTuple, Self

import numpy as np
import pandas as pd

from mlpfit.models.data.table import Table
from mlpfit.models.metrics import truth_of
from mlpfit.models.options import Splitting
from mlpfit.options import require

# Random streams. Not 0: that is the plain seed's, from which the user's table may have been drawn.
FOLDS, TEST = 1, 2
TEST_SIZE = 0.1
FEWEST_TESTED, FEWEST_OF_A_CLASS = 100, 5  # units: with fewer, a test's score is mostly luck


class Split(NamedTuple):
    train: np.ndarray  # row numbers
    held: np.ndarray


@dataclass(frozen=True)
class Units:
    """For each row, the unit that it cannot be split from, and its class."""

    labels: np.ndarray  # with `timed`, they rise with time
    strata: np.ndarray
    groups: np.ndarray | None
    timed: bool

    @classmethod
    def of(cls, table: Table, rows: np.ndarray) -> Self:
        groups = None if table.groups is None else table.groups[rows]
        strata = np.zeros(len(rows), int)
        if table.times is not None:
            return cls(table.times[rows], strata, groups, timed=True)
        labels = pd.factorize(row_hashes(table.inputs.iloc[rows]))[0]
        if table.replicates is not None:  # each is a unit, and its setting is on both sides
            strata = np.where(table.replicates[rows], labels + 1, 0)
            labels = pd.factorize(np.where(strata, -1 - rows, labels))[0]
        if table.is_classification:
            classes = truth_of(table.targets)[rows].astype(int)
            strata = strata * (classes.max() + 1) + classes
        return cls(labels if groups is None else _merged(labels, groups), strata, None, timed=False)

    def places(self, rng: np.random.Generator | None, by_rows: bool = True) -> np.ndarray:
        """A place in (0, 1) for each row: its unit's, with each class's units evenly spread.

        A unit takes room for each of its rows or, so that no fold can stay empty, as one.
        """
        _, first_rows, unit_of_row = np.unique(self.labels, return_index=True, return_inverse=True)
        order = np.arange(len(first_rows))
        if rng is not None and not self.timed:
            strata = self.strata[first_rows]
            by_class = pd.Series(rng.random(len(strata))).groupby(strata)
            # Each class has an offset of its own, or small ones would all fall in the same places.
            ranks = by_class.rank() - rng.spawn(1)[0].random(strata.max() + 1)[strata]
            order = np.argsort((ranks / by_class.transform("size")).to_numpy())
        room = np.bincount(unit_of_row)[order] if by_rows else np.ones(len(order))
        return ((room.cumsum() - room / 2) / room.sum())[np.argsort(order)][unit_of_row]

    def cut(self, places: np.ndarray, start: float, end: float = 1) -> Split:
        """Hold out the rows placed from start to end. In time, only earlier rows train."""
        held = (places >= min(start, places.max())) & (places < end)
        train = ~held & (places < start) if self.timed else ~held
        if self.groups is not None:
            train &= ~np.isin(self.groups, self.groups[held])
        return Split(np.flatnonzero(train), np.flatnonzero(held))


def row_hashes(inputs: pd.DataFrame) -> np.ndarray:
    """Equal for rows with identical inputs, whatever the order of the columns."""
    columns = {name: c if c.dtype == "category" else c + 0.0 for name, c in inputs.items()}  # -0.0
    frame = pd.DataFrame(columns).sort_index(axis=1)
    return pd.util.hash_pandas_object(frame, index=False).to_numpy()


def replicates_in(table: Table, fewest: float) -> np.ndarray | None:
    """The rows of settings measured at least so often, if they are most rows and no mere copies."""
    settings = table.targets.groupby(row_hashes(table.inputs))
    often = settings.transform("size").to_numpy() >= fewest
    varies = (settings.transform("nunique") > 1).any(axis=1).to_numpy()
    return often if often.mean() > 0.5 and varies[often].mean() >= 0.2 else None


def record_of(inputs: pd.DataFrame, earlier: str = "") -> str:
    """A model's `rows_seen`: 32 bits for each row, added to an earlier record."""
    hashes = np.union1d(_unpacked(earlier), row_hashes(inputs).astype("<u4"))
    return b64encode(hashes.tobytes()).decode()


def are_seen(rows_seen: str, inputs: pd.DataFrame) -> np.ndarray:
    """Which of these rows have the inputs of one of a model's training rows."""
    return np.isin(row_hashes(inputs).astype("<u4"), _unpacked(rows_seen))


def share_present(rows_seen: str, inputs: pd.DataFrame) -> float:
    """The share of a model's training rows that are among these."""
    return float(np.isin(_unpacked(rows_seen), row_hashes(inputs).astype("<u4")).mean())


def holds_out_rows(table: Table, splitting: Splitting) -> bool:
    """Whether to set test rows aside. By default not if they would be few: folds then score all."""
    if splitting.test_size is not None or splitting.test_split == "folds":
        return bool(splitting.test_size)
    subsampled = splitting.subsample < 1 or splitting.subsample_rows
    if splitting.test_split != "random" or splitting.validation != "kfold" or subsampled:
        return True
    units = Units.of(table, np.arange(len(table.inputs)))
    labels = units.labels if units.groups is None else units.groups
    rarest = table.targets.iloc[:, 0].value_counts().min() if table.is_classification else np.inf
    count = len(np.unique(labels))
    return TEST_SIZE * count >= FEWEST_TESTED and TEST_SIZE * rarest >= FEWEST_OF_A_CLASS


def set_test_aside(table: Table, splitting: Splitting, seed: int, rows_seen: str = "") -> Split:
    """Training and test rows. Those that a saved model has seen cannot test it."""
    rows = np.arange(len(table.inputs))
    if table.is_test is not None:
        split = Split(rows[~table.is_test], rows[table.is_test])
    elif holds_out_rows(table, splitting):
        units, order = Units.of(table, rows), splitting.test_split
        require(not (units.timed and order == "first"), "With --time, the last rows are the test")
        places = units.places(np.random.default_rng([seed, TEST]) if order == "random" else None)
        share = splitting.test_size or TEST_SIZE
        cut = units.cut(1 - places if order == "first" else places, 1 - share)
        if order == "random" and not (units.timed or splitting.as_is):
            cut = _representative(table.inputs, units, places, share) or cut
        [split] = _checked([cut], units)
    else:
        return Split(rows, rows[:0])
    if not rows_seen:
        return split
    units = Units.of(table, rows)
    tainted = np.isin(units.labels[split.held], units.labels[are_seen(rows_seen, table.inputs)])
    is_few = (~tainted).sum() < FEWEST_TESTED / 2 and splitting.validation == "kfold"
    is_asked = splitting.test_size or splitting.test_split != "random" or table.is_test is not None
    held = rows[:0] if is_few and not is_asked else split.held[~tainted]  # or folds score all rows
    return Split(np.setdiff1d(np.concatenate(split), held), held)


def twins_across(table: Table, split: Split) -> int:
    """How many held rows share their inputs or group with a training row, in a user's own split."""
    units = Units.of(table, np.arange(len(table.inputs)))
    labels = units.labels if units.groups is None else units.groups
    return int(np.isin(labels[split.held], labels[split.train]).sum())


def make_folds(table: Table, train: np.ndarray, splitting: Splitting, seed: int) -> list[Split]:
    """The folds that choose the topology. Their row numbers count within `train`."""
    rng = np.random.default_rng([seed, FOLDS])
    count = min(round(splitting.subsample * len(train)), splitting.subsample_rows or len(train))
    sample = np.sort(rng.permutation(len(train))[: max(count, 1)])
    units, folds = Units.of(table, train[sample]), splitting.folds
    match splitting.validation:
        case "none":
            return [Split(sample, sample)]
        case "holdout":
            splits = [units.cut(units.places(rng), 1 - splitting.validation_size)]
        case "montecarlo":
            require(not units.timed, "--time needs --validation kfold or holdout")
            share = splitting.validation_size
            splits = [units.cut(units.places(rng), 1 - share) for _ in range(folds)]
        case "kfold":
            if table.groups is None and not units.timed:  # a few settings, each copied
                folds = np.clip(len(np.unique(units.labels)), 2, folds)
            # In time, the first half only trains: networks fitted to a sliver would mislead.
            edges = np.linspace(0.5 * units.timed, 1, folds + 1)
            places = units.places(rng, by_rows=False)
            splits = [units.cut(places, *edges[fold : fold + 2]) for fold in range(folds)]
    return [Split(sample[s.train], sample[s.held]) for s in _checked(splits, units)]


def _representative(
    inputs: pd.DataFrame, units: Units, places: np.ndarray, share: float
) -> Split | None:
    """A random split whose test holds no very large unit and not all the rows of a level."""
    count = share * len(places)
    stays = np.bincount(units.labels)[units.labels] > max(count / 2, 1)
    if stays.sum() >= len(places) - 1:
        return None
    free = np.sort(places[~stays])
    start = free[-min(ceil(count), len(free) // 2)] if stays.any() else min(1 - share, free[-1])
    held = ~stays & (places >= start)
    for _, column in inputs.select_dtypes("category").items():
        vanishes = held & ~column.isin(column[~held]).to_numpy()
        held &= ~np.isin(units.labels, units.labels[vanishes])
    enough = held.sum() >= count / 4
    return Split(np.flatnonzero(~held), np.flatnonzero(held)) if enough else None


def _checked(splits: list[Split], units: Units) -> list[Split]:
    require(
        all(len(split.train) > 1 and len(split.held) for split in splits),
        "Rows with the same inputs, group or time stay together, which leaves only "
        f"{len(np.unique(units.labels))} to split among {len(units.labels)} rows: use fewer "
        "--folds, --validation holdout, or a smaller --test-size",
    )
    return splits


def _merged(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Labels that join any rows which share a label in either labelling."""
    from scipy.sparse import coo_array, csgraph  # slow to load, and only groups need it

    second = pd.factorize(second)[0] + first.max() + 1
    size = second.max() + 1
    links = coo_array((np.ones(len(first)), (first, second)), shape=(size, size))
    return csgraph.connected_components(links, directed=False)[1][first]


def _unpacked(record: str) -> np.ndarray:
    return np.frombuffer(b64decode(record), "<u4")
