"""A study with no --jobs starts Ray only when that will save time, and ends the same either way."""

import pytest
from helpers import SMALL, Done, study_of

from mlpfit.orchestration.execution import choice
from mlpfit.storage import json_of

OPTIONS = SMALL | {"steps": 10, "device": "cpu"}


@pytest.mark.parametrize(
    ("ray_seconds", "said"), [(1e6, "Trained without Ray"), (1e-3, "Starting Ray")]
)
def test_the_choice_is_said_and_changes_nothing(ray_seconds, said, lab, monkeypatch, caplog):
    monkeypatch.setattr(choice, "RAY_SECONDS", ray_seconds)
    monkeypatch.setattr(choice, "MANY_ROWS", 0)
    monkeypatch.setattr(choice, "LANES", 3)
    monkeypatch.setattr("joblib.cpu_count", lambda **_: 4)
    study = study_of(lab, **OPTIONS)
    with choice.executor_for(study.problem, study.settings.running, expected=1000) as executor:
        done = Done(study, executor)
    [line] = [record.message for record in caplog.records if record.name == choice.__name__]
    assert line.startswith(said)
    here = Done(study)
    assert json_of(done.summary()) == json_of(here.summary())
    assert done.model.model_dump() == here.model.model_dump()
