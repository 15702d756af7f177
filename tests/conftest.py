from pathlib import Path

import pytest
from hypothesis import settings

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
    from mlpfit.orchestration.ray_session import ray_session

    with ray_session(cpus=2):
        yield
