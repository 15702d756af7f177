"""From a column of text cells to numbers or categories.

Every kind of file becomes text first, so a value means the same wherever it was stored. A column's
index holds the place of each cell, such as ("data.csv, line", 12), for use in messages.
"""

import re
import unicodedata
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from mlpfit.errors import InputError

TEXT = pd.StringDtype("pyarrow")

EXCEL_ERROR = r"#[a-zß/0 ]{2,12}[!?]|#n/[adv]|#nv|###+"
# A category that is spelt like this is a number: 4, 4.0 and 04 are one level.
NUMERIC_LEVEL = r"[-+]?(\d{1,15}|\d*\.\d*\d(e[-+]?\d\d?)?|\d+\.|\de[-+]\d\d?)"
NO_LEVEL = rf"(?i:|\?|n/a|nan|null|<na>|{EXCEL_ERROR})"  # "NA" and "None" can be real levels
NO_NUMBER = rf"(?i:{NO_LEVEL}|na|n\.a\.?|none|missing|[-–—]+|\.|[-+]?(?:inf|infinity|∞))"

_NUMBER = r"[-+]?(?:(?:\d+|[1-9]\d{{0,2}}(?:[{0} '’]\d{{3}})+)(?:{1}\d*)?|{1}\d+)(?:[eE][-+]?\d+)?"
WITH_POINT, WITH_COMMA = _NUMBER.format(",", r"\."), _NUMBER.format(".", ",")
NUMBER = f"(?:{WITH_POINT}|{WITH_COMMA})"
SPELLINGS = {
    "[−–]": "-",
    r" ?[$€£¥₹] ?": "",
    r"^\((.+)\)$": r"-\1",
    r"^([\d., ]+)-$": r"-\1",
    r"(\d) ?%$": r"\1e-2",
}


def as_text(column: pd.Series) -> pd.Series:
    """Cells as text, "" where there is none. Numbers keep every digit."""
    try:
        text = pd.array(pa.array(column, from_pandas=True).cast(pa.large_string()), dtype=TEXT)
    except (pa.ArrowException, OverflowError):  # mixed or nested values
        text = column.map(str, na_action="ignore").astype(TEXT).array
    return pd.Series(text, index=column.index, name=column.name).fillna("")


def tidy(text: str) -> str:
    """Without the differences that nobody can see: padding, odd spaces, loose accents."""
    return " ".join(unicodedata.normalize("NFC", text).split())


def matches(cells: pd.Series, pattern: str) -> np.ndarray:
    return cells.str.fullmatch(f"(?:{pattern})").to_numpy(dtype=bool)


def numbers_and_words(cells: pd.Series) -> tuple[np.ndarray, np.ndarray]:
    """Which cells hold a number, and which hold something else. The rest are missing."""
    cells = _respell(cells)
    is_number = matches(cells, NUMBER)
    return is_number, ~is_number & ~matches(cells, NO_NUMBER)


def is_numeric(cells: pd.Series) -> bool:
    """Whether numbers outnumber words, counting either cells or distinct values."""
    if _plain_numbers(cells) is not None:
        return True
    counts = cells.value_counts()
    is_number, is_word = numbers_and_words(counts.index.to_series())
    return is_number.sum() > is_word.sum() or counts[is_number].sum() > counts[is_word].sum()


def has_number(cells: pd.Series) -> np.ndarray:
    """Which cells of a numeric column are not missing."""
    values = _plain_numbers(cells)
    return ~matches(cells, NO_NUMBER) if values is None else np.isfinite(values)


def decimal_mark(cells: pd.Series) -> str | None:
    """The decimal mark that these cells prove, if they agree on one."""
    cells = _respell(cells)
    return _proven_mark(matches(cells, WITH_POINT), matches(cells, WITH_COMMA))


def _proven_mark(point: np.ndarray, comma: np.ndarray) -> str | None:
    shows_point, shows_comma = (point & ~comma).any(), (comma & ~point).any()
    return None if shows_point == shows_comma else "." if shows_point else ","


def refuse_first(cells: pd.Series, is_bad: np.ndarray, complaint: str) -> None:
    """Raise an error that gives the place and the value of the first bad cell, if there is one."""
    if is_bad.any():
        (file, line), value = next(iter(cells[is_bad].items()))
        raise InputError(f"{file} {line}, column {cells.name!r}: {value[:40]!r} {complaint}.")


@dataclass(frozen=True)
class Notation:
    """How one file writes its values."""

    decimal: str | None = None
    na: tuple[str, ...] = ()

    def clean(self, cells: pd.Series) -> pd.Series:
        """Cells without padding, and empty where they hold one of the user's missing markers."""
        cells = cells.str.strip()
        return cells.mask(matches(cells, self._na_pattern()), "") if self.na else cells

    def _na_pattern(self) -> str:
        # A marker -200 also stands for -200.0 and -200,00.
        markers = (re.sub(r"(?<=\d)[.,]0*$", "", marker.strip()) for marker in self.na)
        return "(?i:" + "|".join(re.escape(m) + "(?:[.,]0*)?" for m in markers) + ")"

    def columns(self, cells: pd.DataFrame, is_categorical: Mapping[str, bool]) -> pd.DataFrame:
        """The named columns as categories or as float64, with rows numbered from 0."""
        typed = {
            name: (self.levels if categorical else self.numbers)(cells[name])
            for name, categorical in is_categorical.items()
        }
        return pd.DataFrame(typed)

    def numbers(self, cells: pd.Series) -> pd.Series:
        if (values := _plain_numbers(cells, self.decimal)) is None:
            values = self._spelled_numbers(cells)
        return pd.Series(np.where(np.isfinite(values), values, np.nan))

    def _spelled_numbers(self, cells: pd.Series) -> np.ndarray:
        text = _respell(cells)
        point, comma = matches(text, WITH_POINT), matches(text, WITH_COMMA)
        is_number = point | comma
        refuse_first(
            cells,
            ~is_number & ~matches(text, NO_NUMBER),
            "is not a number. Correct it, or see --na, --categorical and --ignore",
        )
        mark = _proven_mark(point, comma) or self.decimal
        if mark is None:  # 1.234 is taken at face value, unless the column has decimal commas
            refuse_first(
                cells,
                point & comma & matches(text, ".*[.,].*" if (comma & ~point).any() else ".*,.*"),
                "can be read two ways. Name the decimal mark: --decimal . or --decimal ,",
            )
        comma &= ~point | (mark == ",")
        text = text.mask(comma, _without(text, ".").str.replace(",", ".", regex=False))
        return _to_floats(_without(text, ", '’").where(is_number, ""))

    def levels(self, cells: pd.Series) -> pd.Series:
        """Categories whose text does not depend on the file: 4, 4.0 and " 4" are all "4"."""
        codes, distinct = pd.factorize(cells)
        labels = [self._level(text) for text in distinct]
        return pd.Series(pd.Categorical(labels).take(codes))

    def _level(self, text: str) -> str | None:
        text = tidy(text)
        if re.fullmatch(NO_LEVEL, text):
            return None
        number = text.replace(",", ".") if self.decimal == "," else text
        if re.fullmatch(NUMERIC_LEVEL, number):
            return repr(float(number) + 0.0).removesuffix(".0")  # adding 0.0 turns -0 into 0
        return text.lower() if text.lower() in ("true", "false") else text


def _respell(cells: pd.Series) -> pd.Series:
    """Numbers in their plainest spelling: (1.5), 1.5-, −1.5 and -$1.5 all become -1.5."""
    if matches(cells, r"-?[\d.,]*").all():
        return cells
    cells = pd.Series(pc.utf8_normalize(pa.array(cells), "NFKC"), cells.index, dtype=TEXT)
    for spelling, plain in SPELLINGS.items():
        cells = cells.str.replace(spelling, plain, regex=True)
    return cells


def _without(cells: pd.Series, characters: str) -> pd.Series:
    return cells.str.replace(f"[{characters}]", "", regex=True)


def _to_floats(cells: pd.Series) -> np.ndarray:
    text = pa.array(cells)
    return np.asarray(pc.if_else(pc.equal(text, ""), None, text).cast(pa.float64()))


def _plain_numbers(cells: pd.Series, decimal: str | None = None) -> np.ndarray | None:
    """The quick way, for columns that hold only numbers like -1.5e3 and empty cells."""
    if decimal == ",":
        if cells.str.contains(".", regex=False).any():
            return None
        cells = cells.str.replace(",", ".", regex=False)
    try:
        return _to_floats(cells)
    except pa.ArrowInvalid:
        return None
