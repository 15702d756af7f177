"""Bringing a real MLflow store up to date with a run folder, and what users then do with it."""

import gzip
import json
import os
import re
import shutil
import signal
import sqlite3
import subprocess
import sys
import sysconfig
import venv
from contextlib import chdir, closing, nullcontext
from importlib.metadata import distribution
from pathlib import Path
from urllib.parse import unquote
from urllib.request import Request, urlopen

import pandas as pd
import psutil
import pytest
from helpers import MLPFIT, SMALL, flags, free_port, server, store_in, tracked_runs, wait_until
from mlflow import MlflowClient
from packaging.requirements import Requirement

from mlpfit import load_model
from mlpfit.cli import run
from mlpfit.orchestration.records.journal import arrays_path, read_trials
from mlpfit.orchestration.tracking import schema, sync, tracker
from mlpfit.orchestration.tracking.client import ClientRuns
from mlpfit.orchestration.tracking.store import SETTINGS, Store
from mlpfit.orchestration.tracking.sync import Sync

RESUME = ["fit", "--out", "run", "--resume"]


@pytest.fixture(scope="module")
def original(lab_csv, tmp_path_factory):
    """A project with a finished run, and a store that has it."""
    project = tmp_path_factory.mktemp("original")
    with chdir(project), pytest.MonkeyPatch.context() as patch:
        patch.setattr("mlpfit.orchestration.session.tracked", lambda *_: nullcontext(tuple))
        assert run(["fit", str(lab_csv), *flags(**SMALL, steps=3, jobs=1, out="run")]) == 0
        assert not Sync(Path("run"))("FINISHED")
    return project


@pytest.fixture
def project(original, tmp_path, monkeypatch):
    """A copy of it somewhere else, as the current folder."""
    project = shutil.copytree(original, tmp_path / "moved 100% é")
    monkeypatch.chdir(project)
    return project


def runs_of(experiment, kind="topology"):
    client = MlflowClient(Store().uri)
    found = client.get_experiment_by_name(experiment).experiment_id
    runs = client.search_runs([found], f"tags.`mlpfit.kind` = '{kind}'")
    return {run.info.run_name: run for run in runs}


def test_a_failing_entry_holds_up_no_other_and_a_second_sync_changes_nothing(project, monkeypatch):
    def topologies():
        runs = runs_of("other").values()
        return {run.info.run_id: (run.info.status, run.info.end_time) for run in runs}

    monkeypatch.setenv("MLFLOW_EXPERIMENT_NAME", "other")
    folder, counts = project / "run", []
    arrays = arrays_path(folder, next(read_trials(folder)).job)
    hidden = arrays.rename(folder / "hidden")
    assert len(Sync(folder)("FINISHED", watch=lambda *count: counts.append(count))) == 1
    assert [status for status, _ in topologies().values()] == ["FINISHED"] * 5
    assert counts == [(done, 8) for done in range(1, 9)]

    hidden.rename(arrays)
    assert not Sync(folder)("FINISHED")
    whole = topologies()
    assert [status for status, _ in whole.values()] == ["FINISHED"] * 6
    assert not Sync(folder)("FINISHED")
    assert topologies() == whole


def test_runs_written_with_sql_equal_those_that_mlflow_writes(project, monkeypatch):
    def content(run):
        tags = {name: tag for name, tag in run.data.tags.items() if name != "mlflow.parentRunId"}
        curves = (client.get_metric_history(run.info.run_id, name) for name in run.data.metrics)
        files = client.list_artifacts(run.info.run_id)
        return (
            (run.info.status, run.info.lifecycle_stage, run.data.params, run.data.metrics, tags),
            sorted((p.key, p.step, p.timestamp, p.value) for curve in curves for p in curve),
            [(file.path, file.file_size) for file in files],
        )

    def runs(experiment):
        kinds = "study", "topology", "searcher"
        return {n: content(run) for kind in kinds for n, run in runs_of(experiment, kind).items()}

    client = MlflowClient(Store().uri)
    by_id = client.create_experiment("by id", "elsewhere")
    for budget in (6, 7, 5):  # a later result takes the place of an earlier one
        with monkeypatch.context() as patch:
            patch.setattr("mlpfit.orchestration.session.tracked", lambda *_: nullcontext(tuple))
            patch.setattr("mlpfit.cli.studies.ensure_report", lambda *_: None)
            assert run([*RESUME, "--budget", str(budget), "--jobs", "1"]) == 0
            assert not Sync(project / "run")("FINISHED")
            patch.setenv("MLFLOW_EXPERIMENT_ID", by_id)
            patch.setattr(sync, "_connect", lambda store: ClientRuns(store.uri))
            assert not Sync(project / "run")("FINISHED")
    assert len(runs("mlpfit")) == 9
    assert runs("mlpfit") == runs("by id")

    monkeypatch.setenv("MLFLOW_EXPERIMENT_ID", "99")
    [fault] = Sync(project / "run")("FINISHED")
    assert "no experiment with the id 99" in str(fault)


def test_the_kept_schema_is_the_one_that_mlflow_makes(tmp_path, monkeypatch):
    def lines(sql):  # MLflow lists a table's constraints in any order
        return sorted(line.strip(" \t,") for line in sql.splitlines())

    kept = gzip.decompress(schema.kept_schema().read_bytes()).decode()
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(schema, "kept_schema", lambda: tmp_path / "of another version")
    schema.prepare(Store())
    with closing(sqlite3.connect(Store().database)) as database:
        database.execute(schema.PLACE_EXPERIMENTS, ["", 0])
        assert lines("\n".join(database.iterdump())) == lines(kept)


def test_a_sync_with_the_own_store_does_not_load_mlflow(original, tmp_path):
    script = (
        "import sys, pathlib; from mlpfit.orchestration.tracking.sync import Sync;"
        "assert not Sync(pathlib.Path(sys.argv[1]))('FINISHED'); assert 'mlflow' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", script, original / "run"], cwd=tmp_path, check=True)
    assert len(tracked_runs(store_in(tmp_path))["topology"]) == 6


def test_a_moved_store_finds_its_files_and_a_resume_syncs_once(project, original, monkeypatch):
    for name in SETTINGS:
        monkeypatch.delenv(name)
    environment, before = dict(os.environ), set(original.rglob("*"))
    assert run([*RESUME, "--budget", "7"]) == 0
    assert dict(os.environ) == environment
    monkeypatch.setattr(tracker, "_follower", None)  # nothing is left for it to do
    assert run(RESUME) == 0
    monkeypatch.undo()

    assert set(original.rglob("*")) == before
    runs = tracked_runs(store_in(project).replace("%", "%25"))
    assert len(runs["topology"]) == 7
    for tracked in runs["study"] + runs["topology"]:
        files = Path(unquote(tracked.info.artifact_uri.removeprefix("file://")))
        assert project in files.parents
        assert any(files.iterdir())


def test_ui_opens_on_the_study_and_tracking_catches_up_with_a_server(project, monkeypatch, caplog):
    port, folder = free_port(), project / "run"
    uri = f"http://127.0.0.1:{port}"
    remote = project / "remote"
    shutil.copytree(folder, remote / "run")
    own_environment = dict(os.environ)
    monkeypatch.chdir(remote)
    monkeypatch.setenv("MLFLOW_TRACKING_URI", uri)
    assert run([*RESUME, "--budget", "7", "--jobs", "1"]) == 0
    assert "--resume to catch up" in caplog.text

    where = {"cwd": project, "env": own_environment, "stdout": subprocess.PIPE}
    with server([*MLPFIT, "ui", "--port", port], port, **where) as ui:
        lines = (line for line in ui.stdout if uri in line)
        runs, study, curves = (next(lines) for _ in range(3))
        [searcher] = runs_of("mlpfit", "searcher").values()
        experiment = MlflowClient(uri).get_experiment_by_name("mlpfit")
        view = experiment.tags["mlflow.sharedViewState." + re.search(r"ShareKey=(\w+)", runs)[1]]
        assert f"/#/experiments/{experiment.experiment_id}/runs?" in runs
        assert searcher.data.tags["mlpfit.study"] in json.loads(view)["searchFilter"]
        assert searcher.data.tags["mlflow.parentRunId"] in study
        assert searcher.info.run_id in curves

        for name in ("mlpfit", "mlpfit-2"):
            catch_up = Sync(remote / "run")
            assert not catch_up("FINISHED")
            assert [run.info.status for run in runs_of(name).values()] == ["FINISHED"] * 7
            client = MlflowClient(uri)
            client.delete_experiment(client.get_experiment_by_name(name).experiment_id)

        family = psutil.Process(ui.pid).children(recursive=True)
        ui.send_signal(signal.SIGTERM)
        assert ui.wait(60) == 0
        wait_until(lambda: not any(p.is_running() and p.status() != "zombie" for p in family), 30)
    assert catch_up("RUNNING")  # the server went away under it
    assert not (remote / "mlruns/mlflow.db").exists()


def environment_of(requirements, folder):
    """A new environment with these distributions and their dependencies, linked from this one."""
    venv.create(folder, symlinks=True)
    site = Path(sysconfig.get_path("purelib", vars={"base": folder}))
    wanted, seen = [Requirement(line) for line in requirements], set()
    for need in wanted:
        if (key := (need.name.lower(), *need.extras)) not in seen:
            seen.add(key)
            found = distribution(need.name)
            extras = [{"extra": extra} for extra in ("", *need.extras)]
            needs = map(Requirement, found.requires or ())
            wanted += [n for n in needs if not n.marker or any(map(n.marker.evaluate, extras))]
            for top in {file.parts[0] for file in found.files} - {"..", "__pycache__"}:
                if not (site / top).exists():
                    (site / top).symlink_to(found.locate_file(top))
    launcher = folder / "bin/uvicorn"
    launcher.write_text(f'#!/bin/sh\nexec "{folder}/bin/python" -m uvicorn "$@"\n')
    launcher.chmod(0o755)
    return folder / "bin"


def test_the_model_is_served_from_its_own_requirements_and_takes_integers(original, tmp_path):
    [study], port = tracked_runs(store_in(original))["study"], free_port()
    [requirements] = (original / "mlruns").rglob("requirements.txt")
    programs = environment_of(requirements.read_text().split(), tmp_path / "env")
    assert not list(programs.parent.glob("lib/*/site-packages/*calamine*"))

    rows = [{"water": 0.5, "age": 28, "curing": "wet"}]
    serve = ["-m", "mlflow", "models", "serve", "-m", f"runs:/{study.info.run_id}/model"]
    path = f"{programs}{os.pathsep}{os.defpath}"
    env = SETTINGS | {"MLFLOW_TRACKING_URI": store_in(original), "PATH": path}
    command = [programs / "python", *serve, "-p", port, "--env-manager", "local"]
    with server(command, port, cwd=tmp_path, env=env):
        body = json.dumps({"dataframe_records": rows}).encode()
        url = f"http://127.0.0.1:{port}/invocations"
        answer = json.load(urlopen(Request(url, body, {"Content-Type": "application/json"})))
    expected = load_model(original / "run").predict(pd.DataFrame(rows))
    # That environment may pick other BLAS kernels, which round the last digit differently.
    pd.testing.assert_frame_equal(pd.DataFrame(answer["predictions"]), expected, rtol=1e-12)


def test_predicting_imports_none_of_the_file_readers():
    script = "import sys, mlpfit.orchestration.tracking.pyfunc; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert not {"python_calamine", "charset_normalizer", "mlpfit.models.data.files"} & {*loaded}
