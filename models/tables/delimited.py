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
from mlpfit.models.tables.limits import check_limit
from mlpfit.models.tables.values import NUMBER, TEXT

SPACES = " "
DELIMITERS = ("\t", ";", "|", ",", SPACES)  # on a tie the earlier one wins
DELIMITER_NAMES = {"tab": "\t", r"\t": "\t", "space": SPACES}
SAMPLE_LINES = 100


def split_text(text: str, file: str, delimiter: str | None) -> tuple[pd.DataFrame, str]:
    """The cells, indexed by line number, and a note on how they were separated."""
    text = text.replace("\0", "").replace("\r\n", "\n").replace("\r", "\n")
    if hint := re.match(r'"?sep=(.)"?.*', text):  # Excel's way to name the delimiter
        text, delimiter = text[hint.end() :], delimiter or hint[1]
    sample = [line for line in text.split("\n", SAMPLE_LINES)[:SAMPLE_LINES] if line.strip()]
    if not sample:
        raise InputError(f"{file} is empty.")
    delimiter = DELIMITER_NAMES.get(delimiter or "", delimiter) or _guess_delimiter(sample)
    if len(delimiter.encode()) != 1:
        raise InputError(f"--delimiter must be one plain character, tab or space: {delimiter!r}.")

    widths = [len(row) for row in _split_lines(sample, delimiter)]
    usual = mode(reversed(widths))
    if widths[0] == usual - 1 and all(line.startswith('"') for line in sample):
        text = '""' + delimiter + text  # R writes no name above its row names
    elif widths[0] == usual + 1 and delimiter == SPACES:
        text = re.sub(r"\A[#%] ", "", text)  # NumPy and MATLAB write the names as a comment
    check_limit("columns", max(widths), "keep the ones that matter")
    grid = _parse(text, file, delimiter, max(widths), is_even=len(set(widths)) == 1)
    grid.index = _line_numbers(grid, text)

    width = next(width for width in widths if width >= usual)
    _refuse_shifted_rows(grid, file, usual if delimiter == SPACES else width, delimiter)
    used = max(width, *(grid.columns[(grid != "").any()] + 1), 0)
    name = {"\t": "tabs", SPACES: "spaces"}.get(delimiter, repr(delimiter))
    return grid.iloc[:, :used], f"Cells are separated by {name}."


def _split_lines(lines: list[str], delimiter: str) -> list[list[str]]:
    if delimiter == SPACES:
        lines = [" ".join(line.split()) for line in lines]
    return list(csv.reader(lines, delimiter=delimiter, skipinitialspace=True))


def _guess_delimiter(lines: list[str]) -> str:
    """The delimiter that finds the most numbers in rows of equal length."""
    is_number = re.compile(rf"\s*{NUMBER}\s*").fullmatch

    def merit(delimiter: str) -> tuple[float, int]:
        rows = _split_lines(lines[:30] + lines[30:][-10:], delimiter)
        width = mode(map(len, reversed(rows)))
        rows = [row for row in rows if len(row) == width > 1]
        numbers = sum(bool(is_number(cell)) for row in rows for cell in row)
        return numbers / (2 if delimiter == SPACES else 1), len(rows)  # text has spaces too

    is_one_column = "," not in lines[0] and all(map(is_number, lines[1:]))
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


def _refuse_shifted_rows(grid: pd.DataFrame, file: str, width: int, delimiter: str) -> None:
    """A row with a cell too many, or between spaces one too few, has values in wrong columns."""
    is_shifted = (grid.iloc[:, width:] != "").any(axis=1)
    fix = "Put quotes around text that holds the delimiter, or give --delimiter"
    if delimiter == SPACES:
        fits = (~is_shifted & (grid[width - 1] != "")).astype(bool)
        is_shifted = ~fits & (grid[0] != "") & fits.cummax()  # titles come before any that fits
        fix = "Put quotes around text with spaces, and write NA in empty cells"
    if is_shifted.any():
        line = is_shifted.idxmax()
        raise InputError(f"{file}, line {line} does not have {width} cells like the others. {fix}.")
