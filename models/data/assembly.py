"""Builds a `Table` from columns of text whose roles are settled, and refuses an unusable one."""

from typing import Any

import numpy as np
import pandas as pd

from mlpfit.models.data.dates import date_ranks, time_ranks
from mlpfit.models.data.frames import as_columns
from mlpfit.models.data.limits import check_enough_rows, check_limit
from mlpfit.models.data.names import distinct_names, listing
from mlpfit.models.data.options import Roles
from mlpfit.models.data.roles import CONSTANT, DATES, IDENTIFIER, reason_to_leave_out
from mlpfit.models.data.table import Table, group_labels
from mlpfit.models.data.values import FEW, Notation, as_text, is_numeric, matches, refuse_first
from mlpfit.options import require

NINES = [999, 999.9, 999.99, 9999, 9999.9, 9999.99, 99999, 999999, 9.9e37]
SENTINELS = [*NINES, *(-n for n in [*NINES, 99, 99.9, 99.99, 999.25, 8888, 7999, 32768])]
TEST_MARKS = r"(?i:test|testing|true|t|yes|y|x|1(?:[.,]0*)?)"
TRAINING_MARKS = r"(?i:train|training|val|valid|validation|false|f|no|n|0(?:[.,]0*)?|)"


def assemble(
    name: str, cells: pd.DataFrame, notation: Notation, roles: Roles, left_out: dict[str, str],
    dates: list[str],
) -> Table:  # fmt: skip
    """The table of the rows that have a target. `dates` are the columns that may order them."""
    kinds = {n: n in roles.categorical or not is_numeric(cells[n]) for n in roles.target}
    kinds = kinds if roles.task == "auto" else dict.fromkeys(kinds, roles.task == "classification")
    are_numbers = len(kinds) == 1 or not any(kinds.values())
    require(are_numbers, f"Several targets must all be numbers: give one of {listing(kinds)}")
    given, notes = notation.columns(cells, kinds), notation.notes
    targets, codes = clean_numbers(given, notes, roles.as_is)
    lines, line_word = cells.index.get_level_values(1).to_numpy(), cells.index[0][0].split()[-1]
    has_code = (given.notna() & targets.isna()).any(axis=1).to_numpy()
    in_test_file = matches(cells[roles.test_column], "test") if roles.test_file else np.False_
    is_used = targets.notna().all(axis=1).to_numpy()
    if dropped := (~is_used).sum():
        notes.append(f"Rows dropped for having no target: {dropped:,}.")
    if roles.weight:
        weights = notation.numbers(cells[roles.weight]).to_numpy()
        fix = "is not a weight. Weights are numbers from 0 up"
        refuse_first(cells[roles.weight], is_used & ~(weights >= 0), fix)
        if weightless := (is_used & (weights == 0)).sum():
            notes.append(f"Rows dropped for a weight of 0: {weightless:,}.")
        is_used = is_used & (weights > 0)
    cells = cells if is_used.all() else cells[is_used]
    check_enough_rows(len(cells), f"with a value of {listing(kinds)}")
    for target, column in targets[is_used].items():
        require(column.nunique() > 1, f"The target {target!r} is constant: pick another --target")
        check_limit("classes", column.nunique() if kinds[target] else 0)

    names = [n for n in cells if n not in {*left_out, *roles.target, roles.test_column}]
    kinds = {n: n in roles.categorical or not is_numeric(cells[n]) for n in names}
    inputs, more_codes = clean_numbers(notation.columns(cells, kinds), notes, roles.as_is)
    constant = [n for n in names if inputs[n].nunique() < (1 if n in roles.input else 2)]
    inputs, left_out = inputs.drop(columns=constant), left_out | dict.fromkeys(constant, CONSTANT)
    reasons = "".join(f"; {n!r}: {why}" for n, why in list(left_out.items())[:10])
    require(inputs.size, f"No input columns are left{reasons}. Check --delimiter, or use --input")
    check_limit("encoded inputs", sum(c.nunique() if kinds[n] else 1 for n, c in inputs.items()))
    for column in inputs if roles.missing == "refuse" else ():
        fix = "is a missing value. Fill it in, or use --missing fill"
        refuse_first(cells[column], inputs[column].isna().to_numpy(), fix)
    if gaps := ", ".join(
        f"{count:,} in {n!r}" for n, count in inputs.isna().sum().items() if count
    ):
        notes.append(f"Missing values, to be filled inside each fold: {gaps}.")

    groups = notation.columns(cells, dict.fromkeys(roles.group, True))
    ranks, date_column = date_ranks(cells[dates], notation)
    return Table(
        name=name,
        inputs=inputs,
        targets=targets[is_used].reset_index(drop=True),
        groups=group_labels(groups) if roles.group else None,
        times=time_ranks(cells[roles.time], notation) if roles.time else None,
        is_test=_test_rows(cells[roles.test_column]) if roles.test_column else None,
        left_out=left_out,
        notes=tuple(dict.fromkeys(notes)),
        lines=lines[is_used],
        weights=weights[is_used] if roles.weight else None,
        dates=ranks,
        date_column=date_column,
        na=(*notation.na, *_markers(codes | more_codes, inputs, targets)),
        sentinel_lines=tuple(lines[has_code & ~in_test_file].tolist()),
        sentinel_test_lines=tuple(lines[has_code & in_test_file].tolist()),
        line_word=line_word,
    )


def table_from_frames(
    inputs: pd.DataFrame, targets: pd.DataFrame, as_is: bool = False, **per_row: Any
) -> Table:
    """An estimator's table. As in a file, dates and free text are no inputs.

    `targets` are typed already, and `per_row` are further arrays or None for the `Table`.
    """
    inputs, notes = inputs.set_axis(distinct_names(map(str, inputs)), axis=1), list[str]()
    targets, codes = clean_numbers(targets, notes, as_is)
    is_known, weights = targets.notna().all(axis=1).to_numpy(), per_row.get("weights")
    rows = np.flatnonzero(is_known if weights is None else is_known & (weights > 0))
    inputs = inputs.iloc[rows].set_axis(pd.MultiIndex.from_product([["Row"], rows]))
    text = inputs.select_dtypes(exclude=["number", "bool", "category"]).apply(as_text)
    reasons = {n: reason_to_leave_out(c, Roles()) for n, c in text.items() if not is_numeric(c)}
    left_out = {n: reason for n, reason in reasons.items() if reason in (DATES, IDENTIFIER)}
    notes += [f"Left out {name!r} as {reason}." for name, reason in left_out.items()]
    require(len(left_out) < inputs.shape[1], f"No input columns are left: {left_out}")
    dates, column = date_ranks(text[[n for n in left_out if left_out[n] == DATES]], Notation())
    inputs, more_codes = clean_numbers(as_columns(inputs.drop(columns=[*left_out])), notes, as_is)
    per_row = {name: values[rows] for name, values in per_row.items() if values is not None}
    return Table(
        name="table",
        inputs=inputs,
        targets=targets.iloc[rows].reset_index(drop=True),
        notes=tuple(notes),
        lines=rows,
        dates=dates,
        date_column=column,
        na=_markers(codes | more_codes, inputs, targets),
        sentinel_lines=tuple(np.flatnonzero(~is_known).tolist()),
        **per_row,
    )


def clean_numbers(
    columns: pd.DataFrame, notes: list[str], as_is: bool
) -> tuple[pd.DataFrame, set[str]]:
    """The columns without rounding noise and without codes such as -999, and those codes.

    A code means "missing" only where it lies far from the rest of its column.
    """
    columns, found = columns.copy(), set[str]()
    for name, column in () if as_is else columns.select_dtypes("number").items():
        if (is_code := np.isin(values := column.to_numpy(), SENTINELS)).any():
            low, high, count = column[~is_code].agg(["min", "max", "nunique"])
            is_below = values < (0 if low >= 0 else low - (high - low))
            is_code &= is_below | (values > high + 3 * (high - low)) & (count > 2)
        if codes := [f"{code:.12g}" for code in np.unique(values[is_code])]:
            columns[name], found = (column := column.mask(is_code)), found | set(codes)
            where = f"{is_code.sum():,} in {name!r}"
            notes.append(f"Read {' and '.join(codes)} as missing, as --na would: {where}.")
        if _may_hold_a_code(column):
            code = f"{column.min():g}"
            notes.append(f"{code} lies far below other values: --na {code} makes it missing.")
        if np.isclose(column.min(), high := column.max(), rtol=1e-13, atol=0):  # 0.3 and 0.1 + 0.2
            columns[name] = column.clip(lower=high)
    return columns, found


def _may_hold_a_code(column: pd.Series) -> bool:
    """Whether the lowest value is negative, repeats, and is over a range below many others."""
    if not (low := column.min()) < 0 or (column == low).sum() < 3:
        return False
    rest = column[column > low]
    return rest.min() - low > rest.max() - rest.min() and rest.nunique() > FEW


def _markers(codes: set[str], *frames: pd.DataFrame) -> tuple[str, ...]:
    """The codes that a model will read as missing: those that are no column's true value."""
    true = {code for code in codes for frame in frames if frame.isin([float(code)]).any(axis=None)}
    return tuple(sorted(codes - true))


def _test_rows(cells: pd.Series) -> np.ndarray:
    is_test = matches(cells, TEST_MARKS)
    is_unclear = ~is_test & ~matches(cells, TRAINING_MARKS)
    refuse_first(cells, is_unclear, "is not a test mark. Use test/train, true/false or 1/0")
    require(is_test.any(), "There is no test row with a target: check --test-column or --test-file")
    check_enough_rows(int((~is_test).sum()), "beside the test rows")
    return is_test
