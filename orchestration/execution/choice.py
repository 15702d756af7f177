"""Which executor a study gets. The trials are the same on each."""

from collections.abc import Iterator
from contextlib import contextmanager

from mlpfit.models.training.problem import Problem
from mlpfit.orchestration.execution.executor import Executor, LocalExecutor
from mlpfit.orchestration.options import Running


@contextmanager
def executor_for(problem: Problem, running: Running) -> Iterator[Executor]:
    if running.jobs == 1 and not running.address:
        yield LocalExecutor(problem, running.device)
        return
    from mlpfit.orchestration.execution.tune import TuneExecutor

    with TuneExecutor(problem, running) as executor:
        yield executor
