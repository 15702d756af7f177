"""MLflow's UI on a store, and the pages in it that show the latest study."""

import json
import os
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from urllib.parse import quote
from urllib.request import ProxyHandler, build_opener

from mlflow import MlflowClient

from mlpfit.errors import MlpfitError
from mlpfit.orchestration.tracking.entries import CURVE
from mlpfit.orchestration.tracking.runs import KIND, STUDY
from mlpfit.orchestration.tracking.schema import prepare
from mlpfit.orchestration.tracking.store import Store

SETTINGS = {
    "MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false",  # it would take gigabytes
    "PYTHONSAFEPATH": "1",
    "PYTHONWARNINGS": "ignore",
}
WORKFLOW = "workflowType=machine_learning"  # the other kind of page is about language models
BEST_FIRST = {
    "orderByKey": "metrics.`loss`",
    "orderByAsc": True,
    "selectedColumns": ["params.`l1`", "params.`l2`", "params.`weights`", "metrics.`loss`"],
}


def pages_of(store: Store) -> dict[str, str]:
    """Addresses within the UI, by what they show. The first is the one to open."""
    prepare(store)
    client = MlflowClient(store.uri)
    experiments = [experiment.experiment_id for experiment in client.search_experiments()]
    if not (studies := client.search_runs(experiments, f"tags.`{KIND}` = 'study'", max_results=1)):
        return {"The experiments": "/#/experiments"}
    [study] = studies
    experiment, own = study.info.experiment_id, f"tags.`{STUDY}` = '{study.data.tags[STUDY]}'"
    view = json.dumps(BEST_FIRST | {"searchFilter": own})
    client.set_experiment_tag(experiment, "mlflow.sharedViewState.latest", view)
    runs = f"/#/experiments/{experiment}/runs"
    pages = {
        f"The runs of '{study.info.run_name}'": f"{runs}?{WORKFLOW}&viewStateShareKey=latest",
        "Its scores, report and model": f"{runs}/{study.info.run_id}?{WORKFLOW}",
    }
    searchers = client.search_runs([experiment], f"{own} and tags.`{KIND}` = 'searcher'")
    if curves := [run.info.run_id for run in searchers if CURVE in run.data.metrics]:
        chart = {"runs": curves, "experiments": [experiment], "plot_metric_keys": [CURVE]}
        query = "&".join(f"{key}={quote(json.dumps(value))}" for key, value in chart.items())
        pages["Its searchers' curves"] = (
            f"/#/metric?{WORKFLOW}&metric=%22{CURVE}%22&x_axis=step&{query}"
        )
    return pages


@contextmanager
def served(store: Store, port: int) -> Iterator[subprocess.Popen]:
    """MLflow's server on loopback, from when it answers until the block ends."""
    command = [sys.executable, "-P", "-m", "mlflow", "server", "--host=127.0.0.1", f"--port={port}"]
    command += ["--backend-store-uri", store.uri, "--registry-store-uri", store.uri]
    command += ["--workers=1", "--uvicorn-opts=--log-level critical"]
    with subprocess.Popen(command, env=os.environ | SETTINGS) as server:
        try:
            while not _answers(port):
                if server.poll() is not None:
                    raise MlpfitError("MLflow's server did not start.")
                time.sleep(0.2)
            yield server
        finally:
            server.terminate()


def _answers(port: int) -> bool:
    with suppress(OSError), build_opener(ProxyHandler({})).open(f"http://127.0.0.1:{port}/health"):
        return True
    return False
