"""The second process of a command, which must never change or hide a result."""

import os
from dataclasses import replace
from functools import partial

import psutil
import pytest
from helpers import SMALL, Done, study_of

from mlpfit.orchestration.execution import choice
from mlpfit.orchestration.execution.helper import in_background, shared_helper

TRAINED = f"__import__('sys').modules['{choice.__name__}']._evaluator.cache_info().currsize"


def test_work_is_done_there_and_after_a_fault_here():
    with shared_helper() as helper, shared_helper() as inner:
        assert inner is helper
        assert in_background(partial(print, "not an answer"))() is None
        assert (pid := in_background(os.getpid)()) != os.getpid()
        with pytest.raises(ValueError, match="five"):
            in_background(partial(int, "five"))()
        assert in_background(os.getpid)() == os.getpid()
    assert not psutil.pid_exists(pid)
    assert in_background(os.getpid)() == os.getpid()


def test_a_study_that_it_helps_ends_the_same(lab, monkeypatch):
    monkeypatch.setattr("joblib.cpu_count", lambda **_: 2)
    study = replace(study_of(lab, **SMALL, steps=10), quick_baselines=True)
    with shared_helper(), choice.executor_for(study.problem, study.settings.running) as executor:
        in_background(os.getpid)()  # by then it has loaded what it needs
        helped = Done(study, executor)
        assert in_background(partial(eval, TRAINED))()
    alone = Done(study)
    assert helped.record.model_dump_json() == alone.record.model_dump_json()
    assert helped.model.model_dump() == alone.model.model_dump()
