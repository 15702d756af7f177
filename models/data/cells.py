"""A file's table as named columns of text, before any column has a type or a role."""

from collections.abc import Collection
from dataclasses import dataclass

import numpy as np
import pandas as pd

from mlpfit.errors import InputError
from mlpfit.models.data.header import SAMPLE_ROWS, find_header, flatten
from mlpfit.models.data.limits import check_limit
from mlpfit.models.data.names import distinct_names
from mlpfit.models.data.options import Dialect
from mlpfit.models.data.values import Notation, as_text, decimal_mark


@dataclass(frozen=True)
class Cells:
    """Named columns of text as the file has it, indexed by (file, line)."""

    frame: pd.DataFrame
    notation: Notation
    notes: list[str]


def cells_from_frame(frame: pd.DataFrame, file: str, dialect: Dialect) -> Cells:
    check_limit("columns", frame.shape[1])
    if frame.empty:
        raise InputError(f"{file} is empty.")
    names = distinct_names(map(str, frame.columns))
    text = pd.DataFrame({name: as_text(frame.iloc[:, i]) for i, name in enumerate(names)})
    text.index = pd.MultiIndex.from_product([[f"{file}, row"], range(1, len(text) + 1)])
    return Cells(text, Notation(".", dialect.na), [])


def cells_from_grid(
    grid: pd.DataFrame, place: str, dialect: Dialect, expected: Collection[str], notes: list[str]
) -> Cells:
    """`grid` is indexed by line number, and `place` is what messages put before that number."""
    check_limit("columns", grid.shape[1])
    is_filled = grid.apply(lambda cells: cells.str.strip() != "").to_numpy(bool)
    if not is_filled.any():
        raise InputError(f"{place.rpartition(',')[0]} is empty.")
    grid = grid[is_filled.any(axis=1)]
    if dialect.header and dialect.header not in grid.index:
        raise InputError(f"{place} {dialect.header} holds no column names: check --header.")
    header, first = find_header(grid, dialect, expected)

    labels = grid.loc[header].str.strip().tolist() if header else [""] * grid.shape[1]
    names = distinct_names(labels)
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
    decimal = dialect.decimal or decimal_mark(flatten(body.head(SAMPLE_ROWS)))
    if decimal == ",":
        notes.append("Numbers have a decimal comma.")
    return Cells(body, Notation(decimal, dialect.na), notes)
