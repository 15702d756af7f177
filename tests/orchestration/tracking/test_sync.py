"""Bringing a real MLflow store up to date with a run folder."""

from contextlib import nullcontext
from pathlib import Path

import pytest
from helpers import SMALL, flags, store_in, tracked_runs

from mlpfit.cli import run
from mlpfit.orchestration.records.journal import arrays_path, read_trials
from mlpfit.orchestration.tracking.sync import Sync


@pytest.fixture
def folder(lab_csv, tmp_path, monkeypatch):
    """A finished run that MLflow has not heard of."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("mlpfit.orchestration.session.tracked", lambda *_: nullcontext())
    assert run(["fit", str(lab_csv), *flags(**SMALL, steps=3, jobs=1, out="run")]) == 0
    return tmp_path / "run"


def test_a_failing_entry_holds_up_no_other_and_a_second_sync_changes_nothing(folder):
    def topologies():
        runs = tracked_runs(store_in(Path.cwd()))["topology"]
        return {run.info.run_id: (run.info.status, run.info.end_time) for run in runs}

    arrays = arrays_path(folder, next(read_trials(folder)).job)
    hidden = arrays.rename(folder / "hidden")
    assert len(Sync(folder)("FINISHED")) == 1
    assert sorted(status for status, _ in topologies().values()) == ["FINISHED"] * 5

    hidden.rename(arrays)
    assert not Sync(folder)("FINISHED")
    whole = topologies()
    assert [status for status, _ in whole.values()] == ["FINISHED"] * 6
    assert not Sync(folder)("FINISHED")
    assert topologies() == whole
