"""Builds a `Table` from columns of text whose roles are settled, and refuses an unusable one."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from mlpfit.errors import InputError
from mlpfit.models.data.dates import date_ranks, time_ranks
from mlpfit.models.data.limits import check_enough_rows, check_limit
from mlpfit.models.data.names import listing, name_key
from mlpfit.models.data.options import Roles
from mlpfit.models.data.roles import CONSTANT, Choice
from mlpfit.models.data.table import Table, group_labels
from mlpfit.models.data.values import Notation, is_numeric, matches, refuse_first

NINES = [999, 999.9, 999.99, 9999, 9999.9, 9999.99, 99999, 999999, 9.9e37]
SENTINELS = [*NINES, *(-n for n in [*NINES, 99, 99.9, 99.99, 999.25, 8888, 7999, 32768])]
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
    is_sentinel, lines = find_sentinels(targets), cells.index.get_level_values(1).to_numpy()
    found = {name: targets.loc[flags, name] for name, flags in is_sentinel.items()}
    sentinel_lines = lines[is_sentinel.any(axis=1)].tolist()
    targets = targets.mask(is_sentinel)
    is_used = has_target = targets.notna().all(axis=1).to_numpy()
    if roles.weight:
        weights = notation.numbers(cells[roles.weight]).to_numpy()
        complaint = "is not a weight. Weights are numbers from 0 up"
        refuse_first(cells[roles.weight], has_target & ~(weights >= 0), complaint)
        is_used = has_target & (weights > 0)
        if weightless := (has_target & ~is_used).sum():
            notes = [*notes, f"Rows dropped for a weight of 0: {weightless:,}."]
    cells, targets = cells[is_used], targets[is_used]
    _check_targets(targets)

    kinds = {n: n in roles.categorical or not is_numeric(cells[n]) for n in choice.inputs}
    inputs = notation.columns(cells, kinds)
    is_sentinel = find_sentinels(inputs)
    found |= {name: inputs.loc[flags, name] for name, flags in is_sentinel.items()}
    sentinels = [f"{v:.12g}" for v in sorted({v for values in found.values() for v in values})]
    if sentinels:
        counts = ", ".join(f"{len(v):,} in {name!r}" for name, v in found.items() if len(v))
        notes = [*notes, f"Read {' and '.join(sentinels)} as missing, as --na would: {counts}."]
        inputs = inputs.mask(is_sentinel)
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
    dates, date_column = date_ranks(cells[[] if roles.time else choice.dates], notation)
    return Table(
        name=name,
        inputs=inputs,
        targets=targets.reset_index(drop=True),
        groups=group_labels(groups) if roles.group else None,
        times=time_ranks(cells[roles.time], notation) if roles.time else None,
        is_test=_test_rows(cells[roles.test_column]) if roles.test_column else None,
        left_out=left_out,
        notes=(*notes, *_gap_notes(inputs, has_target), *_level_notes(inputs, targets)),
        lines=lines[is_used],
        weights=weights[is_used] if roles.weight else None,
        dates=dates,
        date_column=date_column,
        na=(*notation.na, *sentinels),
        sentinel_lines=tuple(sentinel_lines),
    )


def find_sentinels(columns: pd.DataFrame) -> pd.DataFrame:
    """Which cells hold a code for "missing", such as -999, far from the rest of their column."""

    def in_column(values: pd.Series) -> np.ndarray:
        is_code = values.isin(SENTINELS).to_numpy()
        if not is_code.any():
            return is_code
        rest = values[~is_code]
        low, high = rest.min(), rest.max()
        is_below = values < (0 if low >= 0 else low - (high - low))
        is_above = (values > high + 3 * (high - low)) & (rest.nunique() > 2)
        return is_code & (is_below | is_above).to_numpy()

    return columns.apply(in_column)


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
