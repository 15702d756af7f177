"""Every finished trial: the cache, the resume file, and the source of what MLflow shows."""

import json
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from io import BytesIO
from pathlib import Path
from zipfile import BadZipFile

import numpy as np

import mlpfit
from mlpfit.models.training.problem import Job, Trial
from mlpfit.space import Candidate, Outcome
from mlpfit.storage import write

TRAINED = "journal.jsonl"  # a line for each trial, whose arrays are a file in trials/
USED = "used.jsonl"  # the candidates that a search asked for, unlike those trained on a guess


class Journal:
    """The trials by their job. With a folder, each is saved there at once."""

    def __init__(self, folder: Path | None = None) -> None:
        self.trials: dict[Job, Trial] = {}
        self.outcomes: dict[Candidate, Outcome] = {}  # of the trials that a search can ask for
        self._folder = folder
        self._used = set(read_used(folder) if folder else ())
        if folder:
            self._load(folder)

    def add(self, trial: Trial) -> None:
        if self._folder:
            # The line comes last, so whatever it promises is there.
            np.savez(arrays := BytesIO(), **trial.arrays)  # type: ignore[arg-type]
            write(arrays_path(self._folder, trial.job), arrays.getvalue())
            fields = {"outcome": vars(trial.outcome), "arrays": {}, "release": mlpfit.__version__}
            _append(self._folder / TRAINED, vars(trial) | fields)
        self._keep(trial)

    def mark_used(self, candidate: Candidate) -> None:
        if self._folder and candidate not in self._used:
            self._used.add(candidate)
            _append(self._folder / USED, candidate)

    def _keep(self, trial: Trial) -> None:
        self.trials[trial.job] = trial
        if trial.job == Job(trial.candidate):
            self.outcomes[trial.candidate] = trial.outcome

    def _load(self, folder: Path) -> None:
        (folder / "trials").mkdir(exist_ok=True)
        for name in (TRAINED, USED):
            with (folder / name).open("a+b") as file:  # a crash may have cut the last line off
                file.seek(0)
                file.truncate(file.read().rfind(b"\n") + 1)
        for trial in read_trials(folder):
            # What a power cut or a full disk has damaged is simply trained again. So is a trial
            # that no machine got through, as another one may.
            with suppress(ValueError, EOFError, BadZipFile, FileNotFoundError):
                if trial.node:
                    with np.load(arrays_path(folder, trial.job)) as arrays:
                        self._keep(replace(trial, arrays=dict(arrays)))


def read_trials(folder: Path) -> Iterator[Trial]:
    """The folder's trials, without their arrays."""
    for fields in _lines(folder / TRAINED):
        fields.pop("release", None)
        fields.update(
            candidate=Candidate(fields["candidate"]), outcome=Outcome(**fields["outcome"])
        )
        yield Trial(**fields)


def read_used(folder: Path) -> list[Candidate]:
    return [Candidate(fields) for fields in _lines(folder / USED)]


def arrays_path(folder: Path, job: Job) -> Path:
    name = job.name.replace(":", "x").replace(" ", "_")
    return folder / "trials" / (f"{name}_refit.npz" if job.refit else f"{name}.npz")


def _append(path: Path, fields: dict) -> None:
    with path.open("a", encoding="utf-8") as lines:
        lines.write(json.dumps(fields) + "\n")


def _lines(path: Path) -> Iterator[dict]:
    """The lines that are whole."""
    for line in path.read_bytes().splitlines() if path.exists() else ():
        with suppress(ValueError):
            yield json.loads(line)
