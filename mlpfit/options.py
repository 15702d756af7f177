"""Dataclass fields that double as command-line options, so each default is written once."""

from collections.abc import Mapping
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


def pick(kind: type[T], given: Mapping[str, Any]) -> T:
    """The dataclass with those of the given options that are its own, each checked for its type."""
    from pydantic import TypeAdapter, ValidationError

    try:
        return TypeAdapter(kind).validate_python(dict(given))
    except ValidationError as error:
        fault = error.errors()[0]
        if cause := fault.get("ctx", {}).get("error"):
            raise cause from None
        raise InputError(f"{flag(str(fault['loc'][0]))}: {fault['msg']}.") from None


def flag(name: str) -> str:
    return f"--{name.replace('_', '-')}"


def require(holds: object, demand: str) -> None:
    """Refuse input that breaks a rule."""
    if not holds:
        raise InputError(f"{demand}.")
