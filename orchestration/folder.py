"""The run folder: never overwritten, used by one process at a time, resumed only unchanged."""

import json
import re
import time
import uuid
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Self

from filelock import FileLock, Timeout

from mlpfit.errors import InputError
from mlpfit.options import flag, require
from mlpfit.storage import json_of, write

VERSION = 2  # version 1 stored one decay a network, which a refit spreads over its weights
MANIFEST, LOCK = "study.json", ".lock"
FREE_TO_CHANGE = {"budget", "time_limit", "jobs", "device", "address", "out", "resume"}


@dataclass(frozen=True)
class Manifest:
    """What a folder's journal is valid for."""

    table: str
    command: str
    data: str  # hashes
    splits: str
    options: dict[str, Any]
    id: str = field(default_factory=lambda: uuid.uuid4().hex)
    created: float = field(default_factory=time.time)
    format: str = "mlpfit-run"
    version: int = VERSION

    @classmethod
    def of(
        cls, command: str, table: str, data: str, splits: str, options: Mapping[str, Any]
    ) -> Self:
        fixed = {name: value for name, value in options.items() if name not in FREE_TO_CHANGE}
        return cls(table, command, data, splits, json.loads(json.dumps(fixed)))

    @property
    def name(self) -> str:
        return f"{self.command} {self.table}"

    def changes(self, other: "Manifest") -> list[str]:
        # An option that the folder's release did not have yet cannot have changed.
        pairs = {name: (was, other.options.get(name)) for name, was in self.options.items()}
        if self.command != other.command:
            return [f"the command was {self.command}, now {other.command}"]
        changes = [
            f"{flag(n)} was {was}, now {now}" for n, (was, now) in pairs.items() if was != now
        ]
        if changes or self.data != other.data:
            return changes or ["the data have changed"]
        return ["this NumPy splits the rows differently"] * (self.splits != other.splits)


def default_folder(name: str, command: str, resume: bool) -> Path:
    """runs/NAME-COMMAND-1, -2 and so on: the next one, or to resume, the latest."""
    stem, runs = re.sub(r"\W+", "_", name)[:80] + f"-{command}-", Path("runs")
    endings = (folder.name.removeprefix(stem) for folder in runs.glob(f"{stem}*"))
    number = max((int(ending) for ending in endings if ending.isdecimal()), default=0)
    while not (resume and number):
        number += 1
        try:
            (runs / f"{stem}{number}").mkdir(parents=True)
            break
        except FileExistsError:  # another study took it just now
            pass
    return runs / f"{stem}{number}"


@contextmanager
def claim(folder: Path, wanted: Manifest, resume: bool) -> Iterator[Manifest]:
    """Hold the folder for a study, starting it or checking that it is the one to go on with."""
    require(not folder.is_file(), f"{folder} is a file: --out takes a folder")
    if not (folder / MANIFEST).exists():
        others = {path.name for path in folder.glob("*")} - {LOCK, f"{MANIFEST}.part"}
        require(not others, f"{folder} already holds other files: choose another --out")
    folder.mkdir(parents=True, exist_ok=True)
    try:
        lock = FileLock(folder / LOCK).acquire(timeout=0)
    except Timeout:
        raise InputError(f"Another process is working in {folder}.") from None
    with lock:
        if not (folder / MANIFEST).exists():
            write(folder / MANIFEST, json_of(wanted))
        else:
            require(resume, f"{folder} already holds a run: add --resume, or choose another --out")
        stored = _read_manifest(folder / MANIFEST)
        changes = stored.changes(wanted)
        require(not changes, f"Cannot resume {folder}: {'; '.join(changes)}")
        if stored.version < VERSION:  # new trials are written in today's format
            write(folder / MANIFEST, json_of(replace(stored, version=VERSION)))
        yield stored


def _read_manifest(path: Path) -> Manifest:
    try:
        manifest = Manifest(**json.loads(path.read_bytes()))
    except (TypeError, ValueError):
        raise InputError(f"{path} is damaged, or not from this release of mlpfit.") from None
    require(manifest.version <= VERSION, f"{path.parent} is from a newer mlpfit")
    return manifest
