"""How a study talks to whatever trains for it: it yields demands and is sent finished trials."""

from collections.abc import Callable, Generator, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import TypeVar

from mlpfit.models.training.problem import Job, Problem, Trial
from mlpfit.orchestration.options import Running
from mlpfit.orchestration.ray_session import ray_session

T = TypeVar("T")


@dataclass(frozen=True)
class Demand:
    needed: Sequence[Job]  # the study cannot go on without these
    likely: Callable[[], Iterable[Job]] = tuple  # worth training on a worker that would be idle


Plan = Generator[Demand, list[Trial], T]


def run_here(plan: Plan[T], problem: Problem, device: str = "cpu") -> T:
    """Carry out a plan in this process, with the same result as on Ray."""
    evaluate = problem.evaluator(device)
    try:
        demand = next(plan)
        while True:
            jobs = demand.needed[:1] if device == "cpu" else demand.needed
            demand = plan.send(evaluate(list(jobs)))
    except StopIteration as end:
        return end.value


def run_on_ray(
    plan: Plan[T], problem: Problem, running: Running, meanwhile: Callable[[], object] = tuple
) -> T:
    """Carry out a plan as Ray Tune trials. `meanwhile` runs in a thread while the workers start."""
    try:
        demand = next(plan)
    except StopIteration as end:  # the journal had it all
        return end.value
    with ThreadPoolExecutor(1) as background, ray_session(running.address, running.jobs):
        from mlpfit.orchestration.experiment import run_experiment

        background.submit(meanwhile)
        return run_experiment(plan, demand, problem, running)
