"""Dataclass fields that double as command-line options, so each default is written once."""

from dataclasses import field
from typing import Any, TypeVar

from mlpfit.errors import InputError

T = TypeVar("T")


def option(default: T, help: str, **argparse_settings: Any) -> T:
    """A field that becomes `--its-name`.

    Its annotation decides the rest: `bool` is a flag, `Literal` lists the choices, and
    `tuple[str, ...]` can be repeated.
    """
    return field(default=default, metadata={"help": help, **argparse_settings})


def require(holds: object, demand: str) -> None:
    """Refuse input that breaks a rule."""
    if not holds:
        raise InputError(f"{demand}.")
