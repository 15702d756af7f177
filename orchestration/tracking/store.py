"""Where MLflow keeps its runs, and the UI on them."""

import os
import sys
from pathlib import Path
from typing import TYPE_CHECKING, NoReturn

from filelock import FileLock

if TYPE_CHECKING:
    from mlflow import MlflowClient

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
SERVER_SETTINGS = {
    "MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false",  # it would take gigabytes
    "PYTHONSAFEPATH": "1",
    "PYTHONWARNINGS": "ignore",
}


class Store:
    """The one that MLFLOW_TRACKING_URI names, or else SQLite in mlruns/."""

    def __init__(self) -> None:
        for name, value in SETTINGS.items():
            os.environ.setdefault(name, value)
        self._given = os.environ.get("MLFLOW_TRACKING_URI")
        self._database = Path("mlruns", "mlflow.db").resolve()
        self.uri = self._given or _uri_of(self._database)
        self.artifacts = None if self._given else self._database.with_name("artifacts").as_uri()

    @property
    def exists(self) -> bool:
        return bool(self._given) or self._database.exists()

    def connect(self) -> "MlflowClient":
        from mlflow import MlflowClient

        if not self._given:
            self._database.parent.mkdir(exist_ok=True)
            # Built aside, so that neither a second study nor a crash can meet it half made.
            with FileLock(self._database.with_suffix(".lock")):
                if not self._database.exists():
                    draft = self._database.with_suffix(".part")
                    for leftover in draft.parent.glob(f"{draft.name}*"):
                        leftover.unlink()
                    MlflowClient(_uri_of(draft))
                    draft.replace(self._database)
        return MlflowClient(self.uri)

    def serve(self, port: int) -> NoReturn:
        """Become MLflow's UI server, on loopback."""
        command = [sys.executable, "-P", "-m", "mlflow", "server"]
        stores = ["--backend-store-uri", self.uri, "--registry-store-uri", self.uri]
        server = ["--host=127.0.0.1", f"--port={port}", "--workers=1"]
        quiet = "--uvicorn-opts=--log-level critical"
        os.execve(sys.executable, [*command, *stores, *server, quiet], os.environ | SERVER_SETTINGS)


def _uri_of(database: Path) -> str:
    return f"sqlite:///{database.as_posix().replace('%', '%25').replace('?', '%3F')}"
