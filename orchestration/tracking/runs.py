"""What a sync asks of a store, however that is reached."""

from collections.abc import Iterator
from typing import NamedTuple, Protocol

from mlpfit.orchestration.tracking.entries import Entry

STUDY, KIND, NAME, REVISION = (f"mlpfit.{tag}" for tag in ("study", "kind", "name", "revision"))
EXPERIMENT_TAGS = {"mlflow.experimentKind": "custom_model_development"}  # opens on the runs table


class Experiment(NamedTuple):
    id: str
    is_active: bool  # or else deleted


class Run(NamedTuple):
    id: str
    status: str
    artifacts: str  # a URI
    tags: dict[str, str]


class Runs(Protocol):
    def experiment(self, name: str) -> Experiment | None: ...

    def create_experiment(self, name: str) -> str:
        """Return its id."""

    def search(self, experiment: str, tag: str, value: str) -> Iterator[Run]:
        """The experiment's runs that have this tag and are not deleted."""

    def write(self, experiment: str, entry: Entry, run: Run | None) -> Run:
        """Update the run to this entry, or make a new one. It may be held back until `commit`."""

    def delete(self, run: Run) -> None: ...

    def commit(self) -> None:
        """Raise if the store is gone."""
