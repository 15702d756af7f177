"""What a study asks for trials, and the executor that trains them in this process."""

import logging
from collections.abc import Callable, Iterable, Sequence
from functools import cache
from typing import Protocol

from mlpfit.errors import MlpfitError
from mlpfit.models.training.problem import Job, Problem, Trial
from mlpfit.space import Candidate

MANY_ROWS = 3000  # from here on, a network's training is long enough for a core of its own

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
        self._devices, self._on_gpu, self._proven = Devices(problem), device == "cuda", False

    def run(self, needed: Sequence[Job], likely: Guesses) -> list[Trial]:
        if self._on_gpu:
            try:
                self._proven = self._proven or self._devices.prove_gpu()
                return self._devices.on_gpu(list(needed))
            except Exception as fault:
                give_up_gpu(describe(fault), refuse=not self._proven)
                self._on_gpu = False
        return self._devices.evaluator("cpu")([needed[0]])


class Devices:
    """One process's evaluators, each made when it is first used."""

    def __init__(self, problem: Problem) -> None:
        self.evaluator = cache(problem.evaluator)

    def prove_gpu(self) -> bool:
        """Train one tiny topology on the GPU, and raise if that fails."""
        [trial] = self.evaluator("cuda")([Job(Candidate(l1=1, l2=0))])
        if trial.outcome.failed:
            raise RuntimeError(trial.error)
        return True

    def on_gpu(self, jobs: list[Job]) -> list[Trial]:
        """Train the jobs together. One that fails is tried alone, and then on the CPU."""
        trials = {trial.job: trial for trial in self.evaluator("cuda")(jobs)}
        for job in jobs:
            for device in ("cuda", "cpu") if len(jobs) > 1 else ("cpu",):
                if trials[job].outcome.failed:
                    [trials[job]] = self.evaluator(device)([job])
        return [trials[job] for job in jobs]


def give_up_gpu(why: str, refuse: bool) -> None:
    """Say that the work moves to CPUs, or `refuse` a study that asked for a GPU in vain."""
    if refuse:
        raise MlpfitError(f"There is no GPU that works here ({why}): change --device.")
    logging.getLogger(__name__).warning(f"The GPU cannot be used ({why}), so CPUs do its work.")


def describe(fault: Exception) -> str:
    return str(fault).strip().partition("\n")[0].rstrip(".") or type(fault).__name__
