import os
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import settings

from mlpfit.orchestration.tracking.store import SETTINGS

# Tests use MLflow themselves too. It must not call home, nor write to the developer's own server.
os.environ.update(SETTINGS)
for name in (
    "MLFLOW_TRACKING_URI",
    "MLFLOW_EXPERIMENT_NAME",
    "MLFLOW_EXPERIMENT_ID",
    "RAY_ADDRESS",
):
    os.environ.pop(name, None)

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=25, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def public_data():
    """The folder of public tables, which is not part of the project."""
    folder = Path(__file__).parents[2] / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("the public data folder is absent")
    return folder


@pytest.fixture(scope="module")
def ray_session():
    """A private local Ray with two slots."""
    from mlpfit.orchestration.execution.ray_session import ray_session

    with ray_session(cpus=2):
        yield


@pytest.fixture(scope="session")
def lab():
    """A small table with a skewed input, a text input, a few empty cells and a known law."""
    rng = np.random.default_rng(0)
    water, age = rng.uniform(0.3, 0.7, 200).round(3), rng.lognormal(3, 1, 200).round(1)
    curing = rng.choice(["air", "steam", "wet"], 200)
    strength = 8 * np.log(age) - 60 * water**2 + 5 * (curing == "steam") + 40
    table = pd.DataFrame({"water": water, "age": age, "curing": curing})
    table.loc[[3, 50], "water"] = np.nan
    return table.assign(strength=(strength + rng.normal(0, 0.5, 200)).round(2))


@pytest.fixture(scope="session")
def lab_csv(lab, tmp_path_factory):
    path = tmp_path_factory.mktemp("data") / "my lab.csv"
    lab.to_csv(path, index=False)
    return path
