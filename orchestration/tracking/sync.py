"""Bringing MLflow's store up to date with a run folder. Doing it again changes nothing."""

from collections.abc import Callable
from dataclasses import replace
from itertools import count
from pathlib import Path

from mlpfit.orchestration.records.folder import RunFolder
from mlpfit.orchestration.tracking.database import DatabaseRuns
from mlpfit.orchestration.tracking.entries import Entry, entries_of
from mlpfit.orchestration.tracking.runs import KIND, NAME, REVISION, STUDY, Run, Runs
from mlpfit.orchestration.tracking.store import Store
from mlpfit.orchestration.tracking.tracker import Progress

EXPERIMENT = "mlpfit"


class Sync:
    """Writes what the store lacks of a folder. After any fault it looks at the store afresh."""

    def __init__(self, folder: Path) -> None:
        self._folder = RunFolder(folder)
        self._writer: Writer | None = None

    def __call__(
        self, status: str, until: Callable[[], bool] = bool, watch: Progress | None = None
    ) -> list[Exception]:
        """Sync a study that has this status, and return what went wrong.

        An entry that fails does not hold up the others, unless the store itself is gone.
        """
        faults = []
        try:
            writer = self._writer = self._writer or Writer(Store(), self._folder.manifest().id)
            entries = list(entries_of(self._folder, status, writer.has_topology))
            for done, entry in enumerate(entries, 1):
                try:
                    writer.write(entry)
                except Exception as fault:
                    faults.append(fault)
                    if not writer.has_study:
                        break
                    writer.runs.commit()
                if watch:
                    watch(done, len(entries))
                if until():
                    break
            writer.runs.commit()
        except Exception as fault:
            faults.append(fault)
        if faults:
            self._writer = None
        return faults


class Writer:
    """One connection, which knows the runs that the store already has for a study."""

    def __init__(self, store: Store, study: str) -> None:
        self.runs, self._study = _connect(store), study
        self._experiment = _open_experiment(self.runs, store)
        self._written = {
            (run.tags[KIND], run.tags[NAME]): run
            for run in self.runs.search(self._experiment, STUDY, study)
        }
        self._parent = ""  # the study's run

    @property
    def has_study(self) -> bool:
        """Whether the study has its run, of which the others are children."""
        return bool(self._parent)

    def has_topology(self, name: str) -> bool:
        run = self._written.get(("topology", name))
        return run is not None and run.status != "RUNNING"

    def write(self, entry: Entry) -> None:
        """Create or update the entry's run."""
        run = self._written.get((entry.kind, entry.name))
        if entry.kind == "study":  # its children need its run, even if its files are refused
            bare = replace(entry, files=(), model=None, status="RUNNING", revision="")
            run = run or self._put(bare, None)
            self._parent = run.id
        is_stale = run and run.tags.get(REVISION, "") != entry.revision
        if run and is_stale and entry.kind == "searcher":
            self.runs.delete(run)  # its curve cannot be shortened
            run = None
        if not run or is_stale or run.status != entry.status:
            self._put(entry, run)

    def _put(self, entry: Entry, run: Run | None) -> Run:
        tags = {STUDY: self._study, KIND: entry.kind, NAME: entry.name, **entry.tags}
        if entry.kind != "study":
            tags["mlflow.parentRunId"] = self._parent
        run = self.runs.write(self._experiment, replace(entry, tags=tags), run)
        self._written[entry.kind, entry.name] = run
        return run


def _connect(store: Store) -> Runs:
    if store.database:
        return DatabaseRuns(store)
    from mlpfit.orchestration.tracking.client import ClientRuns  # it loads MLflow

    return ClientRuns(store.uri)


def _open_experiment(runs: Runs, store: Store) -> str:
    """A deleted experiment blocks its name, so the next free one takes over."""
    if store.experiment_id and not store.experiment_name:
        return store.experiment_id
    wanted = store.experiment_name or EXPERIMENT
    name, numbers = wanted, count(2)
    while found := runs.experiment(name):
        if found.is_active:
            return found.id
        name = f"{wanted}-{next(numbers)}"
    return runs.create_experiment(name)
