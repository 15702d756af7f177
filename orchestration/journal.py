"""Every finished trial: the cache, the resume file, and the source of what MLflow shows."""

import json
from contextlib import suppress
from pathlib import Path
from zipfile import BadZipFile

import numpy as np

from mlpfit.models.training.problem import Job, Trial
from mlpfit.space import Candidate, Outcome


class Journal:
    """With a folder, each trial is a line of journal.jsonl and a file of arrays in trials/."""

    def __init__(self, folder: Path | None = None) -> None:
        self.trials: dict[Job, Trial] = {}
        self.outcomes: dict[Candidate, Outcome] = {}  # of cross-validation alone
        self._folder = folder
        if folder:
            self._load(folder)

    def __getitem__(self, candidate: Candidate) -> Trial:
        return self.trials[Job(candidate)]

    def add(self, trial: Trial) -> None:
        if self._folder:
            # The line comes last, so whatever it promises is there.
            np.savez(arrays_path(self._folder, trial.job), allow_pickle=False, **trial.arrays)
            fields = vars(trial) | {"outcome": vars(trial.outcome), "arrays": {}}
            with (self._folder / "journal.jsonl").open("a", encoding="utf-8") as lines:
                lines.write(json.dumps(fields) + "\n")
        self._keep(trial)

    def _keep(self, trial: Trial) -> None:
        self.trials[trial.job] = trial
        if not trial.refit:
            self.outcomes[trial.candidate] = trial.outcome

    def _load(self, folder: Path) -> None:
        (folder / "trials").mkdir(exist_ok=True)
        with (folder / "journal.jsonl").open("a+b") as file:
            file.seek(0)
            whole_lines = [line for line in file if line.endswith(b"\n")]
            file.truncate(sum(map(len, whole_lines)))
        for line in whole_lines:
            # What a power cut or a full disk has damaged is simply trained again.
            with suppress(ValueError, EOFError, BadZipFile, FileNotFoundError):
                fields = json.loads(line)
                if not fields["node"]:  # no machine got through it, but another one may
                    continue
                job = Job(Candidate(fields["candidate"]), fields["refit"])
                with np.load(arrays_path(folder, job)) as arrays:
                    fields |= {"arrays": dict(arrays), "outcome": Outcome(**fields["outcome"])}
                self._keep(Trial(**fields | {"candidate": job.candidate}))


def arrays_path(folder: Path, job: Job) -> Path:
    name = str(job.candidate).replace(":", "x").replace(" ", "_")
    return folder / "trials" / f"{name}{'_refit' * job.refit}.npz"
