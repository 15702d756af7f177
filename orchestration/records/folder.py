"""The run folder: never overwritten, used by one process at a time, resumed only unchanged."""

import json
import re
import time
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import pandas as pd
from filelock import FileLock, Timeout

from mlpfit.errors import InputError
from mlpfit.models.fitted.model import load_model
from mlpfit.options import flag, require
from mlpfit.orchestration.records import migrations
from mlpfit.orchestration.records.result import Answer, Result
from mlpfit.storage import json_of, write

VERSION = 3
MANIFEST, RECORD, REPORT, LOCK = "study.json", "record.json", "report.html", ".lock"
RUNS = Path("runs")
OTHER_DATA = (
    "the data have changed, or this release reads them otherwise. If `mlpfit inspect` shows that, "
    "as with cells like 10 mm, name the column with --categorical or --ignore. Or else choose "
    "another --out; `mlpfit report` still shows a finished run"
)


@dataclass(frozen=True)
class Manifest:
    """What a folder's journal is valid for."""

    table: str
    command: str
    data: str  # hashes
    splits: str
    options: dict[str, Any]  # as JSON has them
    source: str = ""  # where the data were read from
    id: str = field(default_factory=lambda: uuid.uuid4().hex)
    created: float = field(default_factory=time.time)
    format: str = "mlpfit-run"
    version: int = VERSION

    def changes(self, other: "Manifest") -> list[str]:
        """Why this folder's trials would not be those of the other study. The budget is free."""
        if self.command != other.command:
            return [f"the command was {self.command}, now {other.command}"]
        # These two only count through the data, which a later release may read otherwise.
        free = ["budget", *(["categorical", "ignore"] if self.data == other.data else [])]
        changes = [
            f"{flag(name)} was {was}, now {other.options[name]}"
            for name, was in self.options.items()
            if name not in free and other.options.get(name, was) != was
        ]
        if changes or self.data != other.data:
            return changes or [OTHER_DATA]
        return [] if self.splits == other.splits else ["the rows are now split differently"]


@dataclass(frozen=True)
class RunFolder:
    path: Path
    on_save: Callable[[], object] = field(default=tuple, compare=False)

    @property
    def holds_a_run(self) -> bool:
        return (self.path / MANIFEST).exists()

    def manifest(self) -> Manifest:
        require(self.holds_a_run, f"{self.path} is not a run folder: it has no {MANIFEST}")
        with _reading(self.path / MANIFEST) as content:
            fields = json.loads(content)
            require(fields["version"] <= VERSION, f"{self.path} is from a newer mlpfit")
            if fields["version"] <= 2:
                fields = migrations.manifest_of_version_2(fields, self.path)
            return Manifest(**fields)

    def result(self) -> Result | None:
        """The result of the last run that finished, if any did."""
        if (manifest := self.manifest()).version <= 2:
            with suppress(OSError, KeyError):  # with a part gone, it counts as unfinished
                return migrations.result_of_version_2(manifest.table, manifest.options, self.path)
        if not (self.path / RECORD).exists():
            return None
        with _reading(self.path / RECORD) as content:
            return Result.model_validate_json(content)

    def answer(self) -> Answer | None:
        """The saved answer, if it is whole and a run with the present budget would end with it."""
        result = self.result()
        if not result or result.cut_short or result.budget != self.manifest().options["budget"]:
            return None
        paths = self.paths(result)
        if not all(path.exists() for name, path in paths.items() if name != "report"):
            return None
        return Answer(result, load_model(paths["model"]) if result.fit else None)

    def paths(self, result: Result) -> dict[str, Path]:
        """The files that a user goes on with, by their key in --json."""
        saved = ["model", "single"] if result.fit else ["settings"] if result.calibration else []
        files = {name: self.path / f"{name}.json" for name in saved}
        return {"folder": self.path, **files, "report": self.path / REPORT}

    def summary(self, result: Result) -> dict[str, Any]:
        """What --json prints."""
        return result.summary() | {name: str(p.resolve()) for name, p in self.paths(result).items()}

    def save(self, answer: Answer) -> None:
        """Replace any earlier answer. The record comes last, so it vouches for the rest."""
        result, paths = answer.result, self.paths(answer.result)
        for stale in (RECORD, REPORT):
            (self.path / stale).unlink(missing_ok=True)
        if result.calibration:
            write(paths["settings"], json_of(answer.settings))
        if result.fit:
            write(paths["model"], json_of(answer.model, indent=None))
            write(paths["single"], json_of(answer.single, indent=None))
            scores = pd.DataFrame(
                trial.candidate | {"weights": trial.weights, "loss": trial.loss}
                for trial in result.fit.trials
            ).replace(float("inf"), None)
            write(self.path / "scores.csv", scores.to_csv(index=False).encode())
        write(self.path / "result.json", json_of(self.summary(result)))
        write(self.path / RECORD, result.model_dump_json().encode())
        self.on_save()

    @contextmanager
    def locked(self) -> Iterator[None]:
        try:
            lock = FileLock(self.path / LOCK).acquire(timeout=0)
        except Timeout:
            raise InputError(f"Another process is working in {self.path}.") from None
        with lock:
            yield

    @contextmanager
    def claimed(self, wanted: Manifest, resume: bool) -> Iterator[None]:
        """Hold the folder for a study, starting it or checking that it is the one to go on with."""
        path = self.path
        require(not path.is_file(), f"{path} is a file: --out takes a folder")
        if not self.holds_a_run:
            others = {file.name for file in path.glob("*")} - {LOCK, f"{MANIFEST}.part"}
            require(not others, f"{path} already holds other files: choose another --out")
        path.mkdir(parents=True, exist_ok=True)
        with self.locked():
            if self.holds_a_run:
                require(
                    resume, f"{path} already holds a run: add --resume, or choose another --out"
                )
                stored = self.manifest()
                changes = stored.changes(wanted)
                require(not changes, f"Cannot resume {path}: {'; '.join(changes)}")
                if stored.version < VERSION and (result := self.result()):
                    write(path / RECORD, result.model_dump_json().encode())
                wanted = replace(wanted, id=stored.id, created=stored.created)
            write(path / MANIFEST, json_of(wanted))
            yield


def latest_folder(command: str, table: str | None) -> Path | None:
    """The newest of the default folders for this command, and for this table if one is named."""
    stem = re.escape(_stem(table)) if table else ".*"
    found = (f for f in RUNS.glob("*") if re.fullmatch(rf"{stem}-{command}-\d+", f.name))
    return max(found, key=_number if table else lambda f: f.stat().st_mtime, default=None)


def new_folder(command: str, table: str) -> Path:
    """Make the next of runs/TABLE-COMMAND-1, -2 and so on."""
    while True:
        latest = latest_folder(command, table)
        folder = RUNS / f"{_stem(table)}-{command}-{_number(latest) + 1 if latest else 1}"
        with suppress(FileExistsError):  # another study took it just now
            folder.mkdir(parents=True)
            return folder


def _stem(table: str) -> str:
    return re.sub(r"\W+", "_", table)[:80]


def _number(folder: Path) -> int:
    return int(folder.name.rpartition("-")[2])


@contextmanager
def _reading(path: Path) -> Iterator[bytes]:
    try:
        yield path.read_bytes()
    except InputError:
        raise
    except (KeyError, TypeError, ValueError):
        raise InputError(f"{path} is damaged, or not from this release of mlpfit.") from None
