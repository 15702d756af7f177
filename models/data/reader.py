"""Reads a user's file as a `Table` to train on, or as rows to predict."""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from string import digits

import pandas as pd

from mlpfit.errors import InputError
from mlpfit.models.data.assembly import assemble
from mlpfit.models.data.cells import Cells, cells_from_frame
from mlpfit.models.data.files import read_cells
from mlpfit.models.data.limits import check_enough_rows, check_limit
from mlpfit.models.data.names import find_name, listing, name_key
from mlpfit.models.data.options import Dialect, Roles
from mlpfit.models.data.roles import Choice, choose_columns, resolve_names
from mlpfit.models.data.table import Table
from mlpfit.models.data.values import TEXT, Notation, matches

EXAMPLE = "example:"
SUMMARY = r"(?i:(?:grand )?totals?|sum|summe|mean|average|avg|median|min|max|std|stdev|sd):?"
SUMMARY_ROWS = 8
FROM_TEST_FILE = "\0from the test file"  # a column name that no file can hold


def read_table(source: str, dialect: Dialect = Dialect(), roles: Roles = Roles()) -> Table:  # noqa: B008
    """Read a file or `example:NAME`, and give each column its role."""
    cells = _open(source, dialect)
    check_limit("rows", len(cells.frame))
    roles = resolve_names(roles, list(cells.frame))
    frame, notes = _data_rows(cells.frame.apply(cells.notation.clean))
    check_enough_rows(len(frame), f"of data in {source}")

    choice = choose_columns(frame, roles)
    if not roles.target:
        notes += _default_target_notes(choice)
    if roles.test_file:
        frame = _with_test_file(frame, cells.notation, dialect, roles, choice)
        roles, choice = replace(roles, test_column=FROM_TEST_FILE), replace(choice, dates=[])
    name = Path(str(source).removeprefix(EXAMPLE)).stem
    return assemble(name, frame, cells.notation, roles, choice, cells.notes + notes)


def read_rows(
    path: str | Path, dialect: Dialect, columns: Mapping[str, bool], extras: Collection[str] = ()
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """All of a file's columns as text, and a model's inputs typed as in `Table.inputs`.

    `columns` maps the name of each input to whether it is categorical. The numeric `extras` are
    among the inputs only if the file has them.
    """
    cells = _open(path, dialect, tuple(columns), limited=False)
    if cells.frame.empty:
        raise InputError(f"There are no rows of data in {path}.")
    columns = {**columns, **{name: False for name in extras if name in cells.frame}}
    inputs = cells.notation.columns(_select(cells, list(columns), path), columns)
    return cells.frame.reset_index(drop=True), inputs


def _open(
    source: str | Path, dialect: Dialect, expected: tuple[str, ...] = (), limited: bool = True
) -> Cells:
    name = str(source)
    if not name.startswith(EXAMPLE):
        return read_cells(source, dialect, expected, limited)
    from mlpfit.models.data.examples import example_frame

    return cells_from_frame(example_frame(name.removeprefix(EXAMPLE)), name, dialect)


def _select(cells: Cells, names: list[str], file: str | Path | None) -> pd.DataFrame:
    """The cleaned cells of these columns, under these names."""
    present = list(cells.frame)
    keys = set(map(name_key, present))
    if missing := [name for name in names if name_key(name) not in keys]:
        raise InputError(f"{file} lacks {listing(missing)}. Its columns are {listing(present)}.")
    chosen = {name: cells.frame[find_name(name, present)] for name in names}
    return pd.DataFrame(chosen).apply(cells.notation.clean)


def _data_rows(frame: pd.DataFrame) -> tuple[pd.DataFrame, list[str]]:
    """Without repeats of the header, and without rows like "Total" and "Mean" at the end."""
    is_label = (frame == frame.columns).to_numpy(bool).sum(axis=1) > frame.shape[1] / 2
    labels = frame.iloc[:, 0]
    is_summary = matches(labels, SUMMARY)
    if not is_summary[:-SUMMARY_ROWS].any() and labels[is_summary].is_unique:
        is_label |= is_summary
    lines = ", ".join(str(line) for _, line in frame.index[is_label][:10])
    notes = [f"Skipped as totals or repeated headers: line {lines}."] if lines else []
    return frame[~is_label], notes


def _default_target_notes(choice: Choice) -> Iterator[str]:
    [target] = choice.targets
    yield f"The target is {target!r}, the last usable column."
    # Y1 beside Y2 is likely a second result, unless all the columns are numbered like that.
    alike = [name for name in choice.inputs if name.rstrip(digits) == target.rstrip(digits)]
    if alike and len(alike) < len(choice.inputs):
        yield f"Named like it, but used as input: {listing(alike)}. See --target and --ignore."


def _with_test_file(
    frame: pd.DataFrame, notation: Notation, dialect: Dialect, roles: Roles, choice: Choice
) -> pd.DataFrame:
    """The used columns of both files, and one more that marks the rows of the second."""
    wanted = [*choice.targets, *choice.inputs, *roles.group, roles.time, roles.weight]
    names = [name for name in frame if name in wanted]
    cells = _open(str(roles.test_file), replace(dialect, sheet=None), tuple(names))
    if {notation.decimal, cells.notation.decimal} == {".", ","}:
        raise InputError(f"{roles.test_file} has another decimal mark: save both files alike.")
    test, _ = _data_rows(_select(cells, names, roles.test_file))
    both = pd.concat([frame[names], test])
    both[FROM_TEST_FILE] = pd.array(["train"] * len(frame) + ["test"] * len(test), dtype=TEXT)
    return both
