"""Recognises dates and times, and puts rows in order by them."""

import re
from contextlib import suppress

import numpy as np
import pandas as pd

from mlpfit.models.data.values import Notation, is_numeric, matches, refuse_first

_MONTH = (
    r"(?:jan(?:uary?)?|feb(?:ruary?)?|mar(?:ch)?|apr(?:il)?|may|jun[ei]?|jul[iy]?|aug(?:ust)?"
    r"|sep(?:t|tember)?|oct(?:ober)?|nov(?:ember)?|dec(?:ember)?)\.?"
)
_DAY = (
    r"\d\d?(?:[-/]\d\d?[-/]|\.\d\d?\.)\d{2,4}|\d{4}[-/.]\d\d?[-/.]\d\d?|\d{4}[-/](?:0[1-9]|1[0-2])"
    rf"|(?:\d{{1,2}}[-. ]+)?{_MONTH}[- ](?:\d{{1,2}}, ?)?\d{{2,4}}"
)
_CLOCK = (  # 70:30 is a ratio
    r"(?i:(?:(?:[01]?\d|2[0-4]):[0-5]\d|\d\d?:\d\d:\d\d(?:[.,]\d+)?)"
    r"(?: ?[ap]m)?(?: ?(?:z|utc|[-+]\d\d:?\d\d))?)"
)
DATE = rf"(?i:(?:{_DAY})(?:,?[ t]{_CLOCK})?|{_CLOCK})"


def time_ranks(cells: pd.Series, notation: Notation) -> np.ndarray:
    """The rank of each row in time, from numbers or from dates in one format."""
    if is_numeric(cells):
        readings = [notation.numbers(cells)]
    else:
        readings = [
            pd.to_datetime(cells, format=layout, errors="coerce", utc=True)
            for layout in _date_formats(cells.iloc[0])
        ]
    best = min(readings, key=lambda times: times.isna().sum())
    refuse_first(cells, best.isna().to_numpy(), "is not a time. Write dates like 2024-01-31")
    ranks = [
        times.rank(method="dense").to_numpy(int) - 1 for times in readings if times.notna().all()
    ]
    # When both day-first and month-first fit, a file that is sorted under one of them settles it.
    in_order = [r for r in ranks if (np.diff(r) >= 0).all() or (np.diff(r) <= 0).all()]
    if not in_order:
        complaint = "could be day-first or month-first. Write dates like 2024-01-31"
        refuse_first(cells, ranks[0] != ranks[-1], complaint)
    return (in_order or ranks)[0]


def date_ranks(dates: pd.DataFrame, notation: Notation) -> tuple[np.ndarray | None, str | None]:
    """Ranks by the first column of dates that has one sure order, and that column's name.

    A column of clock times orders the rows within each day.
    """
    for name, days in dates.items():
        with suppress(ValueError):
            if not matches(days, _CLOCK).any():
                ranks = time_ranks(days, notation) * 86_400 + _seconds(dates.drop(columns=name))
                if np.ptp(ranks):
                    return np.unique(ranks, return_inverse=True)[1], str(name)
    return None, None


def _seconds(columns: pd.DataFrame) -> np.ndarray | int:
    """The time of day, from the first column that holds only clock times."""
    for _, cells in columns.items():
        if matches(cells, rf"(?i:{_CLOCK}|\d\d\.\d\d\.\d\d)").all():
            codes, clocks = pd.factorize(cells.str.replace(r"^(..)\.(..)\.", r"\1:\2:", regex=True))
            times = pd.to_datetime(clocks, format="mixed", errors="coerce", utc=True)
            if times.notna().all():
                return (times - times.normalize()).seconds.to_numpy()[codes]
    return 0


def _date_formats(example: str) -> list[str]:
    if re.match(r"\d{4}-\d\d", example):
        return ["ISO8601"]
    if date := re.fullmatch(r"\d\d?([-/.])\d\d?\1(\d{4}|\d\d)(,? .+)?", example):
        mark, year, clock = date[1], "%Y" if len(date[2]) == 4 else "%y", date[3] or ""
        clock = re.sub(r"(?i)\d+((?::\d\d)+)( ?[ap]m)?", _clock_format, clock)
        return [mark.join([*order, year]) + clock for order in (("%d", "%m"), ("%m", "%d"))]
    return ["mixed"]


def _clock_format(clock: re.Match[str]) -> str:
    rest = ":%M:%S"[: len(clock[1])]
    return f"%I{rest}{clock[2][:-2]}%p" if clock[2] else f"%H{rest}"
