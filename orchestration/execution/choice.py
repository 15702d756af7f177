"""Which executor a study gets. The trials are the same on each."""

import logging
import math
import os
import pickle
import shutil
import sys
import time
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, wait
from contextlib import ExitStack, closing, contextmanager
from functools import lru_cache, partial
from itertools import chain, cycle, islice
from typing import TYPE_CHECKING

from threadpoolctl import threadpool_limits

from mlpfit.models.training.evaluator import Evaluator
from mlpfit.models.training.problem import Job, Problem, Trial
from mlpfit.orchestration.execution.executor import MANY_ROWS, Executor, Guesses, LocalExecutor
from mlpfit.orchestration.execution.helper import Helper, Lane, shared_helper
from mlpfit.orchestration.execution.packing import Packer, Part, Piece, train_part
from mlpfit.orchestration.options import Running

if TYPE_CHECKING:
    from mlpfit.orchestration.execution.tune import TuneExecutor

log = logging.getLogger(__name__)
RAY_SECONDS = 10  # what starting and stopping Ray and its workers costs
LANES = 4  # cores used without Ray: a default search asks for so many topologies at a time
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
    """Trains on a thread and a few helpers, and moves to a local Ray once that will save time."""

    def __init__(self, problem: Problem, running: Running, expected: int) -> None:
        from joblib import cpu_count  # it knows a container's limit

        super().__init__()
        self._problem, self._running, self._expected = problem, running, expected
        self._cores = cpu_count()
        self._has_gpu = running.device == "auto" and bool(shutil.which("nvidia-smi"))
        self._packer, self._spreads = Packer(problem), len(problem.inputs) >= MANY_ROWS
        self._thread = self.enter_context(closing(Lane()))
        self._helpers: list[Helper] = []
        for at in range(1, min(self._cores, LANES)):
            self._helpers.append(
                self.enter_context(closing(Helper()) if at > 1 else shared_helper())
            )
            self._helpers[-1].load(__name__)
        self._train = partial(train_part, problem.evaluator("cpu"))
        self._train_there = partial(_train_pickled, pickle.dumps(problem))
        self._here: dict[Part, Future[Trial | Piece]] = {}
        self._ray: Executor | None = None
        self._done, self._seconds = 0, 0.0  # jobs trained here, and the time waited for them
        self.push(self._finish)

    def run(self, needed: Sequence[Job], likely: Guesses) -> list[Trial]:
        while not (trials := self._collect()):
            if not self._ray and self._seconds_saved(len(needed)) > RAY_SECONDS:
                self._start_ray(chain(needed, likely()))
                continue
            if not self._ray:
                self._fill(needed)
            elif rest := list(self._not_here(needed)) if self._here else needed:
                return self._ray.run(rest, lambda: self._not_here(likely()))
            began = time.perf_counter()
            wait(self._here.values(), PATIENCE, FIRST_COMPLETED)
            self._seconds += time.perf_counter() - began
        self._done += len(trials)
        return trials

    @property
    def _lanes(self) -> list[Lane]:
        return [self._thread, *self._helpers]

    def _collect(self) -> list[Trial]:
        parts = [part for part, future in self._here.items() if future.done()]
        return list(self._packer.unpack(parts, [self._here.pop(part).result() for part in parts]))

    def _fill(self, needed: Sequence[Job]) -> None:
        idle = [lane for lane in self._lanes if lane.is_idle]
        for lane, part in zip(idle, self._parts(needed), strict=False):
            self._submit(lane, part)

    def _seconds_saved(self, needed: int) -> float:
        """How much sooner Ray would finish."""
        # A study that outruns what was expected will probably go on for a while.
        jobs_left = max(needed, self._expected - self._done, self._done / 2)
        here = jobs_left * self._seconds / (self._done + len(self._lanes))
        return here if self._has_gpu else here * (1 - len(self._lanes) / self._cores)

    def _start_ray(self, jobs: Iterable[Job]) -> None:
        """Start Ray while the lanes go on with these jobs."""
        log.warning("Starting Ray, as the work that is left will take less time on it.")
        count = math.ceil(RAY_SECONDS * (self._done + 1) / self._seconds)
        for lane, part in zip(cycle(self._lanes), self._parts(islice(jobs, count))):
            self._submit(lane, part)
        self._ray = self.enter_context(_on_ray(self._problem, self._running)).start()
        self._here = {part: future for part, future in self._here.items() if not future.cancel()}

    def _parts(self, jobs: Iterable[Job]) -> Iterator[Part]:
        return (part for part in self._packer.parts(jobs, self._spreads) if part not in self._here)

    def _submit(self, lane: Lane, part: Part) -> None:
        train = self._train if lane is self._thread else self._train_there
        self._here[part] = lane.submit(partial(train, part))

    def _not_here(self, jobs: Iterable[Job]) -> Iterator[Job]:
        here = {part.job for part in self._here}
        return (job for job in jobs if job not in here)

    def _finish(self, fault: type[BaseException] | None, *_: object) -> None:
        if self._done and not (self._ray or fault):
            log.warning("Trained without Ray, as starting it would not have saved time.")


def _train_pickled(problem: bytes, part: Part) -> Trial | Piece:
    return train_part(_evaluator(problem), part)


@lru_cache(1)  # it keeps the coded folds
def _evaluator(problem: bytes) -> Evaluator:
    return pickle.loads(problem).evaluator("cpu")


def _on_ray(problem: Problem, running: Running) -> "TuneExecutor":
    from mlpfit.orchestration.execution.tune import TuneExecutor

    return TuneExecutor(problem, running)
