"""Keeps MLflow in step with a study, from a thread of its own so that it can never stop one."""

import math
import os
import threading
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import count
from pathlib import Path
from typing import TYPE_CHECKING, Any

from mlpfit.orchestration.folder import Manifest
from mlpfit.orchestration.store import Store

if TYPE_CHECKING:
    from mlflow import MlflowClient
    from mlflow.entities import RunInfo

EXPERIMENT = "mlpfit"
EXPERIMENT_TAGS = {"mlflow.experimentKind": "custom_model_development"}  # opens on the runs table
RETRY_SECONDS = 3
POLL_SECONDS = 0.1


@dataclass(frozen=True)
class Entry:
    """What goes into one MLflow run. Writing it twice does no harm."""

    kind: str  # study, topology or searcher
    name: str
    params: Mapping[str, Any] = field(default_factory=dict)
    tags: Mapping[str, Any] = field(default_factory=dict)
    metrics: Mapping[str, float] = field(default_factory=dict)
    step: int = 0  # of the metrics: those of a longer search supersede a shorter one's
    curves: Mapping[str, Mapping[int, float]] = field(default_factory=dict)  # by step
    files: Sequence[Path] = ()
    attach: Callable[["MlflowClient", str], None] | None = None
    status: str = "FINISHED"


class Tracker:
    """After any fault it reconnects and writes whatever the store lacks."""

    def __init__(self, manifest: Manifest, opening: Entry) -> None:
        self.store = Store()
        self.fault: Exception | None = None
        self._manifest, self._entries = manifest, [opening]
        self._abandoned: Entry | None = None
        self._started, self._closing = threading.Event(), threading.Event()
        self._thread = threading.Thread(target=self._work, daemon=True)
        self._thread.start()

    def start(self) -> None:
        """Connect, and write the entries as they come."""
        self._started.set()

    def add(self, entry: Entry) -> None:
        self._entries.append(entry)

    def close(self, patience: float | None = None) -> None:
        """Wait until all is written, or until one more try has failed."""
        self._closing.set()
        self.start()
        self._thread.join(patience)

    def abandon(self, status: str, patience: float | None) -> None:
        """End the study's run next. Resuming writes whatever this skips."""
        self._abandoned = replace(self._entries[0], status=status)
        self.close(patience)

    def _work(self) -> None:
        self._started.wait()
        last_try = False
        while not last_try:
            last_try = self._closing.is_set()
            try:
                self._follow(_Writer(self.store, self._manifest))
                self.fault, last_try = None, True
            except Exception as fault:
                self.fault = fault
                self._closing.wait(RETRY_SECONDS)

    def _follow(self, writer: "_Writer") -> None:
        written = 0
        while not (self._abandoned and written):
            if written < len(self._entries):
                writer.write(self._entries[written])
                written += 1
            elif self._closing.wait(POLL_SECONDS) and written == len(self._entries):
                break
        if self._abandoned:
            writer.write(self._abandoned)


class _Writer:
    """One connection, which knows the runs that the store already has for this study."""

    def __init__(self, store: Store, manifest: Manifest) -> None:
        self._client, self._manifest = store.connect(), manifest
        self._experiment = self._open_experiment(store)
        self._runs: dict[tuple[str, str], RunInfo] = {}
        self._parent: dict[str, str] = {}
        query, page = f"tags.`mlpfit.study` = '{manifest.id}'", None
        while page is None or page.token:
            token = page.token if page else None
            page = self._client.search_runs([self._experiment], query, page_token=token)
            for run in page:
                self._runs[run.data.tags["mlpfit.kind"], run.data.tags["mlpfit.name"]] = run.info

    def write(self, entry: Entry) -> None:
        from mlflow.entities import Metric, Param, RunTag
        from mlflow.store.artifact.artifact_repository_registry import get_artifact_repository

        key, tags = (entry.kind, entry.name), {name: str(v) for name, v in entry.tags.items()}
        if key not in self._runs:
            tags |= {
                "mlpfit.study": self._manifest.id,
                "mlpfit.kind": key[0],
                "mlpfit.name": key[1],
            }
            new = self._client.create_run(self._experiment, None, tags | self._parent, entry.name)
            self._runs[key], tags = new.info, {}
        elif entry.kind == "topology" and self._runs[key].status == entry.status:
            return
        run = self._runs[key]
        if entry.kind == "study":
            self._parent = {"mlflow.parentRunId": run.run_id}

        points = [(name, value, entry.step) for name, value in entry.metrics.items()]
        for name, curve in entry.curves.items():
            points += [(name, value, step) for step, value in curve.items()]
        # Made-up times: MLflow drops a point that it has already, and some charts plot by time.
        began = int(self._manifest.created) * 1000
        self._client.log_batch(
            run.run_id,
            [Metric(name, y, began + 1000 * at, at) for name, y, at in points if math.isfinite(y)],
            [Param(name, str(value)) for name, value in entry.params.items()],
            [RunTag(*tag) for tag in tags.items()],
        )
        # The client's own log_artifact would first read the whole run back.
        artifacts = get_artifact_repository(run.artifact_uri, self._client.tracking_uri)
        for path in entry.files:
            artifacts.log_artifact(str(path))
        if entry.attach:
            entry.attach(self._client, run.run_id)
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
