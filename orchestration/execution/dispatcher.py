"""The Tune searcher of a study: it hands the study's jobs to the cluster's slots."""

import math
import pickle
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from io import BytesIO
from itertools import chain
from typing import Any, NamedTuple

from mlpfit.errors import MlpfitError
from mlpfit.models.training.problem import Job, Trial
from mlpfit.models.training.scoring import failed
from mlpfit.orchestration.execution.executor import Guesses, give_up_gpu
from mlpfit.orchestration.execution.packing import Packer, Part, Piece
from mlpfit.orchestration.execution.slots import Slots
from mlpfit.searchers.adapter import Adapter, Assignment

ATTEMPTS = 4  # a job whose worker dies this often counts as failed, and so does a GPU
GPU_WORTH = 100  # in CPU cores, when it is given whole batches
GPU_BATCH = range(32, 513)  # fewer topologies would take about as long


class Demand(NamedTuple):
    needed: Sequence[Job]
    likely: Guesses


def result_of(trained: Sequence[Trial | Piece]) -> dict[str, Any]:
    """What a worker reports. It is sealed, as Tune would print it all for a log that is off."""
    return {"results": BytesIO(pickle.dumps(trained)), "done": True}


class Dispatcher(Adapter[Part]):
    """Gives each free slot the jobs that are needed, or else likely ones.

    `deliver` is given finished trials, and returns the next demand or None at the end.
    """

    def __init__(
        self,
        demand: Demand,
        deliver: Callable[[list[Trial]], Demand | None],
        slots: Slots,
        packer: Packer,
    ) -> None:
        super().__init__()
        self.demand: Demand | None = demand
        self.fault: Exception | None = None
        self.started: set[str] = set()  # the trials that have reached a worker
        self._deliver, self._slots, self._packer = deliver, slots, packer
        self._device_of: dict[str, str] = {}  # by trial
        self._proven: set[str] = set()  # the devices that have trained
        self._gpu_deaths = 0  # in a row
        self._size = 1.0  # of the next CPU trial, in jobs

    def suggest(self, trial_id: str) -> Any:
        if self.demand and not self._open_device():  # as mostly, since Tune asks after every event
            return None
        if isinstance(config := super().suggest(trial_id), dict):
            self._device_of[trial_id] = config["device"]
        return config

    def needed(self) -> Iterable[Part] | None:
        if not self.demand:
            return None
        counts = self._slots.counts()
        self._size = self._packer.size(len(self.demand.needed), counts.get("cpu") or 1)
        if counts.get("cuda"):  # it takes whole jobs only
            self._size = max(self._size, 1)
        return self._packer.parts(self.demand.needed, spread=self._size < 1)

    def likely(self) -> Iterator[Part]:
        if self.demand:
            yield from self._packer.parts(self.demand.likely(), spread=self._size < 1)

    def assign(self, waiting: Iterator[Part], guesses: Iterator[Part]) -> Assignment[Part] | None:
        if not (self.demand and (device := self._open_device())):
            return None
        counts, parts = self._slots.counts(), list[Part]()
        if self._taken(device) >= counts[device]:  # an autoscaler must not add nodes for guesses
            guesses = iter(())
        if device == "cpu":
            parts = self._for_cpu(waiting, guesses, counts[device] or 1)
        elif device in self._proven:
            whole = (part for part in chain(waiting, guesses) if part.network is None)
            parts = self._packer.pack(whole, _gpu_share(len(self.demand.needed), counts))
        is_probe = device == "cuda" and device not in self._proven  # it has no parts
        if not (parts or is_probe):
            return None
        # As bytes, since Tune copies a config many times.
        return parts, {"device": device, "parts": pickle.dumps(parts)}

    def on_trial_complete(
        self, trial_id: str, result: dict | None = None, error: bool = False
    ) -> None:
        if not error:  # `lost` is told of those, with their cause
            with self._ending_on_fault():
                super().on_trial_complete(trial_id, result)

    def record(self, tasks: list[Part], result: dict[str, Any] | None) -> None:
        if not (self.demand and result):
            return
        if fault := result.get("fault"):
            self._leave_gpus(fault)
            return
        self._proven.add(device := result["config/device"])
        if device == "cpu":
            self._packer.time(tasks, result["time_this_iter_s"])
        else:
            self._gpu_deaths = 0
        trials = list(self._packer.unpack(tasks, pickle.load(result["results"])))
        result["results"].truncate(0)  # Tune keeps every result
        if trials:
            self.demand = self._deliver(trials)

    def lost(self, trial_id: str, cause: str) -> None:
        """Note that this trial's worker died. Its parts are still needed, so they go out again."""
        pack, deaths = self.running.pop(trial_id, None), self._packer.deaths
        if pack is None or not self.demand:
            return
        if pack and self._proven and trial_id not in self.started:  # an idle worker had gone
            return
        why = f"the worker kept failing ({cause})"
        if self._device_of[trial_id] == "cuda":
            self._gpu_deaths += 1
            if self._gpu_deaths >= ATTEMPTS:
                self._leave_gpus(why)
            return
        deaths.update(pack)
        hopeless = [part for part in pack if deaths[part] >= ATTEMPTS]
        if hopeless and not self._proven:  # the journal must not blame a topology for the cluster
            self.demand, self.fault = None, MlpfitError(f"No trial could run: {why}.")
        elif trials := list(self._packer.unpack(hopeless, [failed(p.job, why) for p in hopeless])):
            self.demand = self._deliver(trials)

    def _for_cpu(self, waiting: Iterator[Part], guesses: Iterator[Part], slots: int) -> list[Part]:
        pack = self._packer.pack
        if self._size < 1:
            return pack(waiting, self._size) or pack(guesses, self._size)
        # Slots that start together get packs of different lengths, so that they do not all come
        # back at once and queue for the driver.
        share = min(0.25 + self._taken("cpu") / slots, 1)
        return pack(waiting, share * self._size) or pack(guesses, self._packer.size(slots, slots))

    def _open_device(self) -> str | None:
        for device, count in self._slots.counts().items():
            if self._taken(device) < count + self._slots.queue(device):
                return device
        return None

    def _taken(self, device: str) -> int:
        return sum(self._device_of[trial_id] == device for trial_id in self.running)

    def _leave_gpus(self, why: str) -> None:
        if "cuda" in (devices := self._slots.devices):
            with self._ending_on_fault():
                give_up_gpu(why, refuse="cpu" not in devices and "cuda" not in self._proven)
                self._slots.use(["cpu"])

    @contextmanager
    def _ending_on_fault(self) -> Iterator[None]:
        """Tune would take an exception for the trial's own, and go on."""
        try:
            yield
        except Exception as fault:
            self.demand, self.fault = None, fault

    # Tune stores its searcher, but here the journal is what a run resumes from.
    def __getstate__(self) -> dict:
        return {}

    def save(self, checkpoint_path: str) -> None:
        pass


def _gpu_share(needed: int, counts: Mapping[str, int]) -> int:
    """How many of the needed jobs one GPU takes, so that all slots finish together."""
    rivals = max(counts["cuda"], 1) + counts.get("cpu", 0) / GPU_WORTH
    return min(max(math.ceil(needed / rivals), GPU_BATCH[0]), GPU_BATCH[-1])
