"""What each release stored still opens, and resumes only as what it was."""

import json
import shutil
from contextlib import nullcontext
from pathlib import Path

import pandas as pd
import pytest
from helpers import flags, journal_of, store_in, tracked_runs

from mlpfit.cli import run
from mlpfit.orchestration.records.folder import VERSION

RESUME = ["--out", "run", "--resume", "--json"]
SAMPLES = Path(__file__).parents[2] / "samples"
every_version = pytest.mark.parametrize("version", range(1, VERSION + 1))


@pytest.fixture
def version():
    return VERSION


@pytest.fixture
def stored(version, tmp_path, monkeypatch):
    """The command of that version's sample, in a copy of it."""
    monkeypatch.chdir(shutil.copytree(SAMPLES / f"v{version}", tmp_path / "sample"))
    return ["fit", "lab.csv", *flags(l1="1:2", l2=0, folds=2, out="run", jobs=1), "--json"]


@every_version
def test_a_run_folder_and_model_open_whole(stored, capsys):
    earlier, lines = json.loads(Path("run/result.json").read_text()), journal_of(Path("run"))
    assert run(["predict", "run/model.json", "lab.csv", "--out", "now.csv"]) == 0
    pd.testing.assert_frame_equal(pd.read_csv("now.csv"), pd.read_csv("predicted.csv"))
    for command in (["report", "run", "--json"], ["fit", "lab.csv", *RESUME]):
        assert run(command) == 0
        now = json.loads(capsys.readouterr().out)
        assert all(now[key] == earlier[key] for key in ("best", "trials", "test", "notes"))
    assert "committee" in Path("run/report.html").read_text()
    assert len(tracked_runs(store_in(Path.cwd()))["topology"]) == 2
    assert journal_of(Path("run")) == lines
    assert json.loads(Path("run/study.json").read_text())["version"] == VERSION


@every_version
def test_a_run_that_stopped_before_its_final_training_goes_on(stored, monkeypatch, capsys):
    monkeypatch.setattr("mlpfit.orchestration.session.tracked", lambda *_: nullcontext(tuple))
    earlier = json.loads(Path("run/result.json").read_text())
    for name in ("result", "record", "model", "single"):
        Path(f"run/{name}.json").unlink(missing_ok=True)
    searched = [json.dumps(line) + "\n" for line in journal_of(Path("run")) if not line["refit"]]
    Path("run/journal.jsonl").write_text("".join(searched))
    assert run([*stored, "--resume"]) == 0
    now = json.loads(capsys.readouterr().out)
    assert now["trials"] == earlier["trials"]
    before, after = (result["test"]["committee"]["rmse"] for result in (earlier, now))
    assert after[0] < 1.2 * before[0]


@pytest.mark.parametrize(
    ("change", "named"),
    [
        ([], "add --resume"),
        (["--resume", "--seed", "1"], "--seed was 0, now 1"),
        (["--resume", "--l1", "1:3"], "--l1 was 1:2, now 1:3"),
        (["--resume", "--ignore", "age"], "--ignore"),
    ],
)
def test_resuming_with_other_settings_is_refused(stored, change, named, capsys):
    assert run([*stored, *change]) == 2
    assert named in capsys.readouterr().err


def test_resuming_with_other_data_is_refused(stored, capsys):
    Path("lab.csv").write_text(Path("lab.csv").read_text().replace("steam", "wet", 1))
    assert run([*stored, "--resume"]) == 2
    assert "the data have changed" in capsys.readouterr().err


def test_a_column_that_was_read_as_labels_can_be_read_so_again(stored, monkeypatch, capsys):
    monkeypatch.setattr("mlpfit.orchestration.session.tracked", lambda *_: nullcontext(tuple))
    monkeypatch.setattr("mlpfit.cli.studies.ensure_report", lambda *_: None)
    manifest = json.loads(Path("run/study.json").read_text())
    assert run([*stored, "--resume", "--categorical", "curing"]) == 0
    Path("run/study.json").write_text(json.dumps(manifest | {"data": "read otherwise"}))
    assert run([*stored, "--resume"]) == 2
    assert "--categorical" in capsys.readouterr().err


def test_as_is_reads_a_table_as_the_earlier_releases_did(tmp_path, capsys):
    """Their folders resume with it, and only if the same numbers are read."""
    rows = [f"{'abcdef'[n % 6]},{-999 if n == 4 else n**2 % 17},{n % 3}\n" for n in range(36)]
    (tmp_path / "lab.csv").write_text("batch,x,class\n" + "".join(rows))
    assert run(["inspect", str(tmp_path / "lab.csv"), "--group=batch", "--as-is", "--json"]) == 0
    seen = json.loads(capsys.readouterr().out)
    assert (seen["inputs"], seen["target_means"]) == (["batch", "x"], [1])
    assert not [note for note in seen["notes"] if "missing" in note]
