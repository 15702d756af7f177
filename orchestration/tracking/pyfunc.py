"""The saved model as an MLflow pyfunc."""

import json
import platform
import shutil
import uuid
from datetime import UTC, datetime
from importlib.metadata import version
from pathlib import Path
from typing import Any

import pandas as pd

import mlpfit
from mlpfit.models.fitted.model import Model, load_model

# What predicting imports. The model carries mlpfit's own code with it.
REQUIREMENTS = ("mlflow", "numpy", "pandas", "pyarrow", "pydantic", "threadpoolctl")


def save_pyfunc(model: Path, folder: Path) -> None:
    """Write MLflow's model format. It has no signature, as doubles would refuse whole numbers."""
    python, pinned = platform.python_version(), [f"{n}=={version(n)}" for n in REQUIREMENTS]
    flavour = {
        "loader_module": __name__,
        "code": "code",
        "data": "data/model.json",
        "env": {"conda": "conda.yaml", "virtualenv": "python_env.yaml"},
        "python_version": python,
    }
    descriptions = {
        "MLmodel": {
            "flavors": {"python_function": flavour},
            "mlflow_version": version("mlflow"),
            "model_uuid": uuid.uuid4().hex,
            "utc_time_created": f"{datetime.now(UTC):%Y-%m-%d %H:%M:%S.%f}",
        },
        "conda.yaml": {
            "channels": ["conda-forge"],
            "dependencies": [f"python={python}", "pip", {"pip": pinned}],
        },
        "python_env.yaml": {
            "python": python,
            "build_dependencies": ["pip"],
            "dependencies": ["-r requirements.txt"],
        },
    }
    code, compiled = Path(mlpfit.__file__).parent, shutil.ignore_patterns("__pycache__")
    shutil.copytree(
        code, folder / "code/mlpfit", False, compiled, shutil.copyfile, dirs_exist_ok=True
    )
    (folder / "data").mkdir(exist_ok=True)
    shutil.copyfile(model, folder / "data/model.json")
    (folder / "requirements.txt").write_text("\n".join(pinned))
    for name, description in descriptions.items():
        (folder / name).write_text(json.dumps(description, indent=2))  # JSON is YAML too


class _Pyfunc:
    def __init__(self, model: Model) -> None:
        self._model = model

    def predict(self, rows: Any, params: Any = None) -> pd.DataFrame:
        return self._model.predict(pd.DataFrame(rows))


def _load_pyfunc(path: str) -> _Pyfunc:
    """MLflow calls this by name."""
    return _Pyfunc(load_model(path))
