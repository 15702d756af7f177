"""Bringing MLflow's store up to date with a run folder. Doing it again changes nothing."""

import math
import os
from collections.abc import Callable
from contextlib import suppress
from itertools import count
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from mlpfit.orchestration.records.folder import RunFolder
from mlpfit.orchestration.tracking.entries import Entry, entries_of
from mlpfit.orchestration.tracking.pyfunc import log_model
from mlpfit.orchestration.tracking.store import Store

if TYPE_CHECKING:
    from mlflow.entities import RunInfo

EXPERIMENT = "mlpfit"
EXPERIMENT_TAGS = {"mlflow.experimentKind": "custom_model_development"}  # opens on the runs table
STUDY, KIND, NAME, REVISION = (f"mlpfit.{tag}" for tag in ("study", "kind", "name", "revision"))


class Sync:
    """Writes what the store lacks of a folder. After any fault it looks at the store afresh."""

    def __init__(self, folder: Path) -> None:
        self._folder = RunFolder(folder)
        self._writer: Writer | None = None

    def connect(self) -> None:
        """Do the slow part of the first sync now. If it fails, that sync will say why."""
        with suppress(Exception):
            self._connected()

    def __call__(self, status: str, until: Callable[[], bool] = bool) -> list[Exception]:
        """Sync a study that has this status, and return what went wrong.

        An entry that fails does not hold up the others, unless the store itself is gone.
        """
        faults = []
        try:
            writer = self._connected()
            for entry in entries_of(self._folder, status, writer.has_topology):
                try:
                    writer.write(entry)
                except Exception as fault:
                    faults.append(fault)
                    writer.check()
                if until():
                    break
        except Exception as fault:
            faults.append(fault)
        if faults:
            self._writer = None
        return faults

    def _connected(self) -> "Writer":
        self._writer = self._writer or Writer(Store(), self._folder.manifest().id)
        return self._writer


class Written(NamedTuple):
    run: "RunInfo"
    status: str
    revision: str


class Writer:
    """One connection, which knows the runs that the store already has for a study."""

    def __init__(self, store: Store, study: str) -> None:
        self._client, self._study = store.connect(), study
        self._experiment = self._open_experiment(store)
        self._runs: dict[tuple[str, str], Written] = {}
        self._parent = ""  # the study's run
        query, page = f"tags.`{STUDY}` = '{study}'", None
        while page is None or page.token:
            token = page.token if page else None
            page = self._client.search_runs([self._experiment], query, page_token=token)
            for run in page:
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
        key = entry.kind, entry.name
        found = self._runs.get(key)
        if found and entry.kind == "searcher" and found.revision != entry.revision:
            self._client.delete_run(found.run.run_id)  # its curve cannot be shortened
            found = None
        run = found.run if found else self._create(entry)
        if entry.kind == "study":
            self._parent = run.run_id
        if not found or (found.status, found.revision) != (entry.status, entry.revision):
            self._fill(run, entry)
            self._runs[key] = Written(run, entry.status, entry.revision)

    def _create(self, entry: Entry) -> "RunInfo":
        tags = {STUDY: self._study, KIND: entry.kind, NAME: entry.name}
        if entry.kind != "study":
            tags["mlflow.parentRunId"] = self._parent
        return self._client.create_run(self._experiment, None, tags, entry.name).info

    def _fill(self, run: "RunInfo", entry: Entry) -> None:
        from mlflow.entities import Metric, Param, RunTag
        from mlflow.store.artifact.artifact_repository_registry import get_artifact_repository

        # MLflow drops a point that it has already, if its time is the same too. A curve's times
        # are made up from its steps, as some charts plot by time.
        time = round(1000 * entry.time)
        points = [Metric(name, y, time, entry.step) for name, y in entry.metrics.items()]
        for name, curve in entry.curves.items():
            points += [Metric(name, y, time + 1000 * at, at) for at, y in curve.items()]
        self._client.log_batch(
            run.run_id,
            [point for point in points if math.isfinite(point.value)],
            [Param(name, str(value)) for name, value in entry.params.items()],
            [RunTag(name, str(value)) for name, value in entry.tags.items()],
        )
        # The client's own log_artifact would first read the whole run back.
        artifacts = get_artifact_repository(run.artifact_uri, self._client.tracking_uri)
        for path in entry.files:
            artifacts.log_artifact(str(path))
        if entry.model:
            log_model(entry.model, self._client, run.run_id)
        if entry.revision:
            self._client.set_tag(run.run_id, REVISION, entry.revision)
        if entry.status == "RUNNING":
            self._client.update_run(run.run_id, entry.status)
        else:
            self._client.set_terminated(run.run_id, entry.status)

    def _open_experiment(self, store: Store) -> str:
        """A deleted experiment blocks its name, so the next free one takes over."""
        wanted = os.environ.get("MLFLOW_EXPERIMENT_NAME", EXPERIMENT)
        name, numbers = wanted, count(2)
        while found := self._client.get_experiment_by_name(name):
            if found.lifecycle_stage == "active":
                return found.experiment_id
            name = f"{wanted}-{next(numbers)}"
        return self._client.create_experiment(name, store.artifacts, EXPERIMENT_TAGS)
