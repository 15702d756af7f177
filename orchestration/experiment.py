"""Carrying out a plan as one Ray Tune experiment, on actors that live as long as it does."""

import gc
import logging
import re
import warnings
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any
from unittest.mock import patch

import ray
from ray import tune
from ray.tune.experiment import Trial
from ray.tune.schedulers import FIFOScheduler

from mlpfit.models.training.problem import Problem
from mlpfit.orchestration.dispatcher import Dispatcher
from mlpfit.orchestration.options import Running
from mlpfit.orchestration.plan import Demand, Plan, T
from mlpfit.orchestration.ray_session import environment
from mlpfit.orchestration.slots import RESOURCES, Slots, keep_starting_actors

TUNE_SETTINGS = {
    "RAY_AIR_NEW_OUTPUT": "0",
    "TUNE_DISABLE_AUTO_CALLBACK_LOGGERS": "1",
    "TUNE_DISABLE_SIGINT_HANDLER": "1",  # it would wait for running trials
    "TUNE_GLOBAL_CHECKPOINT_S": "1000000",  # its snapshots grow with the trials and go unused
    "TUNE_MAX_PENDING_TRIALS_PG": "10000",  # the dispatcher does the limiting
}


class Worker(tune.Trainable):
    """One slot. It gets the data once, and keeps its folds from trial to trial."""

    @classmethod
    def default_resource_request(cls, config: dict[str, Any]) -> tune.PlacementGroupFactory:
        return tune.PlacementGroupFactory([{RESOURCES[config["device"]]: 1}])

    def setup(self, config: dict[str, Any], problem: Problem) -> None:  # type: ignore[override]
        gc.disable()  # importing torch makes a great many objects, and none of them is garbage
        self._evaluate = problem.evaluator(config["device"])
        gc.freeze()
        gc.enable()

    def reset_config(self, new_config: dict[str, Any]) -> bool:
        return True

    def step(self) -> dict[str, Any]:
        return {"trials": self._evaluate(self.config["jobs"]), "done": True}


class Supervisor(tune.Callback):
    """Reports deaths to the dispatcher, and ends guesses that are still training at the end."""

    def __init__(self, dispatcher: Dispatcher) -> None:
        self._dispatcher = dispatcher

    def on_trial_error(self, iteration: int, trials: list[Trial], trial: Trial, **_: Any) -> None:
        trace = Path(trial.error_file).read_text() if trial.error_file else ""
        causes = re.findall(r"^\w+Error: .*", trace, re.MULTILINE)
        cause = causes[-1] if causes else "killed, perhaps for lack of memory"
        self._dispatcher.lost(trial.trial_id, f"the worker kept failing ({cause})")

    def on_step_end(self, iteration: int, trials: list[Trial], **_: Any) -> None:
        if self._dispatcher.done:
            for trial in trials:
                if not trial.is_finished() and trial.temporary_state.ray_actor:
                    ray.kill(trial.temporary_state.ray_actor)


class InOrder(FIFOScheduler):
    """Tune starts pending trials in order anyway. Its default looks through all that ever ran."""

    def choose_trial_to_run(self, tune_controller: Any) -> None:
        return None


class WhenDone(tune.Stopper):
    def __init__(self, dispatcher: Dispatcher) -> None:
        self._dispatcher = dispatcher

    def __call__(self, trial_id: str, result: dict[str, Any]) -> bool:
        return False

    def stop_all(self) -> bool:
        return self._dispatcher.done


def run_experiment(plan: Plan[T], demand: Demand, problem: Problem, running: Running) -> T:
    """Go on from the plan's first demand, in the current Ray session."""
    dispatcher = Dispatcher(plan, demand, Slots(running), keeps_gpus=running.device == "cuda")
    logger = logging.getLogger("ray.tune")
    with (
        TemporaryDirectory(prefix="mlpfit-") as storage,
        environment(TUNE_SETTINGS),
        keep_starting_actors(),
        patch.object(logger, "propagate", False),
        patch.object(logger, "handlers", [logging.NullHandler()]),
        warnings.catch_warnings(action="ignore"),
    ):
        tune.Tuner(
            tune.with_parameters(Worker, problem=problem),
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
                stop=WhenDone(dispatcher),
                callbacks=[Supervisor(dispatcher)],
                checkpoint_config=tune.CheckpointConfig(checkpoint_at_end=False),
            ),
        ).fit()
    if dispatcher.fault:
        raise dispatcher.fault
    return dispatcher.answer
