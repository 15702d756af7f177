"""The runs of any store or server, through MLflow's client."""

from collections.abc import Iterator

from mlflow import MlflowClient, entities

from mlpfit.orchestration.tracking.artifacts import upload
from mlpfit.orchestration.tracking.entries import Entry
from mlpfit.orchestration.tracking.runs import EXPERIMENT_TAGS, REVISION, Experiment, Run


class ClientRuns:
    def __init__(self, uri: str) -> None:
        self._client = MlflowClient(uri)

    def experiment(self, name: str) -> Experiment | None:
        found = self._client.get_experiment_by_name(name)
        return Experiment(found.experiment_id, found.lifecycle_stage == "active") if found else None

    def create_experiment(self, name: str) -> str:
        return self._client.create_experiment(name, tags=EXPERIMENT_TAGS)

    def search(self, experiment: str, tag: str, value: str) -> Iterator[Run]:
        query, token = f"tags.`{tag}` = '{value}'", None
        while True:
            page = self._client.search_runs([experiment], query, page_token=token)
            yield from map(_run, page)
            if not (token := page.token):
                return

    def write(self, experiment: str, entry: Entry, run: Run | None) -> Run:
        client, tags = self._client, {name: str(value) for name, value in entry.tags.items()}
        run = run or _run(client.create_run(experiment, None, tags, entry.name))
        client.log_batch(
            run.id,
            [entities.Metric(*point) for point in entry.points()],
            [entities.Param(name, str(value)) for name, value in entry.params.items()],
            [entities.RunTag(*tag) for tag in tags.items()],
        )
        upload(entry, run.artifacts, client.tracking_uri)
        if entry.revision:  # after the files, for which it vouches
            client.set_tag(run.id, REVISION, entry.revision)
        if entry.status == "RUNNING":
            client.update_run(run.id, entry.status)
        else:
            client.set_terminated(run.id, entry.status)
        return run._replace(status=entry.status, tags=tags | {REVISION: entry.revision})

    def delete(self, run: Run) -> None:
        self._client.delete_run(run.id)

    def commit(self) -> None:
        self._client.search_experiments(max_results=1)


def _run(run: entities.Run) -> Run:
    return Run(run.info.run_id, run.info.status, run.info.artifact_uri, run.data.tags)
