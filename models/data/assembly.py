"""Builds a `Table` from columns of text whose roles are settled, and refuses an unusable one."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from mlpfit.errors import InputError
from mlpfit.models.data.dates import time_ranks
from mlpfit.models.data.limits import check_enough_rows, check_limit
from mlpfit.models.data.names import listing, name_key
from mlpfit.models.data.options import Roles
from mlpfit.models.data.roles import CONSTANT, Choice
from mlpfit.models.data.table import Table, group_labels
from mlpfit.models.data.values import Notation, is_numeric, matches, refuse_first

TEST_MARKS = r"(?i:test|testing|true|t|yes|y|x|1(?:[.,]0*)?)"
TRAINING_MARKS = r"(?i:train|training|val|valid|validation|false|f|no|n|0(?:[.,]0*)?|)"


def assemble(
    name: str,
    cells: pd.DataFrame,
    notation: Notation,
    roles: Roles,
    choice: Choice,
    notes: list[str],
) -> Table:
    targets = _type_targets(cells[choice.targets], notation, roles)
    has_target = targets.notna().all(axis=1).to_numpy()
    cells, targets = cells[has_target], targets[has_target]
    _check_targets(targets)

    kinds = {n: n in roles.categorical or not is_numeric(cells[n]) for n in choice.inputs}
    inputs = notation.columns(cells, kinds)
    constant = [n for n in inputs if inputs[n].nunique() < (1 if n in roles.input else 2)]
    inputs, left_out = (
        inputs.drop(columns=constant),
        choice.left_out | dict.fromkeys(constant, CONSTANT),
    )
    _check_inputs(inputs, left_out, roles)
    if roles.missing == "refuse":
        for column in inputs:
            complaint = "is a missing value. Fill it in, or use --missing fill"
            refuse_first(cells[column], inputs[column].isna().to_numpy(), complaint)

    groups = notation.columns(cells, dict.fromkeys(roles.group, True))
    return Table(
        name=name,
        inputs=inputs,
        targets=targets.reset_index(drop=True),
        groups=group_labels(groups) if roles.group else None,
        times=time_ranks(cells[roles.time], notation) if roles.time else None,
        is_test=_test_rows(cells[roles.test_column]) if roles.test_column else None,
        left_out=left_out,
        notes=(*notes, *_gap_notes(inputs, has_target), *_level_notes(inputs, targets)),
    )


def _type_targets(cells: pd.DataFrame, notation: Notation, roles: Roles) -> pd.DataFrame:
    def holds_classes(name: str) -> bool:
        if roles.task != "auto":
            return roles.task == "classification"
        return name in roles.categorical or not is_numeric(cells[name])

    kinds = {name: holds_classes(name) for name in cells}
    if len(kinds) > 1 and any(kinds.values()):
        raise InputError(f"Several targets must all be numbers: give one of {listing(kinds)}.")
    return notation.columns(cells, kinds)


def _check_targets(targets: pd.DataFrame) -> None:
    check_enough_rows(len(targets), f"with a value of {listing(targets.columns)}")
    for name, column in targets.items():
        if column.nunique() == 1:
            raise InputError(f"The target {name!r} is constant: pick another with --target.")
        if column.dtype == "category":
            check_limit("classes", column.nunique())


def _check_inputs(inputs: pd.DataFrame, left_out: dict[str, str], roles: Roles) -> None:
    for name in roles.input:
        if name not in inputs:
            why = left_out[name]
            raise InputError(f"{name!r} cannot be an input ({why}): inputs are numbers or labels.")
    if inputs.columns.empty:
        reasons = "".join(f"; {name!r}: {why}" for name, why in list(left_out.items())[:10])
        raise InputError(f"No input columns are left{reasons}. Check --delimiter, or use --input.")
    widths = (c.nunique() if c.dtype == "category" else 1 for _, c in inputs.items())
    check_limit("encoded inputs", sum(widths))


def _test_rows(cells: pd.Series) -> np.ndarray:
    is_test = matches(cells, TEST_MARKS)
    is_unclear = ~is_test & ~matches(cells, TRAINING_MARKS)
    refuse_first(cells, is_unclear, "is not a test mark. Use test/train, true/false or 1/0")
    if not is_test.any():
        raise InputError("There is no test row with a target: check --test-column or --test-file.")
    check_enough_rows(int((~is_test).sum()), "beside the test rows")
    return is_test


def _gap_notes(inputs: pd.DataFrame, has_target: np.ndarray) -> Iterator[str]:
    if dropped := (~has_target).sum():
        yield f"Rows dropped for having no target: {dropped:,}."
    if gaps := [f"{count:,} in {name!r}" for name, count in inputs.isna().sum().items() if count]:
        yield f"Missing values, to be filled inside each fold: {', '.join(gaps)}."


def _level_notes(*frames: pd.DataFrame) -> Iterator[str]:
    """Categories that may be slips. They are kept, since AA, Aa and NA can all be meant."""
    for frame in frames:
        for name, column in frame.select_dtypes("category").items():
            if "NA" in column.cat.categories:
                yield f"'NA' in {name!r} is a category; --na NA makes it a missing value."
            spellings: dict[str, str] = {}
            for level in column.cat.categories:
                twin = spellings.setdefault(name_key(level).removesuffix("."), level)
                if twin != level:
                    yield f"{twin!r} and {level!r} in {name!r} look alike but are two categories."
