"""The Ray Tune searcher that hands a plan's jobs to the cluster's slots."""

import math
from collections import Counter
from itertools import islice
from typing import Any, Generic

from ray.tune.search import Searcher

from mlpfit.errors import MlpfitError
from mlpfit.models.training.problem import Job, Trial
from mlpfit.models.training.scoring import failed
from mlpfit.orchestration.plan import Demand, Plan, T
from mlpfit.orchestration.slots import Slots

ATTEMPTS = 4  # a job whose worker dies this often counts as failed
GPU_WORTH = 100  # in CPU cores, when it is given whole batches
GPU_BATCH = range(32, 513)  # fewer topologies would take about as long


class Dispatcher(Searcher, Generic[T]):
    """It fills idle slots with guesses at what is next, or Tune would end their actors."""

    answer: T

    def __init__(self, plan: Plan[T], demand: Demand, slots: Slots, keeps_gpus: bool) -> None:
        super().__init__()
        self.done = False
        self.fault: Exception | None = None
        self._plan, self._demand, self._slots = plan, demand, slots
        self._keeps_gpus = keeps_gpus
        self._out: dict[str, tuple[str, list[Job]]] = {}  # each Tune trial's device and jobs
        self._deaths: Counter[Job] = Counter()
        self._has_worked = False

    def suggest(self, trial_id: str) -> Any:
        if self.done:
            return Searcher.FINISHED
        taken = Counter(device for device, _ in self._out.values())
        free = {device: count - taken[device] for device, count in self._slots.counts().items()}
        for device in free:
            if free[device] + self._slots.queue(device) > 0 and (jobs := self._pick(device, free)):
                self._out[trial_id] = device, jobs
                return {"device": device, "jobs": jobs}
        return None

    def on_trial_complete(
        self, trial_id: str, result: dict | None = None, error: bool = False
    ) -> None:
        if self.done or not result:
            return
        self._has_worked = True
        device, _ = self._out.pop(trial_id)
        trials = result["trials"].copy()
        result["trials"].clear()  # Tune keeps every result, and writes it to disk
        if trials[0].device != device and not self._keeps_gpus and device in self._slots.devices:
            self._slots.devices.remove(device)  # torch cannot use these GPUs
        self._deliver(trials)

    def lost(self, trial_id: str, why: str) -> None:
        """A worker died. Its jobs are still needed, so they go out again."""
        if self.done:
            return
        _, jobs = self._out.pop(trial_id)
        self._deaths.update(jobs)
        hopeless = [failed(job, why) for job in jobs if self._deaths[job] >= ATTEMPTS]
        if hopeless and self._has_worked:
            self._deliver(hopeless)
        elif hopeless:  # the fault is the cluster's, so the journal must not blame the topology
            self.done, self.fault = True, MlpfitError(f"No trial could run: {why}.")

    def _pick(self, device: str, free: dict[str, int]) -> list[Job]:
        out = {job for _, jobs in self._out.values() for job in jobs}
        waiting = (job for job in self._demand.needed if job not in out)
        wanted = 1
        if device == "cuda":
            rivals = max(free["cuda"], 1) + max(free.get("cpu", 0), 0) / GPU_WORTH
            share = math.ceil(sum(job not in out for job in self._demand.needed) / rivals)
            wanted = min(max(share, GPU_BATCH[0]), GPU_BATCH[-1])
        jobs = dict.fromkeys(islice(waiting, wanted))
        guesses = (job for job in self._demand.likely() if job not in out)
        while free[device] > 0 and len(jobs) < wanted and (guess := next(guesses, None)):
            jobs[guess] = None
        return list(jobs)

    def _deliver(self, trials: list[Trial]) -> None:
        try:
            self._demand = self._plan.send(trials)
        except StopIteration as end:
            self.done, self.answer = True, end.value
        except Exception as fault:  # Tune would blame the trial and carry on
            self.done, self.fault = True, fault

    # Tune stores its searcher, but here the journal is what a run resumes from.
    def __getstate__(self) -> dict:
        return {}

    def save(self, checkpoint_path: str) -> None:
        pass
