"""Decides which columns are targets, which are inputs, and why the others are left out."""

import re
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from mlpfit.errors import InputError
from mlpfit.models.data.dates import DATE
from mlpfit.models.data.names import find_name, is_positional, listing, positional_name
from mlpfit.models.data.options import Roles
from mlpfit.models.data.values import NO_LEVEL, NO_NUMBER, has_number, is_numeric, matches

EMPTY, CONSTANT, DATES = "empty", "constant", "dates or times"
IDENTIFIER, ROW_NUMBER = "identifier or free text", "row number"

ID_WORDS = {"id", "uuid"}
SERIAL_WORDS = {"#", "no", "nr", "number", "index", "row", "sample", "serial", "run", "unnamed"}
DATE_WORDS = {"date", "datetime", "timestamp", "datum"}
SWEEP_WORDS = {"x", "t", "time", "day", "days", "week", "month", "year", "hour", "hours", "age"}
SWEEP_WORDS |= {"cycle", "cycles", "step", "temp", "temperature", "speed", "dose", "angle", "depth"}


@dataclass(frozen=True)
class Choice:
    targets: list[str]
    inputs: list[str]
    left_out: dict[str, str]
    dates: list[str]


def resolve_names(roles: Roles, names: list[str]) -> Roles:
    """The same roles, with every column named exactly as the file names it."""

    def find(wanted: str) -> str:
        is_position = wanted not in names and positional_name(wanted) in names
        return find_name(positional_name(wanted) if is_position else wanted, names)

    def find_all(wanted: tuple[str, ...]) -> tuple[str, ...]:
        return tuple(dict.fromkeys(map(find, wanted)))

    roles = replace(
        roles,
        target=find_all(roles.target),
        input=find_all(roles.input),
        ignore=find_all(roles.ignore),
        categorical=find_all(roles.categorical),
        group=find_all(roles.group),
        time=roles.time and find(roles.time),
        weight=roles.weight and find(roles.weight),
        test_column=roles.test_column and find(roles.test_column),
    )
    claims = [*roles.target, *roles.input, *roles.ignore, roles.weight]
    if twice := {name for name in claims if name and claims.count(name) > 1}:
        options = "--target, --input, --ignore and --weight"
        raise InputError(f"Give {listing(twice)} to only one of {options}.")
    if roles.test_column and roles.test_file:
        raise InputError("Give either --test-column or --test-file, not both.")
    return roles


def choose_columns(frame: pd.DataFrame, roles: Roles) -> Choice:
    reasons = {name: _reason_to_leave_out(frame, name, roles) for name in frame}
    targets = list(roles.target) or [_default_target(reasons, roles)]
    others = {name: reason for name, reason in reasons.items() if name not in targets}
    dates = [name for name, reason in others.items() if reason == DATES]
    if roles.input:
        others |= dict.fromkeys(others.keys() - set(roles.input), "not named by --input")
    inputs = [name for name, reason in others.items() if not reason]
    # A count that is all there is to learn from is the x of a curve, not a row number.
    inputs = inputs or [
        name
        for name, reason in others.items()
        if reason == ROW_NUMBER and not _words(name) & SERIAL_WORDS
    ]
    left_out = {name: reason for name, reason in others.items() if reason and name not in inputs}
    return Choice(targets, inputs, left_out, dates)


def _default_target(reasons: dict[str, str | None], roles: Roles) -> str:
    for name, reason in reversed(reasons.items()):
        if reason in (None, CONSTANT) and name not in roles.input + roles.group:
            return name
    raise InputError(
        f"No column looks like a target: pick one of {listing(reasons)} with --target."
    )


def _reason_to_leave_out(frame: pd.DataFrame, name: str, roles: Roles) -> str | None:
    if name in roles.ignore:
        return "named by --ignore"
    if name == roles.test_column:
        return "marks the test rows"
    if name == roles.weight:
        return "weights the rows"
    if name == roles.time and name not in roles.input:
        return "orders the rows in time"
    cells = frame[name]
    numeric = is_numeric(cells)
    filled = cells[has_number(cells) if numeric else ~matches(cells, NO_LEVEL)]
    if filled.empty or (not numeric and matches(filled.drop_duplicates(), NO_NUMBER).all()):
        return EMPTY
    if name in roles.categorical:
        return None
    if not numeric and matches(filled, DATE).mean() > 0.5:
        return DATES
    if name in roles.input:
        return None
    if is_positional(name) and len(filled) < len(cells) / 4:
        return "no name and few values"  # remarks and sums beside the table
    if (distinct := filled.nunique()) == 1:
        return CONSTANT
    if numeric:
        return _reason_against_numbers(filled, is_first=name == frame.columns[0])
    return IDENTIFIER if distinct > len(filled) / 2 else None


def _reason_against_numbers(cells: pd.Series, is_first: bool) -> str | None:
    name = str(cells.name)
    words = _words(name)
    is_whole = matches(cells, r"\d{1,18}(?:\.0*)?")
    if words & DATE_WORDS and matches(cells, r"\d{5,}(?:[.,]\d*)?").all():
        return DATES  # spreadsheet serial days, 20240131 or Unix time
    if is_whole.mean() < 0.9:
        return None
    if words & ID_WORDS:
        return IDENTIFIER
    values = cells[is_whole].str.replace(r"\..*", "", regex=True).astype("int64").to_numpy()
    steps = np.diff(values)
    is_serial = bool(words) and words <= SERIAL_WORDS | {"0"}
    if (is_serial or name == positional_name(1)) and len(set(values)) == len(values):
        is_count = np.ptp(values) < 2 * len(values) and values.min() <= 1
        return ROW_NUMBER if is_serial or is_count else None
    has_unit = re.search(r"[(\[]", name)
    if (steps == 1).all() and (words & SERIAL_WORDS or (is_first and values[0] <= 1)):
        return None if words & SWEEP_WORDS or has_unit else ROW_NUMBER
    return None


def _words(name: str) -> set[str]:
    """The words of a name: "SampleID", "sample_id" and "Sample Id" have the same two."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name)
    return set(re.findall(r"[^\W_]+|#", spaced.casefold()))
