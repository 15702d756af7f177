"""What mlpfit does to its own SQLite store directly, as MLflow's client cannot or is too slow."""

import sqlite3
import time
import uuid
from collections import defaultdict
from collections.abc import Sequence
from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory

from filelock import FileLock
from mlflow import MlflowClient
from mlflow.entities import Experiment, Metric, RunInfo
from sqlalchemy import Engine, event

from mlpfit.orchestration.tracking.entries import Entry
from mlpfit.orchestration.tracking.store import Store, uri_of
from mlpfit.storage import write

BUSY_SECONDS = 20  # another study may be writing
BATCH = 200  # runs in one transaction


def connect(store: Store) -> MlflowClient:
    """Open a store. mlpfit's own is first made, or mended if its folder has moved."""
    if store.database:
        store.database.parent.mkdir(exist_ok=True)
        with FileLock(store.database.with_suffix(".lock")):
            if not store.database.exists():
                _create(store.database)
            _move_artifacts(store.database, str(store.artifacts))
    return MlflowClient(store.uri)


class BulkWriter:
    """Adds finished runs many at a time, which is twenty times faster than through the client."""

    def __init__(self, database: Path, experiment: Experiment) -> None:
        self._database, self._experiment = database, experiment
        self._rows: dict[str, list[dict]] = defaultdict(list)  # by table

    def new_run(self, entry: Entry) -> RunInfo:
        """A run for this entry, which is not in the store until it is added."""
        run_id, now = uuid.uuid4().hex, round(1000 * time.time())
        files = f"{self._experiment.artifact_location}/{run_id}/artifacts"
        experiment, began = self._experiment.experiment_id, now - round(1000 * entry.seconds)
        return RunInfo(run_id, experiment, "unknown", entry.status, began, now, "active", files)

    def add(self, run: RunInfo, entry: Entry, points: Sequence[Metric]) -> None:
        columns = "experiment_id user_id status start_time end_time lifecycle_stage artifact_uri"
        described = {column: getattr(run, column) for column in columns.split()}
        tags = {**entry.tags, "mlflow.runName": entry.name}
        metrics = [
            {"key": p.key, "value": p.value, "timestamp": p.timestamp, "step": p.step, "is_nan": 0}
            for p in points
        ]
        tables = {
            "runs": [described | {"name": entry.name, "source_type": "UNKNOWN"}],
            "params": [{"key": key, "value": str(value)} for key, value in entry.params.items()],
            "tags": [{"key": key, "value": str(value)} for key, value in tags.items()],
            "metrics": metrics,
            "latest_metrics": list({metric["key"]: metric for metric in metrics}.values()),
        }
        for table, rows in tables.items():
            self._rows[table] += [row | {"run_uuid": run.run_id} for row in rows]
        if len(self._rows["runs"]) >= BATCH:
            self.commit()

    def commit(self) -> None:
        tables, self._rows = self._rows, defaultdict(list)
        with closing(sqlite3.connect(self._database, BUSY_SECONDS)) as database, database:
            for table, rows in tables.items():
                if rows:
                    columns, values = ", ".join(rows[0]), ", :".join(rows[0])
                    database.executemany(
                        f"INSERT INTO {table} ({columns}) VALUES (:{values})", rows
                    )


def _create(database: Path) -> None:
    """Build the store aside, so that a crash cannot leave it half made."""

    def skip_disk_waits(connection: sqlite3.Connection, _: object) -> None:
        connection.executescript("PRAGMA synchronous = OFF; PRAGMA journal_mode = MEMORY")

    with TemporaryDirectory(prefix="mlpfit-", ignore_cleanup_errors=True) as scratch:
        draft = Path(scratch, database.name)
        event.listen(Engine, "connect", skip_disk_waits)  # the migrations commit hundreds of times
        try:
            MlflowClient(uri_of(draft))
        finally:
            event.remove(Engine, "connect", skip_disk_waits)
        write(database, draft.read_bytes())


def _move_artifacts(path: Path, here: str) -> None:
    """MLflow stores where files are as absolute paths. Point them at the folder's present place."""
    with closing(sqlite3.connect(path, BUSY_SECONDS)) as database, database:
        for moved in database.execute(
            "SELECT artifact_location, ?1 FROM experiments"
            " WHERE artifact_location LIKE 'file:%/mlruns/artifacts' AND artifact_location != ?1",
            [here],
        ).fetchall():
            for table, column in ("experiments", "artifact_location"), ("runs", "artifact_uri"):
                database.execute(
                    f"UPDATE {table} SET {column} = ?2 || substr({column}, length(?1) + 1)"
                    f" WHERE instr({column}, ?1) = 1",
                    moved,
                )
