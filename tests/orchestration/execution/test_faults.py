"""Real processes die, and the study still ends as an undisturbed one does."""

import json
import os
import re
import signal
import subprocess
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
    skip_without_namespaces,
    store_in,
    tracked_runs,
    wait_until,
)

from mlpfit import load_model
from mlpfit.cli import run
from mlpfit.orchestration.records.journal import read_trials

OPTIONS = {"searcher": "tabu", "l1": "1:6", "l2": "0:4", "steps": 40, "budget": 12}
ON_RAY = ["--jobs", "2"]
WORKERS = ("ray::Worker", "ray::_Inner")  # their process names while idle and training


@pytest.fixture(scope="module")
def undisturbed(lab):
    return fit_of(lab, **OPTIONS)


@pytest.fixture
def command(lab_csv):
    return ["fit", str(lab_csv), *flags(**OPTIONS, out="run", jobs=1), "--json"]


@pytest.fixture
def here(tmp_path, monkeypatch, capsys):
    """Runs a command in this process, which has the libraries loaded, and gives its result."""
    monkeypatch.chdir(tmp_path)

    def result(*arguments):
        assert run(arguments) == 0
        return json.loads(capsys.readouterr().out)

    return result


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


def test_a_killed_driver_leaves_no_process_and_resumes_without_repeating_anything(
    command, tmp_path, undisturbed, here
):
    folder = tmp_path / "run"
    moments = [
        lambda: len(journal_of(folder)) >= 3,
        lambda: any(line["refit"] for line in journal_of(folder)),
        lambda: (folder / "model.json").exists(),
    ]
    (long := tmp_path / ("x" * 110)).mkdir()  # no socket's path may be this long
    env = os.environ | {"TMPDIR": str(long)}
    for moment, where in zip(moments, (ON_RAY, [], []), strict=True):
        with started([*command, *where, "--resume"], tmp_path, env=env) as driver:
            wait_until(moment)
            family = family_of(driver)
            driver.kill()
            if where:
                wait_until(lambda family=family: all(map(is_gone, family)), seconds=30)
        with (folder / "journal.jsonl").open("a") as journal:
            journal.write('{"candidate": {"l1": 6, "l2"')

    assert_same(here(*command, "--resume"), undisturbed)
    jobs = [trial.job for trial in read_trials(folder)]
    assert len(jobs) == len(set(jobs)) == len(journal_of(folder))
    assert_tracked(store_in(tmp_path), undisturbed)


def test_ctrl_c_then_a_resume_with_one_budget_and_a_smaller_one(
    command, tmp_path, undisturbed, here
):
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
    assert_same(here(*resume, "--budget", "12"), undisturbed)
    assert_tracked(store_in(tmp_path), undisturbed)

    small = here(*resume, "--budget", "5")
    assert small["trials"] == undisturbed.summary()["trials"][:5]
    runs = tracked_runs(store_in(tmp_path))
    [study], [searcher] = runs["study"], runs["searcher"]
    assert study.data.metrics["test_rmse"] == small["test"]["committee"]["rmse"][0]
    assert searcher.data.metrics["best_so_far"] == min(t["loss"] for t in small["trials"])
    assert here(*resume) == small


def test_two_studies_share_a_new_store_and_one_loses_its_workers(
    command, tmp_path, undisturbed, monkeypatch, capsys
):
    with (
        started([*command, *ON_RAY], tmp_path) as first,
        started([*command, "--out", "2"], tmp_path) as second,
    ):
        wait_until(lambda: journal_of(tmp_path / "run"))
        first.send_signal(signal.SIGSTOP)  # or it might finish first
        workers = [child for child in family_of(first) if child.name().startswith(WORKERS)]
        assert workers
        for worker in workers:
            worker.kill()

        monkeypatch.chdir(tmp_path)
        assert run([*command, "--resume"]) == 2
        assert "Another process" in capsys.readouterr().err
        first.send_signal(signal.SIGCONT)
        for process in (first, second):
            assert_same(result_of(finished(process)), undisturbed)
    assert_tracked(store_in(tmp_path), undisturbed, studies=2)


def test_a_full_disk_is_named_and_what_was_saved_resumes(command, tmp_path, undisturbed, here):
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
    assert re.search("write run.*No space left on device.*--resume", full.stderr.splitlines()[-1])
    assert not list(tmp_path.rglob("*.part"))
    assert "Traceback" not in full.stderr
    saved = journal_of(tmp_path / "saved")
    assert saved
    assert_same(here(*command, "--resume", "--out", "saved"), undisturbed)
    assert journal_of(tmp_path / "saved")[: len(saved)] == saved


def test_an_unreachable_address_fails_with_one_line(command, tmp_path):
    done = mlpfit(*command, "--address", f"127.0.0.1:{free_port()}", cwd=tmp_path)
    assert done.returncode == 1
    assert "No Ray cluster answers" in done.stderr.splitlines()[-1]
    assert [run.info.status for run in tracked_runs(store_in(tmp_path))["study"]] == ["FAILED"]
