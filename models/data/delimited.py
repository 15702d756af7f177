"""Splits text into a grid of cells: CSV, TSV and tables lined up with spaces."""

import re
from collections import defaultdict
from collections.abc import Iterator
from statistics import mode
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from pyarrow import csv

from mlpfit.models.data.limits import SAMPLE_ROWS, check_limit
from mlpfit.models.data.values import NUMBER, TEXT
from mlpfit.options import require

DELIMITERS = "\t;|, "  # on a tie the earlier one wins
DELIMITER_NAMES = {"tab": "\t", r"\t": "\t", "space": " "}
HOPELESS_WIDTH = 5000  # a wrong guess at the delimiter may find a few times too many cells

_is_number = re.compile(rf"\s*{NUMBER}\s*").fullmatch


def split_text(text: str, file: str, delimiter: str | None, notes: list[str]) -> pd.DataFrame:
    """The cells, indexed by line number. A row that does not fit the others is refused."""
    text = text.replace("\0", "").replace("\r\n", "\n").replace("\r", "\n") + "\n\n"
    if hint := re.match(r'"?sep=(.)"?.*', text):  # Excel's way to name the delimiter
        text, delimiter = text[hint.end() :], delimiter or hint[1]
    rows, delimiter = sample_rows(text, file, delimiter)
    notes.append(f"Cells are separated by {delimiter!r}.")
    width = mode(map(len, reversed(rows)))
    if len(rows[0]) == width - 1 and re.match(r'(".*\n){2}', text):
        text, rows[0] = f'""{delimiter}{text}', ["", *rows[0]]  # R does not name its row names
    elif len(rows[0]) == width + 1 and delimiter == " ":
        text = re.sub(r"\A[#%] ", "", text)  # NumPy and MATLAB write the names as a comment
    parts = [
        table.to_pandas(types_mapper=lambda _: TEXT).rename(columns=int).set_axis(numbers)
        for numbers, table in _split(text, delimiter, width)
    ]
    grid = pd.concat(parts, sort=True).sort_index().fillna("") if parts[1:] else parts[0]
    if text.count("\n") > len(grid):
        grid.index = _line_numbers(grid, file, delimiter, width)

    if delimiter == " ":  # a cell too few shifts values too; above the table, it is a title
        fits = (grid[width - 1] != "") & (grid.iloc[:, width:] == "").all(axis=1)
        is_bad = ~fits & (grid[0] != "") & fits.astype(bool).cummax()
        fix = "Put quotes around text with spaces, and write NA in empty cells"
        grid.loc[~fits, 1:] = ""
    else:
        has_numbers = [any(map(_is_number, row)) for row in rows[:2]]
        has_names = has_numbers == [False, True] and len(rows[0]) > width / 2
        width = next(len(row) for row in rows if has_names or len(row) >= width)
        is_bad = (grid.iloc[:, width:].apply(lambda cells: cells.str.strip()) != "").any(axis=1)
        fix = "Put quotes around text that holds the delimiter, or give --delimiter"
    fault = f"{file}, line {is_bad.idxmax()} does not have {width} cells like the others"
    require(not is_bad.any(), f"{fault}. {fix}")
    return grid.reindex(columns=range(width), fill_value="")


def sample_rows(text: str, file: str, delimiter: str | None) -> tuple[list[list[str]], str]:
    """The first rows, and the delimiter: by default, the one that finds the most numbers."""
    lines = [
        line
        for line in re.split("[\r\n]+", text, maxsplit=SAMPLE_ROWS)[:SAMPLE_ROWS]
        if line.strip()
    ]
    require(lines, f"{file} is empty")

    def rows_of(lines: list[str], delimiter: str) -> list[list[str]]:
        rows: dict[int, list[str]] = {}
        for numbers, table in _split("\n".join(lines) + "\n", delimiter, 1):
            rows.update(zip(numbers, np.transpose(table.columns).tolist(), strict=True))
        return [rows[number] for number in sorted(rows)]

    def merit(delimiter: str) -> tuple[float, int]:
        rows = rows_of(lines[:30] + lines[30:][-10:], delimiter)
        width = mode(map(len, reversed(rows)))
        counts = [sum(map(bool, map(_is_number, row))) for row in rows if len(row) == width > 1]
        # Text has spaces too, so between spaces a row with words is weak evidence.
        return sum(n / 2 if delimiter == " " and n < width else n for n in counts), len(counts)

    is_one_column = len(lines) > 1 and "," not in lines[0] and all(map(_is_number, lines[1:]))
    delimiter = DELIMITER_NAMES.get(delimiter or "", delimiter)
    delimiter = delimiter or (";" if is_one_column else max(DELIMITERS, key=merit))
    is_plain = len(delimiter.encode()) == 1 and delimiter not in '\r\n"'
    require(is_plain, f"--delimiter must be one plain character, tab or space: {delimiter!r}")
    check_limit("columns", max(map(len, rows := rows_of(lines, delimiter))))
    return rows, delimiter


def _split(text: str, delimiter: str, width: int) -> Iterator[tuple[Any, pa.Table]]:
    """Row numbers and cells: first of the rows of this width, then of each other width."""
    check_limit("columns", width if width > HOPELESS_WIDTH else 0)
    uneven: dict[int, dict[int, str]] = defaultdict(dict)

    def set_aside(row: csv.InvalidRow) -> str:
        uneven[row.actual_columns][row.number] = f"{row.text}\n"
        return "skip"

    if delimiter == " ":
        text = re.sub(r"(?m)^ +| +(?=[ \n])", "", text.replace("\t", " "))
    elif '"' in text:
        text = re.sub(f'{re.escape(delimiter)} +"', f'{delimiter}"', text)
    names, data = [str(position) for position in range(width)], text.encode()
    table = csv.read_csv(
        pa.BufferReader(data),
        csv.ReadOptions(column_names=names, use_threads=False, block_size=min(len(data), 2**30)),
        csv.ParseOptions(
            delimiter=delimiter, ignore_empty_lines=False, invalid_row_handler=set_aside
        ),
        csv.ConvertOptions(column_types=dict.fromkeys(names, pa.large_string())),
    )
    aside = [number for rows in uneven.values() for number in rows]
    yield pd.RangeIndex(1, len(table) + len(aside) + 1).difference(aside), table
    for count, rows in uneven.items():
        yield list(rows), next(_split("".join(rows.values()), delimiter, count))[1]


def _line_numbers(grid: pd.DataFrame, file: str, delimiter: str, width: int) -> np.ndarray:
    """Each row's first line, where quoted cells hold line breaks. They may not hold whole rows."""
    breaks = grid.apply(lambda cells: cells.str.count("\n")).to_numpy(int)
    lines = 1 + np.r_[0, np.cumsum(1 + breaks.sum(axis=1))[:-1]]
    for row, column in np.argwhere(breaks):
        pieces = re.split(f"[\n{DELIMITERS}{re.escape(delimiter)}]", text := grid.iat[row, column])
        holds_rows = text.count(delimiter) >= width - 1 and any(map(_is_number, pieces))
        require(not holds_rows, f"{file}, line {lines[row]} opens a quote that it does not close")
    return lines
