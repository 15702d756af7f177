"""Writing files so that a crash or a full disk leaves the earlier one as it was."""

from pathlib import Path

from pydantic_core import to_json


def write(path: Path, content: bytes) -> None:
    part = path.with_name(f"{path.name}.part")
    try:
        part.write_bytes(content)
        part.replace(path)
    except OSError as error:
        part.unlink(missing_ok=True)
        raise OSError(error.errno, error.strerror, str(path)) from None


def json_of(content: object, indent: int | None = 1) -> bytes:
    """Strict JSON, in which an undefined or infinite number is null."""
    return to_json(content, indent=indent, inf_nan_mode="null") + b"\n"
