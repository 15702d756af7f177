"""Bringing MLflow's store up to date with a run folder. Doing it again changes nothing."""

import math
from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import count
from pathlib import Path
from typing import NamedTuple

from mlflow import MlflowClient
from mlflow.entities import Experiment, Metric, Param, Run, RunInfo, RunTag
from mlflow.store.artifact.artifact_repository_registry import get_artifact_repository

from mlpfit.orchestration.records.folder import RunFolder
from mlpfit.orchestration.tracking.database import BulkWriter, connect
from mlpfit.orchestration.tracking.entries import Entry, entries_of
from mlpfit.orchestration.tracking.pyfunc import log_model
from mlpfit.orchestration.tracking.store import Store
from mlpfit.orchestration.tracking.tracker import Progress

EXPERIMENT = "mlpfit"
EXPERIMENT_TAGS = {"mlflow.experimentKind": "custom_model_development"}  # opens on the runs table
STUDY, KIND, NAME, REVISION = (f"mlpfit.{tag}" for tag in ("study", "kind", "name", "revision"))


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
                    writer.check()
                if watch:
                    watch(done, len(entries))
                if until():
                    break
            writer.commit()
        except Exception as fault:
            faults.append(fault)
        if faults:
            self._writer = None
        return faults


class Written(NamedTuple):
    run: RunInfo
    status: str
    revision: str


class Writer:
    """One connection, which knows the runs that the store already has for a study."""

    def __init__(self, store: Store, study: str) -> None:
        self._client, self._study = connect(store), study
        experiment = _open_experiment(self._client, store)
        self._experiment = experiment.experiment_id
        self._bulk = BulkWriter(store.database, experiment) if store.database else None
        self._runs: dict[tuple[str, str], Written] = {}
        self._parent = ""  # the study's run
        for run in _search(self._client, self._experiment, f"tags.`{STUDY}` = '{study}'"):
            tags = run.data.tags
            found = Written(run.info, run.info.status, tags.get(REVISION, ""))
            self._runs[tags[KIND], tags[NAME]] = found

    def has_topology(self, name: str) -> bool:
        found = self._runs.get(("topology", name))
        return found is not None and found.status != "RUNNING"

    def check(self) -> None:
        """Raise if no further entry can be written either."""
        self._client.get_run(self._parent)

    def write(self, entry: Entry) -> None:
        """Create or update the entry's run. It may be held back until `commit`."""
        key = entry.kind, entry.name
        found = self._runs.get(key)
        if found and entry.kind == "searcher" and found.revision != entry.revision:
            self._client.delete_run(found.run.run_id)  # its curve cannot be shortened
            found = None
        tags = {STUDY: self._study, KIND: entry.kind, NAME: entry.name}
        if entry.kind != "study":
            tags["mlflow.parentRunId"] = self._parent
        if self._bulk and entry.kind == "topology" and not found:
            run = self._bulk.new_run(entry)
            self._log_files(run, entry)
            self._bulk.add(run, replace(entry, tags={**tags, **entry.tags}), _points(entry))
        else:
            create = self._client.create_run
            run = found.run if found else create(self._experiment, None, tags, entry.name).info
            if entry.kind == "study":
                self._parent = run.run_id
            if not found or (found.status, found.revision) != (entry.status, entry.revision):
                self._fill(run, entry)
        self._runs[key] = Written(run, entry.status, entry.revision)

    def commit(self) -> None:
        if self._bulk:
            self._bulk.commit()

    def _fill(self, run: RunInfo, entry: Entry) -> None:
        self._client.log_batch(
            run.run_id,
            _points(entry),
            [Param(name, str(value)) for name, value in entry.params.items()],
            [RunTag(name, str(value)) for name, value in entry.tags.items()],
        )
        self._log_files(run, entry)
        if entry.model:
            log_model(entry.model, self._client, run.run_id)
        if entry.revision:
            self._client.set_tag(run.run_id, REVISION, entry.revision)
        if entry.status == "RUNNING":
            self._client.update_run(run.run_id, entry.status)
        else:
            self._client.set_terminated(run.run_id, entry.status)

    def _log_files(self, run: RunInfo, entry: Entry) -> None:
        # The client's own log_artifact would first read the whole run back.
        artifacts = get_artifact_repository(run.artifact_uri, self._client.tracking_uri)
        for path in entry.files:
            artifacts.log_artifact(str(path))


def _search(client: MlflowClient, experiment: str, query: str) -> Iterator[Run]:
    page = None
    while page is None or page.token:
        page = client.search_runs([experiment], query, page_token=page.token if page else None)
        yield from page


def _open_experiment(client: MlflowClient, store: Store) -> Experiment:
    """A deleted experiment blocks its name, so the next free one takes over."""
    if store.experiment_id and not store.experiment_name:
        return client.get_experiment(store.experiment_id)
    wanted = store.experiment_name or EXPERIMENT
    name, numbers = wanted, count(2)
    while found := client.get_experiment_by_name(name):
        if found.lifecycle_stage == "active":
            return found
        name = f"{wanted}-{next(numbers)}"
    return client.get_experiment(client.create_experiment(name, store.artifacts, EXPERIMENT_TAGS))


def _points(entry: Entry) -> list[Metric]:
    # MLflow drops a point that it has already, if its time is the same too. A curve's times
    # are made up from its steps, as some charts plot by time.
    time = round(1000 * entry.time)
    points = [Metric(name, float(y), time, entry.step) for name, y in entry.metrics.items()]
    for name, curve in entry.curves.items():
        points += [Metric(name, y, time + 1000 * at, at) for at, y in curve.items()]
    return [point for point in points if math.isfinite(point.value)]
