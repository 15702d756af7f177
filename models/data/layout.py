"""Finds a table's column names and its rows of data among titles, units and totals."""

from collections.abc import Collection
from itertools import accumulate

import numpy as np
import pandas as pd

from mlpfit.models.data.limits import SAMPLE_ROWS, check_limit
from mlpfit.models.data.names import distinct_names, is_positional, name_key, number_listing
from mlpfit.models.data.options import Dialect
from mlpfit.models.data.values import (
    NO_NUMBER,
    TEXT,
    USUAL_UNIT,
    Notation,
    as_text,
    decimal_mark,
    matches,
    measurements,
)
from mlpfit.options import require

Cells = tuple[pd.DataFrame, Notation]  # named columns of text, indexed by (file, line)

FOOTER_ROWS = 12
TOTAL = r"(?i:(?:grand )?totals?|sub-?total.*|mean):?"
SUMMARY = (
    r"(?i:(?:grand |overall )?(?:totals?|sum|summe|gesamt|mean|x̄|mittelwert|moyenne|average|avg"
    r"|median|min(?:imum)?|max(?:imum)?|std|(?:std?\.?|standard) ?(?:dev|err|abw)\w*|variance"
    r"|skewness|kurtosis|coeff.* var.*|%? ?rsd|cv ?\(?%\)?)(?: value| of .*| ?[±(].*)?\W*)"
)
STATISTIC = r"(?i:n|count|s\.?[de]?\.?|sem|cv|var|range|ci)\W*"  # or a specimen's label


def cells_from_frame(frame: pd.DataFrame, file: str, dialect: Dialect, notes: list[str]) -> Cells:
    check_limit("columns", frame.shape[1])
    require(frame.size, f"{file} is empty")
    text = frame.set_axis(distinct_names(map(str, frame)), axis=1).apply(as_text)
    text.index = pd.MultiIndex.from_product([[f"{file}, row"], range(1, len(text) + 1)])
    return text, Notation(".", dialect.na, notes)


def cells_from_grid(
    grid: pd.DataFrame, place: str, dialect: Dialect, expected: Collection[str], notes: list[str]
) -> Cells:
    """`grid` is indexed by line number, and `place` is what messages put before that number."""
    check_limit("columns", grid.shape[1])
    is_filled = np.array([~matches(cells, r"[\s\pZ]*") for _, cells in grid.items()], bool, ndmin=2)
    require(is_filled.any(), f"{place.rpartition(',')[0]} is empty")
    grid, unit = grid[is_filled.any(axis=0)], place.rpartition(" ")[2]
    has_names = not dialect.header or dialect.header in grid.index
    require(has_names, f"{place} {dialect.header} holds no column names: check --header")

    top = _Top(grid.loc[dialect.header :].head(SAMPLE_ROWS), dialect.na)
    header, labels, first = top.header(dialect.header, expected)
    names, lines = distinct_names(labels), top.lines[:first].astype(str)
    body = grid.loc[top.lines[first] :].set_axis(names, axis=1)
    is_used = [not is_positional(n) or n in expected or (body[n] != "").any() for n in names]
    body.index = pd.MultiIndex.from_product([[place], body.index])

    if header:
        notes.append(f"The column names are on {unit} {' and '.join(lines[header])}.")
    else:
        notes.append("There is no header, so columns are named by position; see --header.")
    if skipped := ", ".join(np.delete(lines, header)):
        notes.append(f"Skipped as titles or units: {unit} {skipped}.")
    decimal = dialect.decimal or decimal_mark(top.amounts[first * len(names) :])
    if decimal == ",":
        notes.append("Numbers have a decimal comma.")
    return body.loc[:, is_used], Notation(decimal, dialect.na, notes)


class _Top:
    """The first rows of a grid. Names and units show as words above columns of numbers."""

    def __init__(self, top: pd.DataFrame, na: tuple[str, ...]) -> None:
        cells = pd.Series(top.to_numpy(object).ravel(), dtype=TEXT).str.strip()
        parts = measurements(text := Notation(na=na).clean(cells))
        is_number = (~matches(parts.amount, "") & matches(parts.unit, "")).reshape(top.shape)
        is_word = ~is_number & ~matches(text, NO_NUMBER).reshape(top.shape)
        lower_half = slice(min((len(top) + 1) // 2, len(top) - 1), None)
        is_numeric = is_number[lower_half].sum(axis=0) > is_word[lower_half].sum(axis=0)

        self.lines, self.amounts = np.append(top.index, top.index[-1] + 1), parts.amount
        self.rows = cells.to_numpy(object).reshape(top.shape)
        self.numbers = is_number[:, is_numeric].sum(axis=1)
        self.words = is_word[:, is_numeric].sum(axis=1)
        filled = (self.rows != "").sum(axis=1)
        self.width = np.median(filled[lower_half])
        self.is_wide = filled > self.width / 2
        self.is_label = (self.words > 0) & (self.numbers == 0)
        # One word above the only column of numbers is a stray word, unless it looks like a unit.
        has_unit = matches(" " + text, rf" [(\[].*|{USUAL_UNIT}").reshape(top.shape).any(axis=1)
        self.is_units = self.is_label & (has_unit | (is_numeric.sum() > 1))
        self.is_units |= np.isin(self.rows, ["", "-", "–"]).all(axis=1)
        self.first_numbers = int(np.argmax(self.is_wide & (self.numbers > 0) | (self.numbers > 1)))

    def header(
        self, given: int | None, expected: Collection[str]
    ) -> tuple[list[int], list[str], int]:
        """The rows that hold the names, the names ("" for none), and the first row of data."""
        keys, no_names = set(map(name_key, expected)), [""] * self.rows.shape[1]
        found = (i for i, row in enumerate(self.rows) if keys and keys <= set(map(name_key, row)))
        at = 0 if given else next(found, None)
        if at is None and (self.words.any() or not keys or not all(map(is_positional, keys))):
            at = self._likeliest_header()
        if at is None or given == 0:
            return [], no_names, 0 if given == 0 else self.first_numbers
        first = at + 1
        while first + 1 < len(self.rows) and self.is_units[first]:
            first += 1
        pairs = [[i, i + 1] for i in (at - 1, at) if 0 <= i < first - 1 and not given]
        options = [([at], list(self.rows[at])), *((p, _joined(*self.rows[p])) for p in pairs)]
        return *max(options, key=lambda option: len(set(option[1]) - {""})), first

    def _likeliest_header(self) -> int | None:
        if not self.numbers.any():
            return int(np.argmax(self.is_wide))
        is_data, last = self.is_wide & (self.numbers > self.words), len(self.rows) - 1
        start = next((i for i in range(last) if is_data[i : i + 3].all()), last)
        if candidates := [i for i in range(start) if self.is_wide[i] and self.is_label[i]]:
            return min(candidates, key=self._header_rank)
        first = self.first_numbers
        return first if self.words[first] or self._is_scale(first) else None

    def _header_rank(self, i: int) -> tuple[bool, float]:
        """Lower for a likelier header: no gap below it, and a distinct name for each column."""
        stands_apart = self.lines[i + 1] > self.lines[i] + 1
        return stands_apart, abs(len(set(self.rows[i]) - {""}) - self.width)

    def _is_scale(self, i: int) -> bool:
        """Whether the names are 0, 1, 2... as pandas writes them, or years or wavelengths."""
        whole = [int(cell) for cell in self.rows[i] if cell.isdecimal()]
        is_even = len(set(np.diff(whole))) == 1 and whole[0] != whole[1]
        fractions = ["." in cell for cell in self.rows[i + 1 :].ravel()]
        is_unlike_data = whole[:2] == [0, 1] and (len(whole) > 2 or all(fractions))
        is_unlike_data |= len(whole) > 2 and any(fractions)
        return is_even and len(whole) >= self.width - 1 and is_unlike_data


def _joined(upper: np.ndarray, lower: np.ndarray) -> list[str]:
    """Names from a two-row header, in which a heading spans the empty cells to its right."""
    headings: list[str] = list(accumulate(upper, lambda last, cell: cell or last))
    if len(set(headings)) == 1:  # a title
        return list(lower)
    each = zip(headings, upper, lower, strict=True)
    return [
        f"{h} {b}".strip() if headings.count(h) > 1 and b not in ("", a) else a or b
        for h, a, b in each
    ]


def data_rows(cells: pd.DataFrame, notes: list[str], levels: Collection[str]) -> pd.DataFrame:
    """Without repeats of the header, totals, and closing rows of statistics or footnotes.

    `levels` are labels that are known to be data.
    """
    named = [name for name in cells if name.lower() != name.upper()]  # 0,1,2 can be a row as well
    is_skipped = (
        sum(np.array(cells[n].str.strip() == n, bool) for n in named[:5]) > len(named[:5]) / 2
    )
    labels = cells.iloc[:, 0].str.strip()
    is_total = matches(labels, TOTAL) & ~labels.isin(levels).to_numpy()
    # Above the footer, no total follows another: such a "mean" is a level, as of a pooling method.
    is_level = (is_total[1:] & is_total[:-1])[:-FOOTER_ROWS].any()
    is_skipped |= is_total & (is_total.sum() < len(cells) / 4 and not is_level)
    is_footer = _is_footer(cells.tail(SAMPLE_ROWS).to_numpy(object), levels)
    is_skipped[-len(is_footer) :] |= is_footer & ~is_footer.all()
    if not is_skipped.any():
        return cells
    lines = f"{cells.index[0][0]} {number_listing(cells.index.get_level_values(1)[is_skipped])}"
    notes.append(f"Skipped as totals, footnotes or repeated headers: {lines}.")
    return cells[~is_skipped]


def _is_footer(rows: np.ndarray, levels: Collection[str]) -> np.ndarray:
    """Which of a table's last rows close it. A row's label is its first cell that is a word."""
    is_word = ~matches(pd.Series(rows.ravel()), rf"[-+\d\s.,eE]*|{NO_NUMBER}").reshape(rows.shape)
    words = np.where(is_word.any(axis=1), rows[range(len(rows)), is_word.argmax(axis=1)], "")
    labels = pd.Series(words, dtype=TEXT).str.strip()
    is_new = ~(labels.duplicated(keep=False) | labels.isin(levels)).to_numpy()
    is_new[:-FOOTER_ROWS] = False
    shapes = labels.str.replace(r"[^\d\s()%]+", "a", regex=True).str.replace(
        r"\d+", "9", regex=True
    )
    shapes += is_word.argmax(axis=1).astype(str)
    is_odd = is_new & ~shapes.isin(shapes[: max(len(rows) - FOOTER_ROWS, 1)]).to_numpy()
    is_summary = is_new & matches(labels, SUMMARY)
    is_summary |= is_new & matches(labels, STATISTIC) & (is_odd | is_summary.any())
    is_note = is_odd & is_word[:, 0] & (rows[:, 1:] == "").all(axis=1) & (rows.shape[1] > 1)
    return is_summary | is_note | is_odd & np.logical_or.accumulate(is_summary)
