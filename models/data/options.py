"""The settings of the table reader. Each field is a command-line option."""

from dataclasses import dataclass
from typing import Literal

from mlpfit.options import option

AS_IS = (
    "mend nothing: keep suspect rows and codes such as -999, and choose no scale, floor or split"
)


@dataclass(frozen=True)
class Dialect:
    """How to get cells out of a file. What is left at None is worked out from the file."""

    sheet: str | None = option(None, "the workbook's sheet, by name or number from 1")
    header: int | None = option(None, "the line with the column names, or 0 if there is none")
    delimiter: str | None = option(None, "what separates cells: one character, tab or space")
    decimal: Literal[".", ","] | None = option(
        None, "the decimal mark in numbers like 1,234 that can be read both ways", metavar="MARK"
    )
    encoding: str | None = option(None, "the encoding of a text file, such as cp1252")
    na: tuple[str, ...] = option((), "a value that means 'missing', such as -200")


@dataclass(frozen=True)
class Roles:
    """What each column is for."""

    target: tuple[str, ...] = option((), "a column to predict (default: the last usable one)")
    input: tuple[str, ...] = option((), "an input column; when given, no others are used")
    ignore: tuple[str, ...] = option((), "a column to leave out")
    categorical: tuple[str, ...] = option((), "a column whose values are labels, not amounts")
    missing: Literal["fill", "refuse"] = option("fill", "what to do about empty input cells")
    task: Literal["auto", "regression", "classification"] = option(
        "auto", "predict numbers or classes; auto means classes for a text target"
    )
    group: tuple[str, ...] = option(
        (), "a column whose equal values keep rows on one side of every split"
    )
    time: str | None = option(None, "a column of dates or numbers; validate only on later rows")
    weight: str | None = option(None, "a column that says how much each row counts")
    test_column: str | None = option(None, "a column that marks the test rows")
    test_file: str | None = option(None, "a second file that holds the test rows")
    as_is: bool = option(False, AS_IS)
