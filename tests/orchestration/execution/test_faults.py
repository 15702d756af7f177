"""Real processes die, and the study still ends as an undisturbed one does."""

import os
import signal
import subprocess
import sys
from contextlib import contextmanager, suppress

import psutil
import pytest
from helpers import (
    MLPFIT,
    background,
    fit_of,
    flags,
    free_port,
    journal_of,
    mlpfit,
    result_of,
    server,
    skip_without_namespaces,
    store_in,
    tracked_runs,
    wait_until,
)

from mlpfit import load_model
from mlpfit.cli import run

OPTIONS = {"searcher": "tabu", "l1": "1:6", "l2": "0:4", "steps": 40, "budget": 12}
ON_RAY = ["--jobs", "2"]
WORKERS = ("ray::Worker", "ray::_Inner")  # their process names while idle and training


@pytest.fixture(scope="module")
def undisturbed(lab):
    return fit_of(lab, **OPTIONS)


@pytest.fixture
def command(lab_csv):
    return ["fit", str(lab_csv), *flags(**OPTIONS, out="run", jobs=1), "--json"]


@contextmanager
def started(command, folder, **kwargs):
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with background([*MLPFIT, *command], cwd=folder, **pipes, **kwargs) as process:
        yield process


def finished(process):
    stdout, stderr = process.communicate(timeout=300)
    return subprocess.CompletedProcess(process.args, process.returncode, stdout, stderr)


def family_of(process):
    return psutil.Process(process.pid).children(recursive=True)


def is_gone(process):
    with suppress(psutil.NoSuchProcess):
        return process.status() == psutil.STATUS_ZOMBIE
    return True


def assert_same(result, undisturbed):
    assert result["trials"] == undisturbed.summary()["trials"]
    assert load_model(result["model"]).model_dump() == undisturbed.model.model_dump()


def assert_tracked(uri, undisturbed, studies=1):
    runs = tracked_runs(uri)
    names = [str(trial.candidate) for trial in undisturbed.trials]
    assert sorted(run.info.run_name for run in runs["topology"]) == sorted(names * studies)
    assert len(runs["study"]) == len(runs["searcher"]) == studies
    assert {run.info.status for kind in runs.values() for run in kind} == {"FINISHED"}
    assert all("test_rmse" in run.data.metrics for run in runs["study"])


def test_a_killed_driver_resumes_without_repeating_anything(command, tmp_path, undisturbed):
    folder = tmp_path / "run"
    moments = [
        lambda: len(journal_of(folder)) >= 3,
        lambda: any(line["refit"] for line in journal_of(folder)),
        lambda: (folder / "model.json").exists(),
    ]
    for moment, where in zip(moments, (ON_RAY, [], []), strict=True):
        with started([*command, *where, "--resume"], tmp_path) as driver:
            wait_until(moment)
            family = family_of(driver)
            driver.kill()
            for orphan in family:  # Ray's agents would take a minute to notice
                with suppress(psutil.NoSuchProcess):
                    orphan.kill()
        with (folder / "journal.jsonl").open("a") as journal:
            journal.write('{"candidate": {"l1": 6, "l2"')

    assert_same(result_of(mlpfit(*command, "--resume", cwd=tmp_path)), undisturbed)
    jobs = [(*line["candidate"].values(), line["refit"]) for line in journal_of(folder)]
    assert len(jobs) == len(set(jobs))
    assert_tracked(store_in(tmp_path), undisturbed)


def test_ctrl_c_then_a_resume_with_one_budget_and_a_smaller_one(command, tmp_path, undisturbed):
    with started([*command, *ON_RAY, "--budget", "30"], tmp_path) as driver:
        wait_until(lambda: journal_of(tmp_path / "run"))
        family = family_of(driver)
        os.killpg(driver.pid, signal.SIGINT)  # as a terminal sends it
        stopped = finished(driver)
        wait_until(lambda: all(map(is_gone, family)), seconds=5)
    assert stopped.returncode == 130
    assert "--resume" in stopped.stderr.splitlines()[-1]
    assert "Traceback" not in stopped.stderr

    resume = ["fit", *flags(out="run", jobs=1), "--resume", "--json"]  # the folder knows the rest
    assert_same(result_of(mlpfit(*resume, "--budget", 12, cwd=tmp_path)), undisturbed)
    assert_tracked(store_in(tmp_path), undisturbed)

    small = result_of(mlpfit(*resume, "--budget", 5, cwd=tmp_path))
    assert small["trials"] == undisturbed.summary()["trials"][:5]
    runs = tracked_runs(store_in(tmp_path))
    [study], [searcher] = runs["study"], runs["searcher"]
    assert study.data.metrics["test_rmse"] == small["test"]["committee"]["rmse"][0]
    assert searcher.data.metrics["best_so_far"] == min(t["loss"] for t in small["trials"])
    assert result_of(mlpfit(*resume, cwd=tmp_path)) == small


def test_two_studies_share_a_new_store_and_one_loses_its_workers(
    command, tmp_path, undisturbed, monkeypatch, capsys
):
    with (
        started([*command, *ON_RAY], tmp_path) as first,
        started([*command, "--out", "2"], tmp_path) as second,
    ):
        wait_until(lambda: journal_of(tmp_path / "run"))
        workers = [child for child in family_of(first) if child.name().startswith(WORKERS)]
        assert workers
        for worker in workers:
            worker.kill()

        monkeypatch.chdir(tmp_path)
        assert run([*command, "--resume"]) == 2
        assert "Another process" in capsys.readouterr().err
        for process in (first, second):
            assert_same(result_of(finished(process)), undisturbed)
    assert_tracked(store_in(tmp_path), undisturbed, studies=2)


def test_tracking_catches_up_after_the_server_or_the_experiment_went_away(
    command, tmp_path, undisturbed
):
    from mlflow import MlflowClient

    port = free_port()
    uri = f"http://127.0.0.1:{port}"
    serve = [sys.executable, "-m", "mlflow", "server", "--port", port, "--workers", 1]
    env = os.environ | {"MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false"}
    tracked = env | {"MLFLOW_TRACKING_URI": uri}
    with (
        server(serve, port, cwd=tmp_path, env=env) as mlflow,
        started(command, tmp_path, env=tracked) as driver,
    ):
        wait_until(lambda: journal_of(tmp_path / "run"))
        os.killpg(mlflow.pid, signal.SIGKILL)
        done = finished(driver)
    assert_same(result_of(done), undisturbed)
    assert "--resume to catch up" in done.stderr

    with server(serve, port, cwd=tmp_path, env=env):
        for experiment in ("mlpfit", "mlpfit-2"):
            assert "behind" not in mlpfit(*command, "--resume", cwd=tmp_path, env=tracked).stderr
            assert_tracked(uri, undisturbed)
            client = MlflowClient(uri)
            client.delete_experiment(client.get_experiment_by_name(experiment).experiment_id)
    assert not (tmp_path / "mlruns/mlflow.db").exists()


def test_a_full_disk_is_named_and_what_was_saved_resumes(command, tmp_path, undisturbed):
    skip_without_namespaces("mount")
    (tmp_path / "run").mkdir()
    script = 'mount -t tmpfs -o size=48k none run; "$@"; code=$?; cp -r run saved; exit $code'
    full = subprocess.run(
        ["unshare", "--mount", "sh", "-c", script, "_", *MLPFIT, *command],
        cwd=tmp_path,
        capture_output=True,
        text=True,
    )
    assert full.returncode == 1
    assert "No space left on device" in full.stderr.splitlines()[-1]
    assert "Traceback" not in full.stderr
    saved = journal_of(tmp_path / "saved")
    assert saved
    assert_same(
        result_of(mlpfit(*command, "--resume", "--out", "saved", cwd=tmp_path)), undisturbed
    )
    assert journal_of(tmp_path / "saved")[: len(saved)] == saved


def test_an_unreachable_address_fails_with_one_line(command, tmp_path):
    done = mlpfit(*command, "--address", f"127.0.0.1:{free_port()}", cwd=tmp_path)
    assert done.returncode == 1
    assert "No Ray cluster answers" in done.stderr.splitlines()[-1]
    assert [run.info.status for run in tracked_runs(store_in(tmp_path))["study"]] == ["FAILED"]
