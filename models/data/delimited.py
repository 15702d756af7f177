"""Splits text into a grid of cells: CSV, TSV and tables lined up with spaces."""

import re
from collections import defaultdict
from statistics import mode

import numpy as np
import pandas as pd
import pyarrow as pa
from pyarrow import csv

from mlpfit.models.data.limits import SAMPLE_ROWS, check_limit
from mlpfit.models.data.values import NUMBER, TEXT
from mlpfit.options import require

DELIMITERS = "\t;|, "  # on a tie the earlier one wins
DELIMITER_NAMES = {"tab": "\t", r"\t": "\t", "space": " "}

_is_number = re.compile(rf"\s*{NUMBER}\s*").fullmatch


def split_text(text: str, file: str, delimiter: str | None, notes: list[str]) -> pd.DataFrame:
    """The cells, indexed by line number. A row that does not fit the others is refused."""
    text = text.replace("\0", "").replace("\r\n", "\n").replace("\r", "\n") + "\n\n"
    if hint := re.match(r'"?sep=(.)"?.*', text):  # Excel's way to name the delimiter
        text, delimiter = text[hint.end() :], delimiter or hint[1]
    lines = [line for line in text.split("\n", SAMPLE_ROWS)[:SAMPLE_ROWS] if line.strip()]
    require(lines, f"{file} is empty")
    delimiter = DELIMITER_NAMES.get(delimiter or "", delimiter) or _guess_delimiter(lines)
    is_plain = len(delimiter.encode()) == 1 and delimiter not in '\r\n"'
    require(is_plain, f"--delimiter must be one plain character, tab or space: {delimiter!r}")
    notes.append(f"Cells are separated by {delimiter!r}.")

    rows = _sample_rows(lines, delimiter)
    width = mode(map(len, reversed(rows)))
    if len(rows[0]) == width - 1 and all(line.startswith('"') for line in lines):
        text, rows[0] = f'""{delimiter}{text}', ["", *rows[0]]  # R does not name its row names
    elif len(rows[0]) == width + 1 and delimiter == " ":
        text = re.sub(r"\A[#%] ", "", text)  # NumPy and MATLAB write the names as a comment
    grid = _split(text, delimiter, width).fillna("")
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


def _split(text: str, delimiter: str, width: int) -> pd.DataFrame:
    """Rows numbered from 1, with NA after their last cell. Arrow reads one width at a time."""
    check_limit("columns", width)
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
    grid = table.to_pandas(types_mapper=lambda _: TEXT).set_axis(range(width), axis=1)
    aside = [number for rows in uneven.values() for number in rows]
    grid.index = pd.RangeIndex(1, len(grid) + len(aside) + 1).difference(aside)
    others = [_split("".join(r.values()), delimiter, n).set_axis(r) for n, r in uneven.items()]
    return pd.concat([grid, *others], sort=True).sort_index() if others else grid


def _sample_rows(lines: list[str], delimiter: str) -> list[list[str]]:
    grid = _split("\n".join(lines), delimiter, 1).to_numpy(object)
    return [[cell for cell in row if isinstance(cell, str)] for row in grid]


def _guess_delimiter(lines: list[str]) -> str:
    """The delimiter that finds the most numbers in rows of equal length."""

    def merit(delimiter: str) -> tuple[float, int]:
        rows = _sample_rows(lines[:30] + lines[30:][-10:], delimiter)
        width = mode(map(len, reversed(rows)))
        counts = [sum(map(bool, map(_is_number, row))) for row in rows if len(row) == width > 1]
        # Text has spaces too, so between spaces a row with words is weak evidence.
        return sum(n / 2 if delimiter == " " and n < width else n for n in counts), len(counts)

    is_one_column = "," not in lines[0] and all(map(_is_number, lines[1:]))
    return ";" if is_one_column and len(lines) > 1 else max(DELIMITERS, key=merit)


def _line_numbers(grid: pd.DataFrame, file: str, delimiter: str, width: int) -> np.ndarray:
    """Each row's first line, where quoted cells hold line breaks. They may not hold whole rows."""
    breaks = grid.apply(lambda cells: cells.str.count("\n")).to_numpy(int)
    lines = 1 + np.r_[0, np.cumsum(1 + breaks.sum(axis=1))[:-1]]
    for row, column in np.argwhere(breaks):
        pieces = re.split(f"[\n{re.escape(delimiter)}]", text := grid.iat[row, column])
        holds_rows = text.count(delimiter) >= width - 1 and any(map(_is_number, pieces))
        require(not holds_rows, f"{file}, line {lines[row]} opens a quote that it does not close")
    return lines
