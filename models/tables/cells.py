"""Finds the table in a grid of text: its header, its column names and its rows."""

import unicodedata
from collections.abc import Collection, Iterable
from dataclasses import dataclass

import numpy as np
import pandas as pd

from mlpfit.errors import InputError
from mlpfit.models.tables.limits import check_limit
from mlpfit.models.tables.options import Dialect
from mlpfit.models.tables.values import (
    TEXT,
    Notation,
    as_text,
    decimal_mark,
    matches,
    numbers_and_words,
    tidy,
)

SAMPLE_ROWS = 100


@dataclass(frozen=True)
class Cells:
    """Named columns of text as the file has it, indexed by (file, line)."""

    frame: pd.DataFrame
    notation: Notation
    notes: list[str]
    has_header: bool = True


def name_key(name: str) -> str:
    return tidy(unicodedata.normalize("NFKC", name)).casefold()


def find_name(wanted: str, names: Collection[str], what: str = "column") -> str:
    """The name that is meant, forgiving letter case and padding."""
    if wanted in names:
        return wanted
    similar = [name for name in names if name_key(name) == name_key(wanted)]
    if len(similar) != 1:
        raise InputError(f"There is no {what} {wanted!r}. The {what}s are {listing(names)}.")
    return similar[0]


def listing(names: Collection[str], most: int = 40) -> str:
    shown = ", ".join(repr(name[:60]) for name in list(names)[:most])
    return shown if len(names) <= most else f"{shown} and {len(names) - most} more"


def cells_from_frame(frame: pd.DataFrame, file: str, dialect: Dialect) -> Cells:
    check_limit("columns", frame.shape[1], "keep the ones that matter")
    names = _distinct_names(map(str, frame.columns))
    text = pd.DataFrame({name: as_text(frame.iloc[:, i]) for i, name in enumerate(names)})
    text.index = pd.MultiIndex.from_product([[f"{file}, row"], range(1, len(text) + 1)])
    return Cells(text, Notation(".", dialect.na), [])


def cells_from_grid(
    grid: pd.DataFrame, place: str, dialect: Dialect, expected: Collection[str], notes: list[str]
) -> Cells:
    """`grid` is indexed by line number, and `place` is what messages put before that number."""
    check_limit("columns", grid.shape[1], "keep the ones that matter")
    is_filled = grid.apply(lambda cells: cells.str.strip() != "").to_numpy(bool)
    if not is_filled.any():
        raise InputError(f"{place.rpartition(',')[0]} is empty.")
    grid = grid[is_filled.any(axis=1)]
    header, first = _find_header(grid, dialect, expected)
    if header and header not in grid.index:
        raise InputError(f"{place} {header} holds no column names: check --header.")

    labels = grid.loc[header].map(tidy).tolist() if header else [""] * grid.shape[1]
    names = _distinct_names(labels)
    body = grid.loc[first:].set_axis(names, axis=1)
    is_used = np.array(labels, dtype=bool) | (body != "").any() | body.columns.isin(expected)
    body = body.loc[:, is_used]
    body.index = pd.MultiIndex.from_product([[place], body.index])

    unit = place.rpartition(" ")[2]
    notes = [
        *notes,
        f"The column names are on {unit} {header}."
        if header
        else "There is no header, so columns are named by position; --header overrides this.",
    ]
    if skipped := [str(line) for line in grid.loc[: first - 1].index if line != header]:
        notes.append(f"Skipped as titles or units: {unit} {', '.join(skipped)}.")
    decimal = dialect.decimal or decimal_mark(_flatten(body.head(SAMPLE_ROWS)))
    if decimal == ",":
        notes.append("Numbers have a decimal comma.")
    return Cells(body, Notation(decimal, dialect.na), notes, has_header=bool(header))


def _distinct_names(labels: Iterable[str]) -> list[str]:
    names: dict[str, None] = {}
    for position, label in enumerate(labels, start=1):
        name = label or f"column_{position}"
        while name in names:
            name = f"{name}_{position}"
        names[name] = None
    return list(names)


def _flatten(frame: pd.DataFrame) -> pd.Series:
    return pd.Series(frame.to_numpy(object).ravel(), dtype=TEXT).str.strip()


def _find_header(
    grid: pd.DataFrame, dialect: Dialect, expected: Collection[str]
) -> tuple[int, int]:
    """The line of the column names (0 if there are none), and the first line of data."""
    top = grid.loc[dialect.header :].head(SAMPLE_ROWS)
    if dialect.header == 0 or top.empty:
        return dialect.header or 0, 1
    lines, text = top.index, _flatten(top)
    is_number, is_word = (
        flags.reshape(top.shape) for flags in numbers_and_words(Notation(na=dialect.na).clean(text))
    )
    rows = text.to_numpy(object).reshape(top.shape)

    # Names, titles and units give themselves away as words above columns of numbers.
    lower_half = slice(len(top) // 2, None)
    is_numeric = is_number[lower_half].sum(axis=0) > is_word[lower_half].sum(axis=0)
    numbers, words = is_number[:, is_numeric].sum(axis=1), is_word[:, is_numeric].sum(axis=1)
    filled = (rows != "").sum(axis=1)
    width = np.median(filled[lower_half])
    is_wide = filled > width / 2

    header = 0 if dialect.header else _row_with(expected, rows)
    if header is None:
        header = _likeliest_header(rows, numbers, words, is_wide, width)
    if header is None:
        return 0, lines[np.argmax(is_wide & (numbers > 0) | (numbers > 1))]
    # One word above the only column of numbers is a stray word, unless it is in brackets.
    is_bracketed = matches(text, r"[(\[].*").reshape(top.shape)
    is_units = (numbers == 0) & (words > 0) & ((is_numeric.sum() > 1) | is_bracketed.any(axis=1))
    last = header
    while last + 2 < len(top) and is_units[last + 1]:
        last += 1
    return dialect.header or lines[header], lines[last] + 1


def _row_with(names: Collection[str], rows: np.ndarray) -> int | None:
    keys = {name_key(name) for name in names}
    return next((i for i, row in enumerate(rows) if keys and keys <= set(map(name_key, row))), None)


def _likeliest_header(
    rows: np.ndarray, numbers: np.ndarray, words: np.ndarray, is_wide: np.ndarray, width: float
) -> int | None:
    if not numbers.any():
        return int(np.argmax(is_wide))
    is_data = is_wide & (numbers > words)
    start = next((i for i in range(len(rows)) if is_data[i : i + 3].all()), len(rows) - 1)
    candidates = [i for i in range(start) if is_wide[i] and words[i]]
    if candidates:  # units and group names repeat themselves, which column names do not
        return min(candidates, key=lambda i: abs(len(set(rows[i]) - {""}) - width))
    return start if words[start] or _has_numbers_for_names(rows[start:]) else None


def _has_numbers_for_names(rows: np.ndarray) -> bool:
    """Whether the first row is 0, 1, 2... as pandas writes it, or a scale such as wavelengths."""
    whole = [int(cell) for cell in rows[0] if cell.isdecimal()]
    is_scale = len(whole) > 2 and len(set(np.diff(whole))) == 1 and whole[0] != whole[1]
    return is_scale and len(whole) >= len(rows[0]) - 1 and "." in "".join(rows[1:].ravel())
