"""The Tune searcher of a study: it packs the study's jobs into trials for the cluster's slots."""

import math
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import islice
from typing import Any, NamedTuple

from mlpfit.errors import MlpfitError
from mlpfit.models.training.problem import Job, Trial
from mlpfit.models.training.scoring import failed
from mlpfit.orchestration.execution.executor import Guesses
from mlpfit.orchestration.execution.slots import Slots
from mlpfit.searchers.adapter import Adapter, Assignment

ATTEMPTS = 4  # a job whose worker dies this often counts as failed
GPU_WORTH = 100  # in CPU cores, when it is given whole batches
GPU_BATCH = range(32, 513)  # fewer topologies would take about as long


class Demand(NamedTuple):
    needed: Sequence[Job]
    likely: Guesses


class Dispatcher(Adapter[Job]):
    """Gives each free slot the jobs that are needed, or else likely ones.

    Guessing keeps the actors alive, as Tune ends those for which it gets no suggestion.
    `deliver` is given finished trials, and returns the next demand or None at the end.
    """

    def __init__(
        self,
        demand: Demand,
        deliver: Callable[[list[Trial]], Demand | None],
        slots: Slots,
        keeps_gpus: bool,
    ) -> None:
        super().__init__()
        self.demand: Demand | None = demand
        self.fault: MlpfitError | None = None
        self._deliver, self._slots, self._keeps_gpus = deliver, slots, keeps_gpus
        self._devices: dict[Job, str] = {}  # of the running trials, by their first job
        self._deaths: Counter[Job] = Counter()
        self._has_worked = False

    def needed(self) -> Sequence[Job] | None:
        return self.demand.needed if self.demand else None

    def likely(self) -> Iterable[Job]:
        return self.demand.likely() if self.demand else ()

    def assign(self, waiting: Iterator[Job], guesses: Iterator[Job]) -> Assignment[Job] | None:
        taken = Counter(self._devices.values())
        free = {device: count - taken[device] for device, count in self._slots.counts().items()}
        for device in free:
            if free[device] + self._slots.queue(device) <= 0:
                continue
            if device == "cuda":
                backlog = list(waiting)
                waiting, size = iter(backlog), _gpu_share(len(backlog), free)
            else:
                size = 1
            jobs = dict.fromkeys(islice(waiting, size))
            while free[device] > 0 and len(jobs) < size and (guess := next(guesses, None)):
                jobs[guess] = None
            if jobs:
                self._devices[next(iter(jobs))] = device
                return list(jobs), {"device": device, "jobs": list(jobs)}
        return None

    def record(self, tasks: list[Job], result: dict[str, Any] | None) -> None:
        device = self._devices.pop(tasks[0])
        if not (self.demand and result):
            return
        self._has_worked = True
        trials = result["trials"].copy()
        result["trials"].clear()  # Tune keeps every result, and writes it to disk
        if trials[0].device != device and not self._keeps_gpus and device in self._slots.devices:
            self._slots.devices.remove(device)  # torch cannot use these GPUs
        self.demand = self._deliver(trials)

    def lost(self, jobs: list[Job], why: str) -> None:
        """Note that the worker of these jobs died. They are still needed, so they go out again."""
        self._deaths.update(jobs)
        hopeless = [failed(job, why) for job in jobs if self._deaths[job] >= ATTEMPTS]
        if not (self.demand and hopeless):
            return
        if self._has_worked:
            self.demand = self._deliver(hopeless)
        else:  # the fault is the cluster's, so the journal must not blame the topology
            self.demand, self.fault = None, MlpfitError(f"No trial could run: {why}.")

    # Tune stores its searcher, but here the journal is what a run resumes from.
    def __getstate__(self) -> dict:
        return {}

    def save(self, checkpoint_path: str) -> None:
        pass


def _gpu_share(waiting: int, free: dict[str, int]) -> int:
    """How many of the waiting jobs one GPU takes, so that all free slots finish together."""
    rivals = max(free["cuda"], 1) + max(free.get("cpu", 0), 0) / GPU_WORTH
    return min(max(math.ceil(waiting / rivals), GPU_BATCH[0]), GPU_BATCH[-1])
