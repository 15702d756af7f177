"""Splits text into a grid of cells: CSV, TSV and tables lined up with spaces."""

import csv
import io
import re
from contextlib import suppress
from statistics import mode

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv

from mlpfit.errors import InputError
from mlpfit.models.data.limits import check_limit
from mlpfit.models.data.values import NUMBER, TEXT

SPACES = " "
DELIMITERS = ("\t", ";", "|", ",", SPACES)  # on a tie the earlier one wins
DELIMITER_NAMES = {"tab": "\t", r"\t": "\t", "space": SPACES}
SAMPLE_LINES = 100

_is_number = re.compile(rf"\s*{NUMBER}\s*").fullmatch


def split_text(text: str, file: str, delimiter: str | None) -> tuple[pd.DataFrame, str]:
    """The cells, indexed by line number, and a note on how they were separated."""
    text = text.replace("\0", "").replace("\r\n", "\n").replace("\r", "\n")
    if hint := re.match(r'"?sep=(.)"?.*', text):  # Excel's way to name the delimiter
        text, delimiter = text[hint.end() :], delimiter or hint[1]
    sample = [line for line in text.split("\n", SAMPLE_LINES)[:SAMPLE_LINES] if line.strip()]
    if not sample:
        raise InputError(f"{file} is empty.")
    delimiter = DELIMITER_NAMES.get(delimiter or "", delimiter) or _guess_delimiter(sample)
    if len(delimiter.encode()) != 1 or delimiter in '\r\n"':
        raise InputError(f"--delimiter must be one plain character, tab or space: {delimiter!r}.")

    rows = _split_lines(sample, delimiter)
    widths = [len(row) for row in rows]
    usual = mode(reversed(widths))
    if widths[0] == usual - 1 and all(line.startswith('"') for line in sample):
        text = '""' + delimiter + text  # R writes no name above its row names
        rows[0].insert(0, "")
    elif widths[0] == usual + 1 and delimiter == SPACES:
        text = re.sub(r"\A[#%] ", "", text)  # NumPy and MATLAB write the names as a comment
    check_limit("columns", max(widths))
    grid = _parse(text, file, delimiter, max(widths), is_even=len(set(widths)) == 1)
    grid.index = _line_numbers(grid, text)

    if delimiter == SPACES:
        return _check_spaced(grid, file, usual), "Cells are separated by spaces."
    name = "tabs" if delimiter == "\t" else repr(delimiter)
    return _check_delimited(
        grid, file, _header_width(rows, usual)
    ), f"Cells are separated by {name}."


def _split_lines(lines: list[str], delimiter: str) -> list[list[str]]:
    if delimiter == SPACES:
        lines = [line.replace("\t", " ").strip() for line in lines]
    return list(csv.reader(lines, delimiter=delimiter, skipinitialspace=True))


def _guess_delimiter(lines: list[str]) -> str:
    """The delimiter that finds the most numbers in rows of equal length."""

    def merit(delimiter: str) -> tuple[float, int]:
        rows = _split_lines(lines[:30] + lines[30:][-10:], delimiter)
        width = mode(map(len, reversed(rows)))
        rows = [row for row in rows if len(row) == width > 1]
        counts = [sum(bool(_is_number(cell)) for cell in row) for row in rows]
        if delimiter == SPACES:  # text has spaces too, so rows with words are weak evidence
            return sum(count if count == width else count / 2 for count in counts), len(rows)
        return sum(counts), len(rows)

    is_one_column = "," not in lines[0] and all(map(_is_number, lines[1:]))
    return ";" if is_one_column and len(lines) > 1 else max(DELIMITERS, key=merit)


def _parse(text: str, file: str, delimiter: str, width: int, is_even: bool) -> pd.DataFrame:
    data = text.encode()
    if is_even and delimiter != SPACES and f'{delimiter} "' not in text:
        with suppress(pa.ArrowInvalid):  # Arrow is five times faster, but only reads even rows
            names = [str(position) for position in range(width)]
            table = pyarrow.csv.read_csv(
                pa.BufferReader(data),
                pyarrow.csv.ReadOptions(column_names=names),
                pyarrow.csv.ParseOptions(
                    delimiter=delimiter, newlines_in_values=True, ignore_empty_lines=False
                ),
                pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.large_string())),
            )
            return table.to_pandas(types_mapper=lambda _: TEXT).set_axis(range(width), axis=1)
    try:
        return pd.read_csv(
            io.BytesIO(data),
            sep=r"\s+" if delimiter == SPACES else delimiter,
            names=range(width + 1),  # one to spare, for trailing delimiters
            dtype=TEXT,
            na_filter=False,
            skip_blank_lines=False,
            skipinitialspace=True,
        ).fillna("")
    except pd.errors.ParserError as error:
        cause = str(error).rpartition("error: ")[2].strip()
        raise InputError(f"{file} has a stray delimiter or quote: {cause}.") from error


def _line_numbers(grid: pd.DataFrame, text: str) -> np.ndarray:
    lines = np.arange(1, len(grid) + 1)
    if text.count("\n") + (not text.endswith("\n")) > len(grid):  # line breaks inside quotes
        breaks = sum(grid[column].str.count("\n").to_numpy(int) for column in grid)
        lines += np.cumsum(breaks) - breaks
    return lines


def _header_width(rows: list[list[str]], usual: int) -> int:
    has_numbers = [any(map(_is_number, row)) for row in rows[:2]]
    if has_numbers == [False, True] and len(rows[0]) > usual / 2:  # names, right above the data
        return len(rows[0])
    return next(len(row) for row in rows if len(row) >= usual)


def _check_delimited(grid: pd.DataFrame, file: str, width: int) -> pd.DataFrame:
    """A row with a cell too many has values under the wrong names."""
    is_long = (grid.iloc[:, width:] != "").any(axis=1)
    fix = "Put quotes around text that holds the delimiter, or give --delimiter"
    _refuse_rows(is_long, file, width, fix)
    return grid.iloc[:, :width]


def _check_spaced(grid: pd.DataFrame, file: str, width: int) -> pd.DataFrame:
    """Between spaces a cell too few shifts values too. Above the table, such lines are titles."""
    is_filled = (grid != "").astype(bool)
    fits = is_filled[width - 1] & ~is_filled.iloc[:, width:].any(axis=1)
    fix = "Put quotes around text with spaces, and write NA in empty cells"
    _refuse_rows(~fits & is_filled[0] & fits.cummax(), file, width, fix)
    grid.loc[~fits, 1:] = ""
    return grid.iloc[:, :width]


def _refuse_rows(is_bad: pd.Series, file: str, width: int, fix: str) -> None:
    if is_bad.any():
        line = is_bad.idxmax()
        raise InputError(f"{file}, line {line} does not have {width} cells like the others. {fix}.")
