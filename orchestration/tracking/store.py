"""Where MLflow keeps its runs."""

import os
from contextlib import suppress
from pathlib import Path

SETTINGS = {
    "MLFLOW_DISABLE_TELEMETRY": "true",
    "MLFLOW_MODEL_CATALOG_URI": "",
    "MLFLOW_LOGGING_LEVEL": "CRITICAL",
    "MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT": "true",
    "MLFLOW_ENABLE_ARTIFACTS_PROGRESS_BAR": "false",
    # The tracker retries by itself, and must not hold up the end of a study.
    "MLFLOW_HTTP_REQUEST_MAX_RETRIES": "0",
    "MLFLOW_HTTP_REQUEST_TIMEOUT": "10",
}
DATABASE = Path("mlruns", "mlflow.db")
CAUGHT_UP = ".tracked"


class Store:
    """The one that MLFLOW_TRACKING_URI names, or else mlpfit's own: SQLite in mlruns/."""

    def __init__(self) -> None:
        given, own = os.environ.get("MLFLOW_TRACKING_URI"), DATABASE.absolute()
        is_own = not given or given in (uri_of(DATABASE), uri_of(own))
        self.uri = uri_of(own) if is_own else str(given)
        self.database = own if is_own else None
        self.artifacts = own.with_name("artifacts").as_uri() if is_own else None
        self.experiment_name = os.environ.get("MLFLOW_EXPERIMENT_NAME")
        self.experiment_id = os.environ.get("MLFLOW_EXPERIMENT_ID")

    def has_caught_up(self, folder: Path) -> bool:
        """Whether neither the store nor the run folder has changed since their last sync."""
        with suppress(OSError):
            return bool(self.database) and (folder / CAUGHT_UP).read_text() == self._state(folder)
        return False

    def note_caught_up(self, folder: Path) -> None:
        with suppress(OSError):
            (folder / CAUGHT_UP).write_text(self._state(folder))

    def _state(self, folder: Path) -> str:
        files = filter(None, [self.database, folder / "record.json"])
        times = [file.stat().st_mtime_ns for file in files]
        manifest = (folder / "study.json").read_bytes()
        return ascii([self.artifacts, self.experiment_name, self.experiment_id, times, manifest])


def uri_of(database: Path) -> str:
    return f"sqlite:///{database.as_posix().replace('%', '%25').replace('?', '%3F')}"
