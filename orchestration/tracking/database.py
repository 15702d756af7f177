"""The runs of mlpfit's own SQLite store, written with SQL.

MLflow's client would take two seconds to load and to make the store, and 20 ms for each run.
"""

import sqlite3
import time
import uuid
from collections.abc import Iterator
from typing import Any

from mlpfit.errors import MlpfitError
from mlpfit.orchestration.tracking.artifacts import upload
from mlpfit.orchestration.tracking.entries import Entry
from mlpfit.orchestration.tracking.runs import EXPERIMENT_TAGS, REVISION, Experiment, Run
from mlpfit.orchestration.tracking.schema import BUSY_SECONDS, prepare
from mlpfit.orchestration.tracking.store import Store

BATCH = 200  # runs in one transaction

PUT_RUN = """
INSERT INTO runs (run_uuid, experiment_id, name, artifact_uri, status, start_time, end_time,
    user_id, source_type, lifecycle_stage)
VALUES (?, ?, ?, ?, ?, ?, ?, 'unknown', 'UNKNOWN', 'active')
ON CONFLICT (run_uuid) DO UPDATE SET status = excluded.status, end_time = excluded.end_time
"""
PUT_PARAM = "INSERT OR IGNORE INTO params (run_uuid, key, value) VALUES (?, ?, ?)"
PUT_TAG = "INSERT OR REPLACE INTO tags (run_uuid, key, value) VALUES (?, ?, ?)"
POINT = "(run_uuid, key, value, timestamp, step, is_nan) VALUES (?, ?, ?, ?, ?, 0)"
PUT_POINT = f"INSERT OR IGNORE INTO metrics {POINT}"
PUT_LATEST_POINT = f"""
INSERT INTO latest_metrics {POINT} ON CONFLICT (key, run_uuid) DO UPDATE
SET (step, timestamp, value) = (excluded.step, excluded.timestamp, excluded.value)
WHERE (step, timestamp, value) < (excluded.step, excluded.timestamp, excluded.value)
"""


class DatabaseRuns:
    def __init__(self, store: Store) -> None:
        prepare(store)
        self._store = store
        self._database = sqlite3.connect(str(store.database), BUSY_SECONDS)
        self._held: dict[str, list[tuple]] = {}  # each statement's rows for the next transaction
        self._locations: dict[str, str] = {}  # of each experiment's artifacts

    def experiment(self, name: str) -> Experiment | None:
        query = "SELECT experiment_id, lifecycle_stage FROM experiments WHERE name = ?"
        found = self._database.execute(query, [name]).fetchall()
        return Experiment(str(found[0][0]), found[0][1] == "active") if found else None

    def create_experiment(self, name: str) -> str:
        with self._database:
            number = self._database.execute(
                "INSERT INTO experiments"
                " (name, artifact_location, lifecycle_stage, creation_time, last_update_time)"
                " VALUES (?1, ?2, 'active', ?3, ?3)",
                [name, self._store.artifacts, _now()],
            ).lastrowid
            self._database.executemany(
                "INSERT INTO experiment_tags (experiment_id, key, value) VALUES (?, ?, ?)",
                [(number, *tag) for tag in EXPERIMENT_TAGS.items()],
            )
        return str(number)

    def search(self, experiment: str, tag: str, value: str) -> Iterator[Run]:
        runs: dict[str, Run] = {}
        for run, status, artifacts, name, text in self._database.execute(
            "SELECT run_uuid, status, artifact_uri, key, value FROM runs JOIN tags USING (run_uuid)"
            " WHERE experiment_id = ? AND lifecycle_stage = 'active'"
            " AND run_uuid IN (SELECT run_uuid FROM tags WHERE key = ? AND value = ?)",
            [experiment, tag, value],
        ):
            runs.setdefault(run, Run(run, status, artifacts, {})).tags[name] = text
        return iter(runs.values())

    def write(self, experiment: str, entry: Entry, run: Run | None) -> Run:
        key, location = run.id if run else uuid.uuid4().hex, self._location(experiment)
        artifacts = run.artifacts if run else f"{location}/{key}/artifacts"
        upload(entry, artifacts, self._store.uri)

        tags = {name: str(value) for name, value in entry.tags.items()}
        tags["mlflow.runName"] = entry.name
        if entry.revision:
            tags[REVISION] = entry.revision
        times = _now() - round(1000 * entry.seconds), None if entry.status == "RUNNING" else _now()
        points = entry.points()
        rows: dict[str, Any] = {
            PUT_RUN: [(experiment, entry.name, artifacts, entry.status, *times)],
            PUT_PARAM: [(name, str(value)) for name, value in entry.params.items()],
            PUT_TAG: tags.items(),
            PUT_POINT: points,
            PUT_LATEST_POINT: {point[0]: point for point in points}.values(),
        }
        for statement, own in rows.items():
            self._held.setdefault(statement, []).extend((key, *row) for row in own)
        if len(self._held[PUT_RUN]) >= BATCH:
            self.commit()
        return Run(key, entry.status, artifacts, tags)

    def delete(self, run: Run) -> None:
        update = "UPDATE runs SET lifecycle_stage = 'deleted', deleted_time = ? WHERE run_uuid = ?"
        self._held.setdefault(update, []).append((_now(), run.id))

    def commit(self) -> None:
        held, self._held, self._locations = self._held, {}, {}
        with self._database:
            for statement, rows in held.items():
                self._database.executemany(statement, rows)

    def _location(self, experiment: str) -> str:
        if experiment not in self._locations:
            self._locations = dict(
                self._database.execute(
                    "SELECT CAST(experiment_id AS TEXT), artifact_location FROM experiments"
                    " WHERE lifecycle_stage = 'active'"
                )
            )
        if experiment not in self._locations:
            raise MlpfitError(f"it has no experiment with the id {experiment}")
        return self._locations[experiment]


def _now() -> int:
    return round(1000 * time.time())
