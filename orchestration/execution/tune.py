"""The executor that trains jobs as the trials of one Ray Tune experiment."""

import gc
import logging
import pickle
import re
import warnings
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from queue import SimpleQueue
from tempfile import TemporaryDirectory
from threading import Thread
from typing import Any, Self

from ray import tune
from ray.tune.experiment import Trial as TuneTrial
from ray.tune.schedulers import FIFOScheduler

from mlpfit.models.training.problem import Job, Problem, Trial
from mlpfit.orchestration.execution.dispatcher import Demand, Dispatcher, result_of
from mlpfit.orchestration.execution.executor import Devices, Guesses, describe
from mlpfit.orchestration.execution.overrides import attribute, environment
from mlpfit.orchestration.execution.packing import Packer, Part, train_part
from mlpfit.orchestration.execution.ray_private import (
    keep_idle_actors,
    keep_starting_actors,
    kill_actor_of,
    no_callback_census,
)
from mlpfit.orchestration.execution.ray_session import ray_session
from mlpfit.orchestration.execution.slots import RESOURCES, Slots
from mlpfit.orchestration.options import Running

TUNE_SETTINGS = {
    "RAY_AIR_NEW_OUTPUT": "0",
    "TUNE_DISABLE_AUTO_CALLBACK_LOGGERS": "1",
    "TUNE_DISABLE_SIGINT_HANDLER": "1",  # it would wait for running trials
    "TUNE_GLOBAL_CHECKPOINT_S": "1000000",  # its snapshots grow with the trials and go unused
    "TUNE_MAX_PENDING_TRIALS_PG": "10000",  # the dispatcher does the limiting
}


class TuneExecutor(ExitStack):
    """Starts Ray when it is first asked for a trial, and keeps its actors until it is closed.

    Tune wants to run the loop and so does the study, so Tune gets a thread. The two take turns:
    after a result, Tune waits for the study's next demand before it fills the free slot.
    """

    def __init__(self, problem: Problem, running: Running) -> None:
        super().__init__()
        self._problem, self._running = problem, running
        self._demands: SimpleQueue[Demand | None] = SimpleQueue()
        self._results: SimpleQueue[list[Trial] | BaseException] = SimpleQueue()
        self._started = False

    def start(self) -> Self:
        """Start or join Ray, unless that has been done."""
        self.enter_context(ray_session(self._running.address, self._running.jobs))
        return self

    def run(self, needed: Sequence[Job], likely: Guesses) -> list[Trial]:
        if self._started:
            self._demands.put(Demand(needed, likely))
        else:
            self._started = True
            self.start().enter_context(self._experiment(Demand(needed, likely)))
        if isinstance(result := self._results.get(), BaseException):
            raise result
        return result

    def _deliver(self, trials: list[Trial]) -> Demand | None:
        self._results.put(trials)
        return self._demands.get()

    @contextmanager
    def _experiment(self, demand: Demand) -> Iterator[None]:
        dispatcher = Dispatcher(demand, self._deliver, Slots(self._running), Packer(self._problem))
        logger = logging.getLogger("ray.tune")
        with (
            TemporaryDirectory(prefix="mlpfit-") as storage,
            environment(TUNE_SETTINGS),
            no_callback_census(),
            keep_idle_actors(),
            keep_starting_actors(),
            attribute(logger, "propagate", False),
            attribute(logger, "handlers", [logging.NullHandler()]),
            warnings.catch_warnings(action="ignore"),
        ):
            thread = Thread(target=self._tune, args=(dispatcher, storage), daemon=True)
            thread.start()
            try:
                yield
            finally:
                dispatcher.demand = None
                self._demands.put(None)
                thread.join()

    def _tune(self, dispatcher: Dispatcher, storage: str) -> None:
        try:
            tune.Tuner(
                tune.with_parameters(Worker, problem=self._problem),
                tune_config=tune.TuneConfig(
                    search_alg=dispatcher,
                    scheduler=InOrder(),
                    num_samples=-1,
                    reuse_actors=True,
                    trial_dirname_creator=lambda trial: trial.trial_id,
                ),
                run_config=tune.RunConfig(
                    storage_path=storage,
                    verbose=0,
                    callbacks=[Supervisor(dispatcher)],
                    checkpoint_config=tune.CheckpointConfig(checkpoint_at_end=False),
                ),
            ).fit()
            raise dispatcher.fault or RuntimeError("Tune ended before the study did.")
        except BaseException as fault:  # a study that is still waiting raises it
            self._results.put(fault)


class Worker(tune.Trainable):
    """One slot. It gets the data once, and keeps its folds from trial to trial."""

    @classmethod
    def default_resource_request(cls, config: dict[str, Any]) -> tune.PlacementGroupFactory:
        return tune.PlacementGroupFactory([{RESOURCES[config["device"]]: 1}])

    def setup(self, config: dict[str, Any], problem: Problem) -> None:  # type: ignore[override]
        gc.freeze()  # the libraries' objects are many, and none of them is garbage
        self._devices = Devices(problem)

    def reset_config(self, new_config: dict[str, Any]) -> bool:
        return True

    def step(self) -> dict[str, Any]:
        parts: list[Part] = pickle.loads(self.config["parts"])
        if self.config["device"] == "cpu":
            evaluator = self._devices.evaluator("cpu")
            return result_of([train_part(evaluator, part) for part in parts])
        try:
            if not parts:
                self._devices.prove_gpu()
            return result_of(self._devices.on_gpu([part.job for part in parts]))
        except Exception as fault:
            return {"fault": describe(fault), "done": True}


class Supervisor(tune.Callback):
    """Reports deaths to the dispatcher, and ends Tune and its guesses with the study."""

    def __init__(self, dispatcher: Dispatcher) -> None:
        self._dispatcher = dispatcher

    def on_trial_start(
        self, iteration: int, trials: list[TuneTrial], trial: TuneTrial, **_: Any
    ) -> None:
        self._dispatcher.started.add(trial.trial_id)

    def on_trial_error(
        self, iteration: int, trials: list[TuneTrial], trial: TuneTrial, **_: Any
    ) -> None:
        trace = Path(trial.error_file).read_text() if trial.error_file else ""
        causes = re.findall(r"^\w+Error: .*", trace, re.MULTILINE)
        cause = causes[-1] if causes else "killed, perhaps for lack of memory"
        self._dispatcher.lost(trial.trial_id, cause)

    def on_step_end(self, iteration: int, trials: list[TuneTrial], **_: Any) -> None:
        if not self._dispatcher.demand:
            for trial in trials:
                if not trial.is_finished():
                    kill_actor_of(trial)
            # After a regular end, Tune would take seconds to store and reread every result.
            raise self._dispatcher.fault or RuntimeError("The study has ended.")


class InOrder(FIFOScheduler):
    """Tune starts pending trials in order anyway. Its default looks through all that ever ran."""

    def choose_trial_to_run(self, tune_controller: Any) -> None:
        return None
