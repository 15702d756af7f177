"""Reads a user's file as a `Table` to train on, or as rows to predict."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from mlpfit.errors import InputError
from mlpfit.models.tables.cells import Cells, cells_from_frame, find_name, listing, name_key
from mlpfit.models.tables.files import TAKE_A_SAMPLE, read_cells
from mlpfit.models.tables.limits import MIN_ROWS, check_limit
from mlpfit.models.tables.options import Dialect, Roles
from mlpfit.models.tables.roles import CONSTANT, choose_columns, resolve_names
from mlpfit.models.tables.table import Table
from mlpfit.models.tables.values import (
    Notation,
    as_text,
    is_numeric,
    matches,
    refuse_first,
    time_ranks,
)

EXAMPLE = "example:"
SUMMARY = r"(?i:(?:grand )?totals?|sum|summe|mean|average|avg|median|min|max|std|stdev|sd):?"
TEST_MARKS = r"(?i:test|testing|true|t|yes|y|x|1(?:[.,]0*)?)"
TRAINING_MARKS = r"(?i:train|training|val|valid|validation|false|f|no|n|0(?:[.,]0*)?|)"


def read_table(source: str, dialect: Dialect = Dialect(), roles: Roles = Roles()) -> Table:  # noqa: B008
    """Read a file or `example:NAME`, and give each column its role."""
    cells = _open(str(source), dialect)
    check_limit("rows", len(cells.frame), TAKE_A_SAMPLE)
    notation, notes = cells.notation, list(cells.notes)
    roles = resolve_names(roles, cells)
    frame = _without_labels(cells.frame.apply(notation.clean), notes)
    _check_enough_rows(len(frame), f"{source} has")

    choice = choose_columns(frame, roles)
    if not roles.target:
        notes.append(f"The target is {choice.targets[0]!r}, the last usable column.")
    own_rows = len(frame)
    if roles.test_file:
        used = [*choice.targets, *choice.inputs, *roles.group, *filter(None, [roles.time])]
        frame = pd.concat([frame, _read_test_file(roles.test_file, dialect, used)]).fillna("")
    is_test = np.arange(len(frame)) >= own_rows if roles.test_file else None

    targets = _type_targets(frame[choice.targets], notation, roles)
    has_target = targets.notna().all(axis=1).to_numpy()
    if dropped := (~has_target).sum():
        notes.append(f"Rows dropped for having no target: {dropped:,}.")
    frame, targets = frame[has_target], targets[has_target]
    _check_targets(targets)

    kinds = {n: n in roles.categorical or not is_numeric(frame[n]) for n in choice.inputs}
    inputs = _type_columns(frame, kinds, notation)
    unvaried = [n for n in inputs if inputs[n].nunique() < (1 if n in roles.input else 2)]
    inputs, left_out = (
        inputs.drop(columns=unvaried),
        choice.left_out | dict.fromkeys(unvaried, CONSTANT),
    )
    _check_inputs(inputs, frame, left_out, roles)
    notes += _input_notes(inputs)

    if roles.test_column:
        is_test = _test_marks(frame[roles.test_column])
    elif is_test is not None:
        is_test = is_test[has_target]
    if is_test is not None:
        _check_test_rows(is_test)
    return Table(
        name=str(source).removeprefix(EXAMPLE) if _is_example(source) else Path(source).stem,
        inputs=inputs.reset_index(drop=True),
        targets=targets.reset_index(drop=True),
        groups=_group_labels(frame[list(roles.group)], notation) if roles.group else None,
        times=time_ranks(frame[roles.time], notation) if roles.time else None,
        is_test=is_test,
        left_out=left_out,
        notes=tuple(notes),
    )


def read_rows(
    path: str | Path, dialect: Dialect, columns: Mapping[str, bool]
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """All of a file's columns as text, and a model's inputs typed as in `Table.inputs`.

    `columns` maps the name of each input to whether it is categorical.
    """
    cells = _open(str(path), dialect, tuple(columns), limited=False)
    if cells.frame.empty:
        raise InputError(f"{path} has no rows of data.")
    inputs = _type_columns(_select(cells, list(columns), path), columns, cells.notation)
    return cells.frame.reset_index(drop=True), inputs.reset_index(drop=True)


def as_columns(frame: pd.DataFrame) -> pd.DataFrame:
    """Every column typed as a `Table` wants it: float64, or categorical with `str` levels."""

    def typed(column: pd.Series) -> pd.Series:
        if column.dtype == object:
            column = column.convert_dtypes()
        if column.dtype.kind in "iuf":
            return pd.Series(column.to_numpy(np.float64, na_value=np.nan))
        return Notation().levels(as_text(column)).reset_index(drop=True)

    return pd.DataFrame({str(name): typed(column) for name, column in frame.items()})


def _is_example(source: str) -> bool:
    return str(source).startswith(EXAMPLE)


def _open(
    source: str, dialect: Dialect, expected: tuple[str, ...] = (), limited: bool = True
) -> Cells:
    if not _is_example(source):
        return read_cells(source, dialect, expected, limited)
    from mlpfit.models.tables.examples import example_frame

    return cells_from_frame(example_frame(source.removeprefix(EXAMPLE)), source, dialect)


def _select(cells: Cells, names: list[str], file: str | Path) -> pd.DataFrame:
    """The cleaned cells of these columns, under these names."""
    present = list(cells.frame)
    keys = set(map(name_key, present))
    if missing := [name for name in names if name_key(name) not in keys]:
        raise InputError(f"{file} lacks {listing(missing)}. Its columns are {listing(present)}.")
    chosen = {name: cells.frame[find_name(name, present)] for name in names}
    return pd.DataFrame(chosen).apply(cells.notation.clean)


def _read_test_file(path: str, dialect: Dialect, names: list[str]) -> pd.DataFrame:
    cells = read_cells(path, replace(dialect, sheet=None), names)
    return _without_labels(_select(cells, names, path), [])


def _without_labels(frame: pd.DataFrame, notes: list[str]) -> pd.DataFrame:
    """Drop repeats of the header, and rows like "Total" and "Mean" that end the table."""
    is_label = (frame == frame.columns).sum(axis=1).to_numpy() > frame.shape[1] / 2
    first_cells = frame.iloc[:, 0]
    is_summary = matches(first_cells, SUMMARY)
    if is_summary[-8:].any() and not is_summary[:-8].any():
        is_label |= is_summary
    if is_label.any():
        lines = ", ".join(str(line) for _, line in frame.index[is_label][:10])
        notes.append(f"Skipped as totals or repeated headers: line {lines}.")
    return frame[~is_label]


def _type_columns(
    frame: pd.DataFrame, is_categorical: Mapping[str, bool], notation: Notation
) -> pd.DataFrame:
    typed = {
        name: (notation.levels if categorical else notation.numbers)(frame[name]).array
        for name, categorical in is_categorical.items()
    }
    return pd.DataFrame(typed, index=frame.index)


def _type_targets(frame: pd.DataFrame, notation: Notation, roles: Roles) -> pd.DataFrame:
    def holds_classes(name: str) -> bool:
        if roles.task != "auto":
            return roles.task == "classification"
        return name in roles.categorical or not is_numeric(frame[name])

    kinds = {name: holds_classes(name) for name in frame}
    if len(kinds) > 1 and any(kinds.values()):
        raise InputError(f"Several targets must all be numbers: give one of {listing(kinds)}.")
    return _type_columns(frame, kinds, notation)


def _check_enough_rows(count: int, subject: str) -> None:
    if count < MIN_ROWS:
        raise InputError(f"{subject} {count} rows of data, and at least {MIN_ROWS} are needed.")


def _check_targets(targets: pd.DataFrame) -> None:
    _check_enough_rows(len(targets), f"The target {listing(targets.columns)} has a value in")
    for name, column in targets.items():
        if column.nunique() == 1:
            raise InputError(f"The target {name!r} is constant: pick another with --target.")
        if column.dtype == "category":
            check_limit("classes", column.nunique(), f"is {name!r} the right --target")


def _check_inputs(
    inputs: pd.DataFrame, cells: pd.DataFrame, left_out: dict[str, str], roles: Roles
) -> None:
    if unusable := [name for name in roles.input if name not in inputs]:
        name = unusable[0]
        raise InputError(f"{name!r} cannot be an input ({left_out[name]}): use numbers or labels.")
    if inputs.columns.empty:
        reasons = "".join(f"; {name!r}: {why}" for name, why in list(left_out.items())[:10])
        raise InputError(f"No input columns are left{reasons}. Check --delimiter, or use --input.")
    widths = {n: c.nunique() if c.dtype == "category" else 1 for n, c in inputs.items()}
    widest = max(widths, key=widths.__getitem__)
    fix = f"each category counts as one; drop columns such as {widest!r} with --ignore"
    check_limit("encoded inputs", sum(widths.values()), fix)
    if roles.missing == "refuse":
        for name, column in inputs.items():
            complaint = "is a missing value. Fill it in, or use --missing fill"
            refuse_first(cells[name], column.isna().to_numpy(), complaint)


def _input_notes(inputs: pd.DataFrame) -> Iterator[str]:
    gaps = [f"{count:,} in {name!r}" for name, count in inputs.isna().sum().items() if count]
    if gaps:
        yield f"Missing values, to be filled inside each fold: {', '.join(gaps)}."
    for name, column in inputs.select_dtypes("category").items():
        spellings: dict[str, str] = {}
        for level in column.cat.categories:
            twin = spellings.setdefault(re.sub(r"\.$", "", name_key(level)), level)
            if twin != level:
                yield f"{twin!r} and {level!r} in {name!r} look alike but are two categories."


def _group_labels(frame: pd.DataFrame, notation: Notation) -> np.ndarray:
    levels = _type_columns(frame, dict.fromkeys(frame, True), notation).reset_index(drop=True)
    return levels.groupby(list(frame), dropna=False, observed=True, sort=False).ngroup().to_numpy()


def _test_marks(cells: pd.Series) -> np.ndarray:
    is_test = matches(cells, TEST_MARKS)
    is_unclear = ~is_test & ~matches(cells, TRAINING_MARKS)
    refuse_first(cells, is_unclear, "is not a test mark. Use test/train, true/false or 1/0")
    return is_test


def _check_test_rows(is_test: np.ndarray) -> None:
    if not is_test.any():
        raise InputError("No test row has a target: check --test-column or --test-file.")
    _check_enough_rows(int((~is_test).sum()), "The test rows leave")
