"""From a column of text cells to numbers or categories.

Every kind of file becomes text first, so a value means the same wherever it was stored. A column's
index holds the place of each cell, such as ("data.csv, line", 12), for use in messages.
"""

import re
import unicodedata
from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from mlpfit.errors import InputError

TEXT = pd.StringDtype("pyarrow")
FEW = 10  # more distinct values than this are amounts, not labels

EXCEL_ERROR = r"#[a-zß/0 ]{2,12}[!?]|#n/[adv]|#nv|###+"
NO_RESULT = "(a formula without a value)"  # stands in a workbook's cell that was never calculated
# A category that is spelt like this is a number: 4, 4.0 and 04 are one level.
NUMERIC_LEVEL = r"[-+]?(\d{1,15}|\d*\.\d*\d(e[-+]?\d\d?)?|\d+\.|\de[-+]\d\d?)"
NO_LEVEL = rf"(?i:|\?|n/a|nan|null|<na>|{EXCEL_ERROR})"  # "NA" and "None" can be real levels
NO_NUMBER = rf"(?i:{NO_LEVEL}|na|n\.a\.?|none|missing|[-–—]+|\.|[-+]?(?:inf|infinity|∞))"
NOT_DETECTED = r"(?i:n\.? ?d\.?|b\.?d\.?l?\.?|not detected|(?:< ?|below )?(?:lo[dq]|m?dl))"

_NUMBER = r"[-+]?(?:(?:\d+|[1-9]\d{{0,2}}(?:[{0} '’]\d{{3}})+)(?:{1}\d*)?|{1}\d+)(?:[eE][-+]?\d+)?"
WITH_POINT, WITH_COMMA = _NUMBER.format(",", r"\."), _NUMBER.format(".", ",")
NUMBER = f"(?:{WITH_POINT}|{WITH_COMMA})"
UNIT = r""" ?[\pL°%‰"'](?:[\pL°%/·^. ()]|-?[123])*"""
MEASUREMENT = rf"^(?:(?P<limit>[<>≤≥])=? ?)?(?P<amount>{NUMBER})(?P<unit>{UNIT})?$"
USUAL_UNIT = (  # a lone capital needs its space, since 316L and 2A are labels
    r"(?: ?(?:[kMGmμunc]?(?:[gmsl]|Pa|Hz|mol|bar|Wh|eV|Ω)|[kMGmμun][AJLMNVW]|°[CF]?|h|min|sec"
    r"|rpm|pp[mb]|[pk]si|lbs?|ft|in|(?:hour|day|week|month|year)s?)| [AJKLMNVW])(?:[23]|[/·].*)?|"
)
SPELLINGS = {
    "[−–]": "-",
    r"\+/?-": "±",
    r" ?[$€£¥₹] ?": "",
    r" ?[x×*·] ?10(?:\^|\*\*|([-+]))": r"e\1",  # 6.17×10-6
    r"^(-?)10\^": r"\11e",
    r"(\.\d*)[dD](\d+)$|([\d.])[dD]([-+]\d+)$": r"\1\3e\2\4",  # Fortran's 6.62D-03
    r"^\((.+?) ?±.*?\)|(\d) ?\([\d.,]+\)": r"\1\2",  # (10.3 ± 0.6) mg and 37.21(4)
    r"(?i)(e[-+]?\d+) ?± ?[\d.,]+e[-+]?\d+| ?± ?[\d.,]+(?: ?%|$|([^\d.,e]))": r"\1\2",
    r"(\d) ?%(\)?)$": r"\1e-2\2",
    r"^\((.+)\)$|^([\d., ]+)-$": r"-\1\2",  # negatives in accounts
}


def as_text(column: pd.Series) -> pd.Series:
    """Cells as text, "" where there is none. Numbers keep every digit."""
    try:
        text = pd.array(pa.array(column, from_pandas=True).cast(pa.large_string()), dtype=TEXT)
    except (pa.ArrowException, OverflowError, TypeError):  # mixed or nested values
        text = column.map(str, na_action="ignore").astype(TEXT).array
    return pd.Series(text, index=column.index, name=column.name).fillna("")


def tidy(text: str) -> str:
    """Without the differences that nobody can see: padding, odd spaces, loose accents."""
    return " ".join(unicodedata.normalize("NFC", text).split())


def matches(cells: pd.Series, pattern: str) -> np.ndarray:
    return np.array(pc.match_substring_regex(pa.array(cells, pa.large_string()), f"^({pattern})$"))


def refuse_first(cells: pd.Series, is_bad: np.ndarray, complaint: str) -> None:
    """Raise an error that gives the place and the value of the first bad cell, if there is one."""
    if is_bad.any():
        (file, line), value = next(iter(cells[is_bad].items()))
        raise InputError(f"{file} {line}, column {cells.name!r}: {value[:40]!r} {complaint}.")


def measurements(cells: pd.Series) -> pd.DataFrame:
    """Each cell's `limit` (< or >), plainly spelt `amount` and `unit`: "" where it has none."""
    parts = pd.DataFrame({"limit": "", "amount": cells, "unit": ""}, dtype=TEXT)
    if (is_odd := ~matches(cells, f"{NUMBER}|")).any():
        text = pc.replace_substring_regex(pa.array(cells[is_odd]), "10([⁻⁺⁰¹²³⁴-⁹])", r"10^\1")
        text = pc.utf8_normalize(text, "NFKC")
        for spelling, plain in SPELLINGS.items():
            text = pc.replace_substring_regex(text, spelling, plain)
        found = pc.extract_regex(text, MEASUREMENT)
        for part in parts:
            parts.loc[is_odd, part] = pd.array(pc.struct_field(found, part).fill_null(""), TEXT)
    return parts


def is_numeric(cells: pd.Series) -> bool:
    """Whether numbers outnumber words in a sample, counting either cells or distinct values."""
    sample = cells if len(cells) < 5000 else cells[cells != ""]
    if _plain_numbers(sample := sample.iloc[:: len(sample) // 5000 + 1]) is not None:
        return True
    counts = sample[~matches(sample, NO_NUMBER)].value_counts()
    if not matches(counts.index, r"\PL*\pN.*").any():
        return False
    parts = measurements(counts.index.to_series())
    # Words such as "HRC" pass for units when many values share them: fewer, if set apart.
    units, is_apart = parts.unit.nunique(), matches(parts.amount + parts.unit, ".*[., ].*")
    is_shared = np.where(is_apart, len(counts) > 4 * units, units == 1 and len(counts) > FEW)
    is_number = (matches(parts.unit, USUAL_UNIT) | is_shared) & matches(parts.amount, NUMBER)
    is_number &= (is_number & matches(parts.limit, "")).any()  # <50 and >50 alone are labels
    return is_number.mean() > 0.5 or counts[is_number].sum() > counts.sum() / 2


def decimal_mark(amounts: pd.Series) -> str | None:
    """The decimal mark that these numbers prove, if they agree on one."""
    point, comma = matches(amounts, WITH_POINT), matches(amounts, WITH_COMMA)
    shows_point, shows_comma = (point & ~comma).any(), (comma & ~point).any()
    return None if shows_point == shows_comma else "." if shows_point else ","


@dataclass
class Notation:
    """How one file writes its values, and notes on what was assumed in reading them."""

    decimal: str | None = None
    na: tuple[str, ...] = ()
    notes: list[str] = field(default_factory=list)

    def clean(self, cells: pd.Series) -> pd.Series:
        """Cells without padding, and empty where they hold one of the missing markers."""
        cells = cells.str.strip()
        # A marker -200 also stands for -200.0 and -200,00.
        markers = (re.escape(re.sub(r"(?<=\d)[.,]0*$", "", marker.strip())) for marker in self.na)
        pattern = f"(?i:{'|'.join(markers)})(?:[.,]0*)?"
        return cells.mask(matches(cells, pattern), "") if self.na else cells

    def columns(self, cells: pd.DataFrame, is_categorical: Mapping[str, bool]) -> pd.DataFrame:
        """The named columns as categories or as float64, with rows numbered from 0."""
        read = {True: self.levels, False: self.numbers}
        typed = {name: read[kind](cells[name]) for name, kind in is_categorical.items()}
        return pd.DataFrame(typed, index=range(len(cells)))

    def numbers(self, cells: pd.Series) -> pd.Series:
        """The cells as float64, with NaN for what is missing."""
        if (values := _plain_numbers(cells, self.decimal)) is None:
            values = self._measured(cells.mask(matches(cells, NO_NUMBER), ""))
        return pd.Series(self.without_codes(np.where(np.isfinite(values), values, np.nan)))

    def without_codes(self, values: np.ndarray) -> np.ndarray:
        """With NaN for the missing markers that are numbers."""
        codes = [float(code) for code in self.na if re.fullmatch(NUMERIC_LEVEL, code)]
        return np.where(np.isin(values, codes), np.nan, values)

    def _measured(self, cells: pd.Series) -> np.ndarray:
        parts, name = measurements(cells), cells.name
        fix = "is below a detection limit. To keep its row, write that limit, like <0.01"
        refuse_first(cells, matches(cells, NOT_DETECTED), fix)
        fix = "is not a number. Correct it, or see --na, --categorical and --ignore"
        refuse_first(cells, (parts.amount == "") & (cells != ""), fix)
        values, is_limit = self._amounts(cells, parts.amount), ~matches(parts.limit, "")
        if is_limit.any():
            values = np.where(matches(parts.limit, "[<≤]") & (values > 0), values / 2, values)
            self.notes.append(
                f"{is_limit.sum():,} cells in {name!r} give a detection limit, such as "
                f"{cells[is_limit].iloc[0]!r}: < counts as half the limit, and > as the limit."
            )
        units = parts.unit.mask(
            parts.unit == "", cells.str.replace("±.*|[^%$€£¥₹±]+", "", regex=True)
        )
        units = units.str.strip().str.replace(r"([a-z]{3})s$", r"\1", regex=True)
        may_be_bare = is_limit | matches(units, "[$€£¥₹]").any()  # accounts name a currency once
        is_scaled = (abs(values) > 0) & ~(may_be_bare & matches(units, ""))
        usual = next(iter(units[is_scaled].mode()), "")
        fix = "does not have the unit of the others. Keep to one, or see --categorical and --ignore"
        refuse_first(cells, is_scaled & (units != usual), fix)
        if usual not in ("", "%"):
            self.notes.append(f"The numbers in {name!r} are in {usual!r}.")
        return values

    def _amounts(self, cells: pd.Series, amounts: pd.Series) -> np.ndarray:
        point, comma = matches(amounts, WITH_POINT), matches(amounts, WITH_COMMA)
        mark = decimal_mark(amounts) or self.decimal
        if mark is None and (is_either := point & comma & matches(amounts, ".*[.,].*")).any():
            # 2.620 is taken at face value, unless it stands beside the likes of 869 or 2,5.
            is_doubtful = is_either & matches(amounts, r".*,.*|-?\d\d\d?").any()
            fix = "can be read two ways, with decimals or with thousands. Give --decimal . or ,"
            refuse_first(cells, is_doubtful, fix)
            example = f"{cells[is_either].iloc[0]} in {cells.name!r}"
            self.notes.append(f"The point of {example} is a decimal one; --decimal overrides this.")
        comma &= ~point | (mark == ",")
        amounts = amounts.mask(comma, amounts.str.replace(".", "").str.replace(",", "."))
        return _to_floats(amounts.str.replace("[, '’]", "", regex=True))

    def levels(self, cells: pd.Series) -> pd.Series:
        """Categories whose text does not depend on the file: 4, 4.0 and " 4" are all "4"."""
        codes, distinct = pd.factorize(cells)
        labels = [self._level(text) for text in distinct]
        spellings: dict[str, tuple[str, str]] = {}
        for text, label in zip(map(tidy, distinct), labels, strict=True):
            twin, twin_label = spellings.setdefault(label.casefold().rstrip("."), (text, label))
            if label and twin != text:  # either may be meant: 1.1 and 1.10, AA and Aa
                verdict = "one category" if label == twin_label else "two categories"
                self.notes.append(f"{twin!r} and {text!r} in {cells.name!r} are read as {verdict}.")
        if "NA" in labels:
            self.notes.append(f"'NA' in {cells.name!r} is a category; --na NA makes it missing.")
        return pd.Series(pd.Categorical([label or None for label in labels]).take(codes))

    def _level(self, text: str) -> str:
        text = re.sub(r"^'(?=[-+=@])", "", tidy(text))  # as `predict` and `recommend` write +N
        if re.fullmatch(NO_LEVEL, text):
            return ""
        number = text.replace(",", ".") if self.decimal == "," else text
        if re.fullmatch(NUMERIC_LEVEL, number):
            return repr(float(number) + 0.0).removesuffix(".0")  # adding 0.0 turns -0 into 0
        return text.lower() if text.lower() in ("true", "false") else text


def _to_floats(cells: pd.Series) -> np.ndarray:
    text = pa.array(cells)
    return np.asarray(pc.if_else(pc.equal(text, ""), None, text).cast(pa.float64()))


def _plain_numbers(cells: pd.Series, decimal: str | None = ".") -> np.ndarray | None:
    """The quick way, for columns that hold only numbers like -1.5e3 and empty cells."""
    if decimal != "." and cells.str.contains(".", regex=False).any():
        return None
    try:
        return _to_floats(cells.str.replace(",", ".") if decimal == "," else cells)
    except pa.ArrowInvalid:
        return None
