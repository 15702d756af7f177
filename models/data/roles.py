"""Decides which columns are targets, which are inputs, and why the others are left out."""

import re
from dataclasses import replace
from string import digits

import numpy as np
import pandas as pd

from mlpfit.errors import InputError
from mlpfit.models.data.dates import DATE
from mlpfit.models.data.limits import MIN_ROWS, SAMPLE_ROWS
from mlpfit.models.data.names import find_name, is_positional, listing, positional_name, words_of
from mlpfit.models.data.options import Roles
from mlpfit.models.data.values import FEW, NO_LEVEL, NO_NUMBER, NO_RESULT, is_numeric, matches
from mlpfit.options import require

CONSTANT, DATES, IDENTIFIER = "constant", "dates or times", "identifier or free text"
ROW_NUMBER, REMARKS, START = "row number", "remarks, or too few values", "no column"

# What the words of a column's name suggest.
ID = "id|uuid"
SERIAL = "#|no|nr|number|index|row|sample|serial|run|unnamed|record|rec|scan|seq"
DAY = "date|datetime|timestamp|datum"
AMOUNT = r"[(\[]|[cµμmnk]?m|in|inch|x|t|time|(?:day|week|month|year|hour|cycle|step)s?|age|temp"
AMOUNT += "|temperature|speed|dose|angle|depth"
GROUP = "group|batch|lot|mix|specimen|subject|patient|site|lab|plate|block|unit|series|code"
NOTE = "(?:remark|comment|note)s?"
CLASS = "class|classes|label|category|type|species|cluster|diagnosis|status|verdict"
EVENT = "is|has|fail|failed|failure|fault|defect|defective|pass|passed|outcome|churn|survived"

WHOLE = r"-?\d{1,18}(?:[.,]0*)?"
Reasons = dict[str, str | None]  # why each column is no input, or None


def choose_columns(
    cells: pd.DataFrame, given: Roles, notes: list[str]
) -> tuple[Roles, dict[str, str]]:
    """The roles with their targets and task settled, and the columns that are no inputs."""
    roles, cells = _resolve_names(given, list(cells)), cells.reset_index(drop=True)
    reasons: Reasons = {}
    for name, column in cells.items():
        before = next(reversed(reasons.values()), START)
        reasons[name] = _assigned(name, roles) or reason_to_leave_out(column, roles, before)
        if (
            not reasons[name]
            and roles.group
            and not roles.as_is
            and _labels_groups(cells, name, roles)
        ):
            reasons[name] = "labels the groups"
    targets = roles.target or (_default_target(cells, reasons, roles, notes),)
    for name in targets:
        if _looks_measured(cells[name], reasons.pop(name)) and roles.task == "auto":
            roles = replace(roles, task="regression")  # so that its cells are refused by name
    if roles.input:
        others = {name for name in reasons if reasons[name] != DATES}  # dates still show drift
        reasons |= dict.fromkeys(others - set(roles.input), "not named by --input")
    # A count that is all there is to learn from is the x of a curve, not a row number.
    counts = [n for n, reason in reasons.items() if reason == ROW_NUMBER and not _says(n, SERIAL)]
    inputs = [name for name, reason in reasons.items() if not reason] or counts
    for name in roles.input:
        require(name in inputs, f"{name!r} cannot be an input ({reasons[name]}): make it numbers")

    [target, *_] = targets
    if not roles.target:
        notes.append(f"The target is {target!r}, the last usable column.")
        # Y1 beside Y2 is likely a second result, unless all the columns are numbered like that.
        alike = [name for name in inputs if name.rstrip(digits) == target.rstrip(digits)]
        if 0 < len(alike) < len(inputs):
            notes.append(f"Named like it, but used as input: {listing(alike)}. See --ignore.")
    if roles.task == "auto" and len(targets) == 1 and target not in roles.categorical:
        roles = _with_task(cells[target], roles, notes)
    for name in (name for name in reasons if reasons[name] == CONSTANT):
        if (cells[name] == "").any():
            notes.append(f"{name!r} has one value and empty cells: fill them to use it.")
    left_out = {name: reason for name, reason in reasons.items() if reason and name not in inputs}
    return replace(roles, target=targets), left_out


def _resolve_names(roles: Roles, names: list[str]) -> Roles:
    """The same roles, with every column named exactly as the file names it."""

    def find(wanted: str) -> str:
        is_position = wanted not in names and positional_name(wanted) in names
        return find_name(positional_name(wanted) if is_position else wanted, names)

    found = dict(vars(roles))
    for role in ("target", "input", "ignore", "categorical", "group"):
        found[role] = tuple(dict.fromkeys(map(find, found[role])))
    for role in ("time", "weight", "test_column"):
        found[role] = found[role] and find(found[role])
    roles = Roles(**found)
    claims = [*roles.target, *roles.input, *roles.ignore, roles.weight]
    twice = listing({name for name in claims if name and claims.count(name) > 1})
    require(not twice, f"Give {twice} to only one of --target, --input, --ignore and --weight")
    has_both = roles.test_column and roles.test_file
    require(not has_both, "Give either --test-column or --test-file, not both")
    return roles


def _assigned(name: str, roles: Roles) -> str | None:
    if name in roles.ignore:
        return "named by --ignore"
    if name == roles.time and name not in roles.input:
        return "orders the rows in time"
    return {roles.test_column: "marks the test rows", roles.weight: "weights the rows"}.get(name)


def reason_to_leave_out(cells: pd.Series, roles: Roles, before: str | None = None) -> str | None:
    """Why the cells are no input, if they are not. `before` is that of the previous column."""
    name, is_missing = str(cells.name), matches(cells, NO_NUMBER)
    if is_missing.all():
        return "empty"
    numeric, is_named = is_numeric(cells), name in roles.input + roles.categorical
    filled = cells[~(is_missing if numeric else matches(cells, NO_LEVEL))]
    if not is_named and is_positional(name) and len(filled) < len(cells) / 4:
        return "no name and few values"  # remarks and sums beside the table
    may_be_used = name in roles.input + roles.target or not (roles.input and roles.target)
    fault = f"{name!r} holds formulas without values: open the workbook, recalculate it and save it"
    require(not (may_be_used and (cells == NO_RESULT).any()), fault)
    sample = filled.iloc[:: len(filled) // SAMPLE_ROWS + 1]
    if not numeric and name not in roles.categorical and matches(sample, DATE).mean() > 0.5:
        return DATES
    if is_named:
        return None
    if (filled == filled.iloc[0]).all():
        return CONSTANT
    if not numeric:
        return IDENTIFIER if filled.nunique() > len(filled) / 2 else None
    if _says(name, DAY) and matches(filled, r"\d{5,}(?:[.,]\d*)?").all():
        return DATES  # spreadsheet serial days, 20240131 or Unix time
    if matches(sample, WHOLE).mean() < 0.9:
        return None
    return _reason_against_whole_numbers(name, _whole_numbers(filled), before)


def _reason_against_whole_numbers(name: str, values: np.ndarray, before: str | None) -> str | None:
    distinct = len(pd.unique(values))
    is_dense, is_amount = np.ptp(values) < 2 * distinct, _says(name, AMOUNT)
    if _says(name, ID):  # with a unit, or as a few sizes that repeat, it is an inner diameter
        is_size = distinct < len(values) if is_amount else distinct <= FEW and not is_dense
        return None if is_size else IDENTIFIER
    is_serial = all(re.fullmatch(f"{SERIAL}|0", word) for word in words_of(name) or [""])
    if (is_serial or name == positional_name(1)) and distinct == len(values):
        return ROW_NUMBER if is_serial or (is_dense and values.min() <= 1) else None
    is_counter = before == DATES or (before == START and values[0] <= 1) or _says(name, SERIAL)
    return ROW_NUMBER if is_counter and not is_amount and (np.diff(values) == 1).all() else None


def _labels_groups(cells: pd.DataFrame, name: str, roles: Roles) -> bool:
    """Whether the column has a label of its own for each group, and is no amount such as a dose."""
    if name in roles.input + roles.target:
        return False
    if is_numeric(cells[name]) and name not in roles.categorical:
        values = _whole_numbers(cells[name])
        is_code = len(values) > 0.9 * len(cells) and name in roles.group and not _says(name, AMOUNT)
        if not is_code or not (_says(name, GROUP) or np.ptp(values) < 2 * len(set(values))):
            return False
    kinds = (cells[list({*names})] for names in ([name], roles.group, [name, *roles.group]))
    return len({len(columns.drop_duplicates()) for columns in kinds}) == 1


def _default_target(cells: pd.DataFrame, reasons: Reasons, roles: Roles, notes: list[str]) -> str:
    """The last column that could be a result. Each that is passed over for it is noted."""
    for name in reversed([name for name in cells if name not in roles.input + roles.group]):
        column, reason = cells[name], reasons[name]
        is_codes = reason == IDENTIFIER and _says(name, CLASS) and is_numeric(column)
        if reason in (None, CONSTANT, IDENTIFIER) and _is_remarks(column, reason):
            reasons[name] = REMARKS
        elif reason in (None, CONSTANT) or is_codes or _looks_measured(column, reason):
            return name
        if not _assigned(name, roles):
            notes.append(f"{name!r} is not the target ({reasons[name]}).")
    raise InputError(f"No column looks like a target: give --target one of {listing(reasons)}.")


def _is_remarks(cells: pd.Series, reason: str | None) -> bool:
    share = (cells != "").mean()
    if is_numeric(cells):
        return share < min(MIN_ROWS / len(cells), 0.25)
    return share < (1 if reason == CONSTANT else 0.5) or _says(str(cells.name), NOTE)


def _looks_measured(cells: pd.Series, reason: str | None) -> bool:
    """Whether what passes for free text is numbers in a spelling that is not known."""
    if reason != IDENTIFIER or _says(str(cells.name), f"{ID}|{SERIAL}|{GROUP}|name|file"):
        return False
    return matches(cells[cells != ""], r"\W*\d[^_]*|[^ ]* ?\d+[.,]\d.*").mean() > 0.5


def _with_task(target: pd.Series, roles: Roles, notes: list[str]) -> Roles:
    """Few whole numbers are classes under a name such as `class`, and otherwise amounts."""
    name, codes = str(target.name), pd.Series(target[~matches(target, NO_NUMBER)].unique())
    if not (1 < len(codes) <= 3 * FEW and matches(codes, WHOLE).all()):
        return roles
    is_class = _says(name, CLASS) and not _says(name, "size|count|of")
    seen = f"{name!r} holds {len(codes)} whole numbers, which are taken as"
    is_event = len(codes) == 2 and _says(name, EVENT)
    if not roles.as_is and (is_event or (is_class and len(codes) < len(target) / 3)):
        notes.append(f"{seen} classes; --task regression takes them as amounts.")
        return replace(roles, task="classification")
    if len(codes) <= FEW:
        notes.append(f"{seen} amounts; --task classification takes them as classes.")
    return roles


def _whole_numbers(cells: pd.Series) -> np.ndarray:
    whole = cells[matches(cells, WHOLE)].str.replace("[.,].*", "", regex=True)
    return whole.astype("int64[pyarrow]").to_numpy(int)


def _says(name: str, words: str) -> bool:
    return any(re.fullmatch(words, word) for word in words_of(name))
