"""Finds the row of column names among titles, units and data."""

from collections.abc import Collection

import numpy as np
import pandas as pd

from mlpfit.models.data.names import is_positional, name_key
from mlpfit.models.data.options import Dialect
from mlpfit.models.data.values import TEXT, Notation, matches, numbers_and_words

SAMPLE_ROWS = 100


def find_header(grid: pd.DataFrame, dialect: Dialect, expected: Collection[str]) -> tuple[int, int]:
    """The line of the column names (0 if there are none), and the first line of data."""
    if dialect.header == 0:
        return 0, 1
    top = _Top(grid.loc[dialect.header :], dialect.na)
    header = 0 if dialect.header else top.row_with(expected)
    expects_no_header = bool(expected) and all(map(is_positional, expected))
    if header is None and (top.words.any() or not expects_no_header):
        header = top.likeliest_header()
    if header is None:
        return 0, top.lines[top.first_numbers]
    last = header
    while last + 2 < len(top.lines) and top.is_units[last + 1]:
        last += 1
    return top.lines[header], top.lines[last] + 1


def flatten(frame: pd.DataFrame) -> pd.Series:
    return pd.Series(frame.to_numpy(object).ravel(), dtype=TEXT).str.strip()


class _Top:
    """The first rows of a grid. Names and units show as words above columns of numbers."""

    def __init__(self, grid: pd.DataFrame, na: tuple[str, ...]) -> None:
        top = grid.head(SAMPLE_ROWS)
        text = Notation(na=na).clean(flatten(top))
        is_number, is_word = (flags.reshape(top.shape) for flags in numbers_and_words(text))
        lower_half = slice(len(top) // 2, None)
        is_numeric = is_number[lower_half].sum(axis=0) > is_word[lower_half].sum(axis=0)

        self.lines = top.index.to_numpy()
        self.rows = text.to_numpy(object).reshape(top.shape)
        self.numbers = is_number[:, is_numeric].sum(axis=1)
        self.words = is_word[:, is_numeric].sum(axis=1)
        filled = (self.rows != "").sum(axis=1)
        self.width = np.median(filled[lower_half])
        self.is_wide = filled > self.width / 2
        self.is_label = (self.words > 0) & (self.numbers == 0)
        # One word above the only column of numbers is a stray word, unless it is in brackets.
        has_brackets = matches(text, r"[(\[].*").reshape(top.shape).any(axis=1)
        self.is_units = self.is_label & (has_brackets | (is_numeric.sum() > 1))
        self.first_numbers = int(np.argmax(self.is_wide & (self.numbers > 0) | (self.numbers > 1)))

    def row_with(self, names: Collection[str]) -> int | None:
        keys = set(map(name_key, names))
        found = (i for i, row in enumerate(self.rows) if keys <= set(map(name_key, row)))
        return next(found, None) if keys else None

    def likeliest_header(self) -> int | None:
        if not self.numbers.any():
            return int(np.argmax(self.is_wide))
        is_data = self.is_wide & (self.numbers > self.words)
        last = len(self.rows) - 1
        start = next((i for i in range(last) if is_data[i : i + 3].all()), last)
        candidates = [i for i in range(start) if self.is_wide[i] and self.is_label[i]]
        if candidates:
            return min(candidates, key=self._unlikeness_to_names)
        first = self.first_numbers
        return first if self.words[first] or self._is_scale(first) else None

    def _unlikeness_to_names(self, i: int) -> tuple[bool, float]:
        """Titles stand apart from the table, and units and group names repeat themselves."""
        stands_apart = self.lines[i + 1] > self.lines[i] + 1
        return stands_apart, abs(len(set(self.rows[i]) - {""}) - self.width)

    def _is_scale(self, i: int) -> bool:
        """Whether the names are 0, 1, 2... as pandas writes them, or years or wavelengths."""
        whole = [int(cell) for cell in self.rows[i] if cell.isdecimal()]
        is_even = len(whole) > 2 and len(set(np.diff(whole))) == 1 and whole[0] != whole[1]
        are_fractions_below = "." in "".join(self.rows[i + 1 :].ravel())
        return is_even and len(whole) >= self.width - 1 and are_fractions_below
