"""The commands as users run them, on real Ray and real MLflow."""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from helpers import (
    MLPFIT,
    SMALL,
    fit_of,
    flags,
    mlpfit,
    result_of,
    skip_without_namespaces,
    store_in,
    tracked_runs,
)

from mlpfit import load_model
from mlpfit.cli import run

ROOT = Path(__file__).parents[2]


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    """A user's folder, with modules whose names are ours too."""
    folder = tmp_path_factory.mktemp("home")
    for name in ("models", "searchers", "orchestration"):
        (folder / f"{name}.py").write_text("raise ImportError('the user\\'s own module')")
    return folder


@pytest.fixture(scope="module")
def done(home, lab_csv):
    return mlpfit("fit", lab_csv, *flags(**SMALL, jobs=2), "--json", cwd=home)


@pytest.fixture(scope="module")
def result(done):
    return result_of(done)


def without(libraries, *arguments, **where):
    """The result of a command that must not have loaded any of the libraries."""
    script = f"""
import sys
from mlpfit.cli import run
assert run(sys.argv[1:]) == 0
assert not {libraries!r} & set(sys.modules)
"""
    command = [sys.executable, "-P", "-c", script, *map(str, arguments)]
    return result_of(subprocess.run(command, capture_output=True, text=True, **where))


def test_fit_on_two_workers_equals_the_study_in_one_process(result, lab):
    here = fit_of(lab)
    assert result["trials"] == here.summary()["trials"]
    assert result["best"] == here.best.candidate
    assert load_model(result["model"]).model_dump() == here.model.model_dump()


def test_stderr_has_the_reading_and_one_bar_and_no_chatter(done):
    *reading, bar = done.stderr.splitlines()
    assert re.fullmatch(r"━+ 6/6 best \d:\d, RMSE [\d.]+ \d\d:\d\d", bar)
    assert "The target is 'strength', the last usable column." in reading[0]
    assert not re.search(r"(?i)\bray\b|mlflow|warn|tune|\d\d:\d\d", "\n".join(reading))


def test_mlflow_has_the_study_its_topologies_and_its_searcher(result, home):
    from mlflow import MlflowClient

    runs, client = tracked_runs(store_in(home)), MlflowClient(store_in(home))
    [study], [searcher] = runs["study"], runs["searcher"]
    assert study.data.metrics["test_rmse"] == result["test"]["committee"]["rmse"][0]
    ends = [study.data.metrics[f"test_rmse_{end}"] for end in ("lower", "upper")]
    assert [ends] == result["test_interval"]["rmse"]
    assert len(study.data.params["data_hash"]) == 64
    files = {file.path for file in client.list_artifacts(study.info.run_id)}
    assert {"report.html", "surface.png", "model"} <= files

    losses = {(t["l1"], t["l2"]): t["loss"] for t in result["trials"]}
    assert len(runs["topology"]) == len(losses)
    for child in runs["topology"]:
        l1, l2 = (int(child.data.params[axis]) for axis in ("l1", "l2"))
        assert child.data.tags["mlflow.parentRunId"] == study.info.run_id
        assert child.data.metrics["rmse"] == losses[l1, l2]
        assert {"mae_std", "rae", "r", "r2_std", "seconds"} < set(child.data.metrics)
        assert len(client.get_metric_history(child.info.run_id, "training_error")) >= 10
        [stored] = Path(child.info.artifact_uri.removeprefix("file://")).iterdir()
        assert np.load(stored)["weights"].shape == (5, int(child.data.params["weights"]))
    curve = client.get_metric_history(searcher.info.run_id, "best_so_far")
    assert [point.value for point in curve] == list(np.minimum.accumulate(list(losses.values())))


def test_predict_passes_columns_through_and_loads_nothing_heavy(result, tmp_path):
    (tmp_path / "new.csv").write_text('id;Curing;age;water\n007;wet;28;0,5\n"a;b";mud;7;0,4\n')
    script = f"""
import sys
from mlpfit.cli import run
for _ in range(2):
    assert run(["predict", {result["model"]!r}, "new.csv", "--out", "out.csv"]) == 0
assert not {{"ray", "mlflow", "torch", "sklearn"}} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=True)
    out = pd.read_csv(tmp_path / "out.csv", dtype={"id": str})
    rows = pd.DataFrame({"curing": ["wet", "mud"], "age": [28, 7], "water": [0.5, 0.4]})
    expected = load_model(result["model"]).predict(rows)
    assert list(out["id"]) == ["007", "a;b"]
    np.testing.assert_allclose(out["strength_predicted"], expected["strength_predicted"])
    assert "unseen" in out["warning"][1]


def test_report_shows_the_result_again_with_no_ray_and_no_training(result, tmp_path):
    folder = shutil.copytree(result["folder"], tmp_path / "moved")
    (folder / "report.html").unlink()
    shutil.rmtree(folder / "trials")
    done = without({"ray", "mlflow", "torch", "sklearn"}, "report", folder, "--json", cwd=tmp_path)
    assert done["test"] == result["test"]
    assert done["model"] == str(folder / "model.json")
    assert (folder / "report.html").read_bytes() == Path(result["report"]).read_bytes()


def test_help_begins_with_the_dozen_usual_options(capsys):
    with pytest.raises(SystemExit):
        run(["fit", "--help"])
    usual = capsys.readouterr().out.partition("the usual options:")[2].partition("\n\n")[0]
    assert len(re.findall("^  --", usual, re.MULTILINE)) == 12


def test_export_writes_the_file(result, tmp_path):
    for model in ("single", "folder"):  # an earlier export may be replaced
        assert run(["export", result[model], "--out", str(tmp_path / "strength.py")]) == 0
    assert "def predict" in (tmp_path / "strength.py").read_text()


def test_inspect_says_how_the_file_was_read(lab, lab_csv, capsys):
    assert run(["inspect", str(lab_csv), "--target", "AGE", "--json"]) == 0
    seen = json.loads(capsys.readouterr().out)
    assert (seen["rows"], seen["targets"]) == (200, ["age"])
    assert seen["inputs"] == ["water", "curing", "strength"]
    assert seen["target_means"] == pytest.approx([lab["age"].mean()])
    assert run(["inspect", str(lab_csv)]) == 0
    assert "3 levels: air, steam, wet" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("fit missing.csv", "missing.csv"),
        ("fit lab.csv --target colour", "'colour'"),
        ("fit empty.csv", "empty"),
        ("fit flat.csv --target y", "'y'"),
        ("fit lab.csv --out taken", "already holds"),
        ("fit lab.csv --out lab.csv", "is a file"),
        ("fit lab.csv --l1 9:3", "empty range"),
        ("fit lab.csv --l1 1:99999999999", "0 to 500"),
        ("fit lab.csv --l1 100:1000:100", "0 to 500"),
        ("fit lab.csv --l2 many", "--l2 many"),
        ("fit lab.csv --budget 0", "--budget"),
        ("fit lab.csv --searcher magic", "magic"),
        ("fit lab.csv --searcher tabu --set tenure=long", "tenure"),
        ("fit lab.csv --metric accuracy", "--metric"),
        ("fit lab.csv --trainer adam", "--trainer"),
        ("fit lab.csv --lower 50", "below --lower"),
        ("fit lab.csv --test-size nan", "--test-size"),
        ("fit lab.csv --settings lab.csv", "settings"),
        ("fit lab.csv --nonsense", "--nonsense"),
        ("compare lab.csv --replay", "lacks"),
        ("calibrate lab.csv --searcher grid", "can be calibrated"),
        ("predict lab.csv lab.csv", "not an mlpfit model"),
        ("predict MODEL flat.csv", "'water'"),
        ("predict MODEL lab.csv --out lab.csv", "overwrite"),
        ("predict MODEL lab.csv --coverage 42", "percent"),
        ("export MODEL --out taken/notes.xlsx", "overwrite"),
        ("export MODEL --out model.txt", ".onnx"),
        ("ui", "mlflow.db"),
        ("fit --resume", "Name the data"),
        ("report taken", "not a run folder"),
    ],
)
def test_bad_input_exits_2_with_one_line_and_changes_nothing(
    arguments, cause, lab_csv, result, tmp_path, monkeypatch, capsys
):
    monkeypatch.chdir(tmp_path)
    shutil.copy(lab_csv, "lab.csv")
    Path("empty.csv").touch()
    Path("flat.csv").write_text("x,y\n" + "".join(f"{n**2 / 7},3\n" for n in range(30)))
    Path("taken").mkdir()
    Path("taken/notes.xlsx").write_text("mine")
    before = {path: path.stat().st_mtime_ns for path in tmp_path.rglob("*")}
    assert run(arguments.replace("MODEL", result["model"]).split()) == 2
    [line] = capsys.readouterr().err.splitlines()
    assert cause in line
    assert {path: path.stat().st_mtime_ns for path in tmp_path.rglob("*")} == before


def test_compare_ends_with_a_model_and_its_scores_can_be_replayed(lab_csv, tmp_path):
    grid = flags(l1="1:4", l2="0:2", steps=5, seeds=8, out="live", jobs=1)
    live = result_of(mlpfit("compare", lab_csv, *grid, "--json", cwd=tmp_path))
    runs = tracked_runs(store_in(tmp_path))
    assert len(runs["topology"]) == 12
    assert {
        run.info.run_name: run.data.metrics["evaluations_to_convergence"]
        for run in runs["searcher"]
    } == {name: row["median_evaluations"] for name, row in live["searchers"].items()}
    assert load_model(live["model"]).networks

    again = mlpfit("compare", "live/scores.csv", "--replay", "--seeds", 8, "--json", cwd=tmp_path)
    assert result_of(again)["searchers"] == live["searchers"]


def test_a_local_run_listens_on_loopback_and_calls_no_outside_host(lab_csv, tmp_path):
    """Calibration is the command that the other tests leave out; all three start Ray alike."""
    skip_without_namespaces("strace", "ip")
    watch = "ip link set lo up && exec strace -f --seccomp-bpf -o calls -e connect,bind,sendto $@"
    command = [
        *MLPFIT,
        "calibrate",
        "lab.csv",
        *flags(l1="1:3", l2="0:1", budget=3, steps=3, jobs=2),
    ]
    shutil.copy(lab_csv, tmp_path / "lab.csv")
    # Nothing but the product's own doing may keep it in: no variables, and an empty home.
    env = {"PATH": os.environ["PATH"], "HOME": str(tmp_path)}
    done = subprocess.run(
        ["unshare", "--net", "sh", "-c", watch, "_", *command, "--out", "run"],
        cwd=tmp_path,
        env=env,
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
    assert "token" not in done.stderr
    assert json.loads((tmp_path / "run/settings.json").read_text())["searcher"] == "genetic"
    calls = (tmp_path / "calls").read_text()
    addresses = re.findall(r'(?:inet_addr\(|AF_INET6, )"([^"]+)"', calls)
    assert len(addresses) > 10
    assert set(addresses) <= {"127.0.0.1", "::1", "::ffff:127.0.0.1"}


def test_the_wheel_holds_everything_and_runs_without_ray(result, home, lab_csv, tmp_path):
    ignored = shutil.ignore_patterns(".*", "build", "*.egg-info", "runs", "mlruns", "__pycache__")
    source = shutil.copytree(ROOT, tmp_path / "source", symlinks=True, ignore=ignored)
    build = [sys.executable, "-m", "build", "--wheel", "--no-isolation", "--outdir", tmp_path]
    subprocess.run(build, cwd=source, check=True, capture_output=True)
    shutil.unpack_archive(next(tmp_path.glob("*.whl")), tmp_path / "site", "zip")

    def files_in(package):
        walk = os.walk(package, followlinks=True)
        return {Path(at, name).relative_to(package) for at, _, names in walk for name in names}

    assert files_in(tmp_path / "site/mlpfit") == files_in(source / "mlpfit")
    work = shutil.copytree(home, tmp_path / "work", ignore=shutil.ignore_patterns("*runs"))
    env = os.environ | {"PYTHONPATH": str(tmp_path / "site")}
    again = without({"ray"}, "fit", lab_csv, *flags(**SMALL, jobs=1), "--json", cwd=work, env=env)
    assert len(tracked_runs(store_in(work))["topology"]) == len(result["trials"])
    assert Path(again["model"]).read_bytes() == Path(result["model"]).read_bytes()
    assert again["trials"] == result["trials"]
