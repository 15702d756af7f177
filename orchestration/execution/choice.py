"""Which executor a study gets. The trials are the same on each."""

import logging
import math
import os
import pickle
import shutil
import sys
import time
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from contextlib import ExitStack, contextmanager
from functools import lru_cache, partial
from importlib import import_module
from itertools import chain, islice
from typing import TYPE_CHECKING

from threadpoolctl import threadpool_limits

from mlpfit.models.training.problem import Job, Problem, Trial
from mlpfit.orchestration.execution import helper
from mlpfit.orchestration.execution.executor import MANY_ROWS, Executor, Guesses, LocalExecutor
from mlpfit.orchestration.options import Running

if TYPE_CHECKING:
    from mlpfit.models.training.evaluator import Evaluator
    from mlpfit.orchestration.execution.tune import TuneExecutor

log = logging.getLogger(__name__)
RAY_SECONDS = 10  # what starting and stopping Ray and its workers costs
THREADS = 4  # more would mostly wait for the interpreter
PATIENCE = 1.0  # seconds between looks at the clock during a long trial


@contextmanager
def executor_for(problem: Problem, running: Running, expected: int = 0) -> Iterator[Executor]:
    """The executor that the options ask for. `expected` is about how many jobs will come."""
    has_session = "ray" in sys.modules and sys.modules["ray"].is_initialized()
    has_cluster = running.address or os.environ.get("RAY_ADDRESS") or has_session
    # More threads do not speed up small matrices, and would change the rounding.
    with threadpool_limits(1), ExitStack() as stack:
        if running.jobs == 1 and not running.address:
            yield LocalExecutor(problem, running.device)
        elif running.jobs or has_cluster or running.device == "cuda":
            yield stack.enter_context(_on_ray(problem, running))
        else:
            yield stack.enter_context(AutoExecutor(problem, running, expected))


class AutoExecutor(ExitStack):
    """Trains here, and moves to a local Ray once that will save time.

    A long table trains on several threads. A short one would keep them waiting for the interpreter,
    so it has one, and the command's helper whenever that is idle.
    """

    def __init__(self, problem: Problem, running: Running, expected: int) -> None:
        from joblib import cpu_count  # it knows a container's limit

        super().__init__()
        self._problem, self._running, self._expected = problem, running, expected
        self._cores = cpu_count()
        self._has_gpu = running.device == "auto" and bool(shutil.which("nvidia-smi"))
        self._threads = min(self._cores, THREADS) if len(problem.inputs) >= MANY_ROWS else 1
        self._evaluate = problem.evaluator("cpu")
        if self._threads > 1:  # a library that a trainer loaded later would miss the limit
            import_module("scipy.linalg")
            self.enter_context(threadpool_limits(1))
        self._pool = ThreadPoolExecutor(self._threads)
        self._helper = helper.current.get() if self._threads == 1 < self._cores else None
        self._pickled = pickle.dumps(problem) if self._helper else b""
        self._helped: Job | None = None  # the helper's latest
        self._here: dict[Job, Future[list[Trial]]] = {}
        self._ray: Executor | None = None
        self._done, self._wall, self._cpu = 0, 0.0, 0.0  # jobs trained here, and their seconds
        self.push(self._finish)

    def run(self, needed: Sequence[Job], likely: Guesses) -> list[Trial]:
        while not (finished := [job for job, future in self._here.items() if future.done()]):
            if not self._ray and self._seconds_saved(len(needed)) > RAY_SECONDS:
                self._start_ray(chain(needed, likely()))
                continue
            if not self._ray:
                self._train(needed, self._threads - len(self._here.keys() - {self._helped}))
                self._give_helper(needed)
            elif rest := list(self._not_here(needed)) if self._here else needed:
                return self._ray.run(rest, lambda: self._not_here(likely()))
            wall, cpu = time.perf_counter(), time.process_time()
            wait(self._here.values(), PATIENCE, FIRST_COMPLETED)
            self._wall += time.perf_counter() - wall
            self._cpu += time.process_time() - cpu
        self._done += len(finished)
        trials = [trial for job in finished for trial in self._here.pop(job).result()]
        self._cpu += sum(trial.seconds for trial in trials if trial.job == self._helped)
        return trials

    def _seconds_saved(self, needed: int) -> float:
        """How much sooner Ray would finish, given how many cores the threads keep busy."""
        if not self._cpu:
            return 0
        # A study that outruns what was expected will probably go on for a while.
        jobs_left = max(needed, self._expected - self._done, self._done / 2)
        work_left = jobs_left * self._cpu / (self._done + self._threads)
        here = work_left / max(self._cpu / self._wall, 1)
        return here if self._has_gpu else here - work_left / self._cores

    def _start_ray(self, jobs: Iterable[Job]) -> None:
        """Start Ray while the threads go on with these jobs."""
        log.warning("Starting Ray, as the work that is left will take less time on it.")
        self._train(jobs, math.ceil(RAY_SECONDS * (self._done + 1) / self._wall))
        self._ray = self.enter_context(_on_ray(self._problem, self._running)).start()
        self._here = {job: future for job, future in self._here.items() if not future.cancel()}

    def _train(self, jobs: Iterable[Job], count: int) -> None:
        for job in islice(self._not_here(jobs), count):
            self._here[job] = self._pool.submit(self._evaluate, [job])

    def _give_helper(self, jobs: Iterable[Job]) -> None:
        if self._helper and self._helper.is_idle and self._helped not in self._here:
            for job in islice(self._not_here(jobs), 1):
                self._here[job] = self._helper.submit(partial(_trained, self._pickled, job))
                self._helped = job

    def _not_here(self, jobs: Iterable[Job]) -> Iterator[Job]:
        return (job for job in jobs if job not in self._here)

    def _finish(self, fault: type[BaseException] | None, *_: object) -> None:
        self._pool.shutdown(wait=not fault, cancel_futures=True)
        if self._done and not (self._ray or fault):
            log.warning("Trained in this process, as starting Ray would not have saved time.")


def _trained(problem: bytes, job: Job) -> list[Trial]:
    return _evaluator(problem)([job])


@lru_cache(1)  # it keeps the coded folds
def _evaluator(problem: bytes) -> "Evaluator":
    return pickle.loads(problem).evaluator("cpu")


def _on_ray(problem: Problem, running: Running) -> "TuneExecutor":
    from mlpfit.orchestration.execution.tune import TuneExecutor

    return TuneExecutor(problem, running)
