"""Reads a user's file as a `Table` to train on, or as new rows for a saved model."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from mlpfit.models.data.assembly import assemble
from mlpfit.models.data.files import read_cells
from mlpfit.models.data.layout import Cells, cells_from_frame, data_rows
from mlpfit.models.data.limits import check_enough_rows, check_limit
from mlpfit.models.data.names import select_columns
from mlpfit.models.data.options import Dialect, Roles
from mlpfit.models.data.roles import DATES, choose_columns
from mlpfit.models.data.table import Table
from mlpfit.models.data.values import TEXT, Notation
from mlpfit.options import require

EXAMPLE = "example:"
FROM_TEST_FILE = "\0from the test file"  # a column name that no file can hold


@dataclass(frozen=True)
class Rows:
    """New rows for a saved model, numbered from 0."""

    text: pd.DataFrame  # all of the file's columns, as they are written
    inputs: pd.DataFrame  # typed as in a `Table`
    targets: pd.DataFrame  # likewise, with NaN where a cell is empty
    lines: np.ndarray  # each row's line or sheet row in the file
    notes: list[str]  # which rows were skipped, and what was assumed about values


def read_table(
    source: str, dialect: Dialect = Dialect(), roles: Roles = Roles(), with_dates: bool = True
) -> Table:
    """Read a file or `example:NAME` and give each column its role. Dates are slow to rank."""
    cells, notation = open_cells(source, dialect)
    cells = data_rows(cells, notation.notes, levels=()).apply(notation.clean)
    check_limit("rows", len(cells))
    check_enough_rows(len(cells), f"of data in {source}")
    roles, left_out = choose_columns(cells, roles, notation.notes)
    dates = [name for name, reason in left_out.items() if reason == DATES]
    if roles.test_file:
        unused = left_out.keys() - {*roles.group, roles.time, roles.weight}
        cells = _with_test_file(
            cells.drop(columns=[*unused]), notation, dialect, str(roles.test_file)
        )
        roles = replace(roles, test_column=FROM_TEST_FILE)
    dates = dates if with_dates and not roles.time and not roles.test_file else []
    name = Path(str(source).removeprefix(EXAMPLE)).stem
    return assemble(name, cells, notation, roles, left_out, dates)


def read_new_rows(
    path: str | Path, dialect: Dialect, model: Any, with_targets: bool = False
) -> Rows:
    """The rows of a file with the inputs of a `Model`, and its targets if they are asked for."""
    targets = {target.name: bool(model.classes) for target in model.targets}
    kinds = model.kinds | (targets if with_targets else {})
    dialect = replace(dialect, na=(*dialect.na, *model.na))
    cells, notation = open_cells(path, dialect, kinds, limited=False)
    require(len(cells), f"There are no rows of data in {path}")
    notation.notes[:] = [n for n in notation.notes if n.startswith(("Skipped", "Read only"))]
    levels = [level for c in (*model.inputs, *model.targets) for level in getattr(c, "levels", ())]
    cells = data_rows(cells, notation.notes, levels)
    typed = notation.columns(select_columns(cells, kinds, path).apply(notation.clean), kinds)
    lines, inputs = cells.index.get_level_values(1).to_numpy(), list(model.kinds)
    text = cells.reset_index(drop=True)
    return Rows(text, typed[inputs], typed.drop(columns=inputs), lines, notation.notes)


def read_rows(
    path: str | Path, dialect: Dialect, columns: dict[str, bool], extras: Collection[str] = ()
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """A file's columns as text, and `columns` typed, with those numeric `extras` that it has."""
    cells, notation = open_cells(path, dialect, columns, limited=False)
    columns = columns | {name: False for name in extras if name in cells}
    chosen = select_columns(cells, columns, path).apply(notation.clean)
    return cells.reset_index(drop=True), notation.columns(chosen, columns)


def open_cells(
    source: str | Path, dialect: Dialect, expected: Collection[str] = (), limited: bool = True
) -> Cells:
    """A table's named columns of text. `expected` are names that its header should hold."""
    if not (name := str(source)).startswith(EXAMPLE):
        return read_cells(Path(source), dialect, expected, limited)
    from mlpfit.models.data.examples import example_frame

    return cells_from_frame(example_frame(name.removeprefix(EXAMPLE)), name, dialect, [])


def _with_test_file(
    cells: pd.DataFrame, notation: Notation, dialect: Dialect, file: str
) -> pd.DataFrame:
    """The rows of both files, and one more column that marks those of the second."""
    test, other = open_cells(file, replace(dialect, sheet=None), list(cells))
    is_alike = {notation.decimal, other.decimal} != {".", ","}
    require(is_alike, f"{file} has another decimal mark: save both files alike")
    test = select_columns(data_rows(test, notation.notes, cells.iloc[:, 0]), cells.columns, file)
    both = pd.concat([cells, test.apply(notation.clean)])
    both[FROM_TEST_FILE] = pd.array(["train"] * len(cells) + ["test"] * len(test), dtype=TEXT)
    return both
