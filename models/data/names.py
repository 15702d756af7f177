"""Column names: making them distinct, matching what the user typed, and listing them."""

import re
import unicodedata
from collections.abc import Collection, Iterable

import pandas as pd

from mlpfit.errors import InputError
from mlpfit.models.data.values import tidy


def positional_name(position: int | str) -> str:
    return f"column_{position}"


def is_positional(name: str) -> bool:
    return bool(re.fullmatch(positional_name(r"\d+"), name))


def distinct_names(labels: Iterable[str]) -> list[str]:
    names: dict[str, None] = {}
    for position, label in enumerate(labels, start=1):
        name = label or positional_name(position)
        while name in names:
            name = f"{name}_{position}"
        names[name] = None
    return list(names)


def name_key(name: str) -> str:
    return tidy(unicodedata.normalize("NFKC", name)).casefold()


def words_of(name: str) -> list[str]:
    """The words of a name: "SampleID", "sample_id" and "Sample Id" have the same two."""
    return re.findall(r"[^\W_]+|[#(\[]", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).casefold())


def find_name(wanted: str, names: Collection[str], what: str = "column") -> str:
    """The name that is meant, forgiving letter case and padding."""
    if wanted in names:
        return wanted
    similar = [name for name in names if name_key(name) == name_key(wanted)]
    if len(similar) != 1:
        near = [name for name in names if name_key(wanted) in name_key(name)]
        hint = f"The {what}s are {listing(names)}."
        hint = f"Did you mean {near[0]!r}?" if len(near) == 1 else hint
        raise InputError(f"There is no {what} {wanted!r}. {hint}")
    return similar[0]


def select_columns(frame: pd.DataFrame, names: Collection[str], source: object) -> pd.DataFrame:
    """These columns under these names. Letter case is forgiven, but `T` is not taken for `t`."""
    is_recased = len(names) > 1 and not any(name in frame for name in names)
    spare = {name_key(n): n for n in frame if n not in names and (len(n) > 1 or is_recased)}
    found = {name: name if name in frame else spare.pop(name_key(name), None) for name in names}
    if missing := [name for name in names if found[name] is None]:
        raise InputError(
            f"{source} lacks {listing(missing)}. Its columns are {listing(frame.columns)}."
        )
    return frame[list(found.values())].set_axis(list(names), axis=1)


def listing(names: Collection[str], most: int = 40) -> str:
    shown = ", ".join(repr(name[:60]) for name in list(names)[:most])
    return shown if len(names) <= most else f"{shown} and {len(names) - most} more"


def number_listing(numbers: Collection[int], most: int = 20) -> str:
    shown = ", ".join(map(str, list(numbers)[:most]))
    return shown if len(numbers) <= most else f"{shown} and {len(numbers) - most:,} more"
