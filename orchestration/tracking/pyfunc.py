"""The saved model as an MLflow pyfunc."""

from importlib.metadata import version
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Any

import pandas as pd

import mlpfit
from mlpfit.models.fitted.model import Model, load_model

if TYPE_CHECKING:
    from mlflow import MlflowClient

# What predicting imports. The model carries mlpfit's own code with it.
REQUIREMENTS = ("numpy", "pandas", "pyarrow", "pydantic", "threadpoolctl")


def log_model(model: Path, client: "MlflowClient", run_id: str) -> None:
    """Without a signature, since one of doubles would refuse whole numbers."""
    import mlflow.pyfunc

    with TemporaryDirectory() as scratch:
        saved = Path(scratch, "model")
        mlflow.pyfunc.save_model(
            saved,
            loader_module=__name__,
            data_path=str(model),
            code_paths=[str(Path(mlpfit.__file__).parent)],
            pip_requirements=[f"{name}=={version(name)}" for name in REQUIREMENTS],
        )
        client.log_artifacts(run_id, str(saved), "model")


class _Pyfunc:
    def __init__(self, model: Model) -> None:
        self._model = model

    def predict(self, rows: Any, params: Any = None) -> pd.DataFrame:
        return self._model.predict(pd.DataFrame(rows))


def _load_pyfunc(path: str) -> _Pyfunc:
    """MLflow calls this by name."""
    return _Pyfunc(load_model(path))
