"""Ways to make a study, in this process or as the real command."""

import json
import os
import shutil
import signal
import socket
import subprocess
import sys
import time
from contextlib import contextmanager, suppress
from dataclasses import replace
from urllib.request import urlopen

import pandas as pd
import pytest

from mlpfit.models.data.frames import as_columns
from mlpfit.models.data.table import Table
from mlpfit.models.training.problem import Job
from mlpfit.orchestration.execution.executor import LocalExecutor
from mlpfit.orchestration.options import Settings
from mlpfit.orchestration.records.journal import Journal
from mlpfit.orchestration.session import STUDIES
from mlpfit.orchestration.studies.study import Study
from mlpfit.orchestration.studies.trials import Trials
from mlpfit.space import Candidate

MLPFIT = [sys.executable, "-P", "-m", "mlpfit"]
SMALL = {"l1": "1:4", "l2": "0:2", "budget": 6}


def table_of(frame: pd.DataFrame, targets=1, **roles):
    typed = as_columns(frame)
    return Table("lab", typed.iloc[:, :-targets], typed.iloc[:, -targets:], **roles)


def study_of(data, command="fit", **options):
    table = data if isinstance(data, Table) else table_of(data)
    return Study.of(table, Settings.of(command, options))


class Done:
    """A study that has been carried out, in this process unless an executor is given."""

    def __init__(self, study, executor=None, watch=None):
        self.study, self.journal = study, Journal()
        executor = executor or LocalExecutor(study.problem)
        trials = Trials(executor, self.journal, study.settings.running.time_limit, watch)
        self.answer = STUDIES[study.settings.command](study, trials)
        self.result, self.model = self.answer.result, self.answer.model
        self.single, self.summary = self.answer.single, self.result.summary
        if fit := self.result.fit:
            self.record, self.notes, self.test_scores = fit, fit.notes, fit.test
            self.trials = [trials.used[trial.candidate] for trial in fit.trials]
            self.best = trials.used[fit.best]
            self.test_inputs = study.table.inputs.iloc[study.split.held]


def fit_of(data, all_baselines=False, **options):
    study = study_of(data, **SMALL | options)
    return Done(replace(study, quick_baselines=not all_baselines))


def saved(model, folder):
    path = folder / "saved.json"
    path.write_text(model.model_dump_json())
    return str(path)


def job(l1, l2=0, **settings):
    return Job(Candidate(l1=l1, l2=l2, **settings))


def flags(**options):
    return [word for name, value in options.items() for word in (f"--{name}", str(value))]


def mlpfit(*arguments, cwd, **kwargs):
    command = [*MLPFIT, *map(str, arguments)]
    return subprocess.run(command, cwd=cwd, capture_output=True, text=True, timeout=300, **kwargs)


def result_of(done):
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


def journal_of(folder):
    path = folder / "journal.jsonl"
    lines = path.read_text().splitlines(keepends=True) if path.exists() else []
    return [json.loads(line) for line in lines if line.endswith("\n")]


def tracked_runs(uri):
    """Every run of the store's active experiments, by kind."""
    from mlflow import MlflowClient

    client, runs = MlflowClient(uri), {"study": [], "topology": [], "searcher": []}
    for run in client.search_runs([e.experiment_id for e in client.search_experiments()]):
        runs[run.data.tags["mlpfit.kind"]].append(run)
    return runs


def store_in(folder):
    return f"sqlite:///{folder}/mlruns/mlflow.db"


def wait_until(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.02)
    return found


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


@contextmanager
def background(command, **kwargs):
    """A process in a group of its own, all of which ends with the block."""
    command = list(map(str, command))
    with subprocess.Popen(command, text=True, start_new_session=True, **kwargs) as process:
        try:
            yield process
        finally:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)


@contextmanager
def server(command, port, **kwargs):
    def answers():
        with suppress(OSError):
            return urlopen(f"http://127.0.0.1:{port}/health", timeout=5).status == 200

    with background(command, **kwargs) as process:
        wait_until(answers)
        yield process


def skip_without_namespaces(*programs):
    for program in ("unshare", *programs):
        if not shutil.which(program):
            pytest.skip(f"{program} is not installed")
    if subprocess.run(["unshare", "--net", "--mount", "true"], capture_output=True).returncode:
        pytest.skip("making namespaces needs root")
