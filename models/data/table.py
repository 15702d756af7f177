"""A table whose columns have their roles, ready to be split."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np
import pandas as pd


@dataclass(frozen=True)
class Table:
    """Rows are numbered from 0. A column is float64, or categorical with `str` levels."""

    name: str
    inputs: pd.DataFrame  # NaN where a cell is empty
    targets: pd.DataFrame  # complete: numbers, or one categorical column of classes
    groups: np.ndarray | None = None  # integer labels of rows that belong together
    times: np.ndarray | None = None  # integer ranks in time, equal for equal times
    is_test: np.ndarray | None = None  # the rows that the user set aside
    left_out: Mapping[str, str] = field(default_factory=dict)  # unused columns, with the reason
    notes: tuple[str, ...] = ()  # how the file was read, in short sentences
    lines: np.ndarray | None = None  # each row's line or sheet row in the user's file
    weights: np.ndarray | None = None  # how much each row counts: finite and positive
    dates: np.ndarray | None = None  # like `times`, from a date column that the user did not name
    date_column: str | None = None
    replicates: np.ndarray | None = None  # the rows that a split may part from their setting
    na: tuple[str, ...] = ()  # what was read as missing: --na, and sentinels such as -999
    sentinel_lines: tuple[int, ...] = ()  # the rows dropped for a target such as -999
    sentinel_test_lines: tuple[int, ...] = ()  # likewise, in the test file
    line_word: str = "row"  # what messages call one of the `lines`

    @property
    def is_classification(self) -> bool:
        return isinstance(self.targets.dtypes.iloc[0], pd.CategoricalDtype)


def group_labels(columns: pd.DataFrame) -> np.ndarray:
    """Equal for rows that agree in all the columns."""
    groups = columns.groupby(list(columns), dropna=False, observed=True, sort=False)
    return groups.ngroup().to_numpy()
