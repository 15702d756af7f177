"""The sizes of table that can be trained on."""

from mlpfit.errors import InputError

MIN_ROWS = 10
SAMPLE_ROWS = 100  # a file's layout is judged by its first rows
LIMITS = {  # the most that is allowed, and what to do about more
    "megabytes": (500, "train on a sample of the rows"),
    "rows": (1_000_000, "train on a sample of them"),
    "columns": (1_000, "keep the ones that matter"),
    "encoded inputs": (1_000, "each category counts as one, so --ignore the widest columns"),
    "classes": (100, "check --target"),
}


def check_limit(what: str, count: int, lead: str = "") -> None:
    most, fix = LIMITS[what]
    if count > most:
        raise InputError(f"{lead}{count:,} {what} are more than the limit of {most:,}: {fix}.")


def check_enough_rows(count: int, which: str) -> None:
    if count < MIN_ROWS:
        raise InputError(f"There are {count} rows {which}, and at least {MIN_ROWS} are needed.")
