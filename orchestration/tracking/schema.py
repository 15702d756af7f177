"""Making mlpfit's own SQLite store. Run as a program, this keeps the installed MLflow's schema."""

import gzip
import sqlite3
import time
from contextlib import closing
from importlib.metadata import version
from pathlib import Path
from tempfile import TemporaryDirectory

from filelock import FileLock

from mlpfit.orchestration.tracking.store import Store, uri_of
from mlpfit.storage import write

BUSY_SECONDS = 20  # another study may be writing
PLACE_EXPERIMENTS = (
    "UPDATE experiments SET artifact_location = ?1, creation_time = ?2, last_update_time = ?2"
)


def prepare(store: Store) -> None:
    """Make mlpfit's own store, or mend it if its folder has moved."""
    if store.database:
        store.database.parent.mkdir(exist_ok=True)
        with FileLock(store.database.with_suffix(".lock")):
            if not (store.database.exists() and store.database.stat().st_size):
                write(store.database, _empty(str(store.artifacts)))
            _move_artifacts(store.database, str(store.artifacts))


def kept_schema() -> Path:
    """Where `schema_of_mlflow` is kept, if the installed version is one that was tested."""
    return Path(__file__).with_name(f"mlflow-{version('mlflow')}.sql.gz")


def schema_of_mlflow() -> str:
    """The SQL for an empty store, as the installed MLflow makes it."""
    from mlflow import MlflowClient

    with TemporaryDirectory(prefix="mlpfit-", ignore_cleanup_errors=True) as scratch:
        MlflowClient(uri_of(draft := Path(scratch, "mlflow.db")))
        with closing(sqlite3.connect(draft)) as database:
            database.execute(PLACE_EXPERIMENTS, ["", 0])
            return "\n".join(database.iterdump())


def _empty(artifacts: str) -> bytes:
    kept = kept_schema()
    schema = gzip.decompress(kept.read_bytes()).decode() if kept.exists() else schema_of_mlflow()
    with closing(sqlite3.connect(":memory:", isolation_level=None)) as database:
        database.executescript(schema)
        database.execute(PLACE_EXPERIMENTS, [artifacts, round(1000 * time.time())])
        return database.serialize()


def _move_artifacts(path: Path, here: str) -> None:
    """MLflow stores where files are as absolute paths. Point them at the folder's present place."""
    with closing(sqlite3.connect(path, BUSY_SECONDS)) as database, database:
        for moved in database.execute(
            "SELECT DISTINCT artifact_location, ?1 FROM experiments"
            " WHERE artifact_location LIKE 'file:%/mlruns/artifacts' AND artifact_location != ?1",
            [here],
        ).fetchall():
            for table, column in ("experiments", "artifact_location"), ("runs", "artifact_uri"):
                database.execute(
                    f"UPDATE {table} SET {column} = ?2 || substr({column}, length(?1) + 1)"
                    f" WHERE instr({column}, ?1) = 1",
                    moved,
                )


if __name__ == "__main__":
    write(kept_schema(), gzip.compress(schema_of_mlflow().encode(), mtime=0))
