"""What a study asks for trials, and the executor that trains them in this process."""

from collections.abc import Callable, Iterable, Sequence
from functools import cached_property
from typing import Protocol

from mlpfit.models.training.problem import Job, Problem, Trial

Guesses = Callable[[], Iterable[Job]]


class Executor(Protocol):
    def run(self, needed: Sequence[Job], likely: Guesses) -> list[Trial]:
        """Train jobs, and return as soon as any have finished.

        The caller asks again for the rest. Workers that would be idle train the `likely` jobs,
        so these may be among the trials too.
        """


class LocalExecutor:
    """Trains in this process: one job at a time on a CPU, or all at once on a GPU."""

    def __init__(self, problem: Problem, device: str = "cpu") -> None:
        self._problem, self._on_gpu = problem, device == "cuda"

    def run(self, needed: Sequence[Job], likely: Guesses) -> list[Trial]:
        return self._evaluate(list(needed if self._on_gpu else needed[:1]))

    @cached_property
    def _evaluate(self) -> Callable[[list[Job]], list[Trial]]:
        return self._problem.evaluator("cuda" if self._on_gpu else "cpu")
