"""The sizes of table that can be trained on."""

from mlpfit.errors import InputError

MIN_ROWS = 10
MAXIMUM = {
    "megabytes": 500,
    "rows": 1_000_000,
    "columns": 2_000,
    "encoded inputs": 1_000,
    "classes": 100,
}


def check_limit(what: str, count: int, fix: str) -> None:
    if count > MAXIMUM[what]:
        raise InputError(f"{count:,} {what} are more than the limit of {MAXIMUM[what]:,}: {fix}.")
