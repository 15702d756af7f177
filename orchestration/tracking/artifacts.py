"""Putting an entry's files where its run keeps them."""

import shutil
from pathlib import Path
from tempfile import TemporaryDirectory
from urllib.request import url2pathname

from mlpfit.orchestration.tracking.entries import Entry
from mlpfit.orchestration.tracking.pyfunc import save_pyfunc


def upload(entry: Entry, uri: str, tracking_uri: str) -> None:
    if uri.startswith("file:///"):
        _gather(entry, Path(url2pathname(uri.removeprefix("file://"))))
    elif entry.files or entry.model:
        from mlflow.store.artifact.artifact_repository_registry import get_artifact_repository

        with TemporaryDirectory(prefix="mlpfit-") as scratch:
            _gather(entry, Path(scratch))
            get_artifact_repository(uri, tracking_uri).log_artifacts(scratch)


def _gather(entry: Entry, folder: Path) -> None:
    for path in entry.files:
        folder.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(path, folder / path.name)
    if entry.model:
        save_pyfunc(entry.model, folder / "model")
