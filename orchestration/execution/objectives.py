"""Calling a user's own objective, in this process or as Ray tasks."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from itertools import islice
from typing import Any

from mlpfit.orchestration.options import Running
from mlpfit.space import Candidate

Objective = Callable[[dict[str, Any]], Any]
Caller = Callable[[Mapping[Candidate, dict[str, Any]]], Iterator[tuple[Candidate, Any]]]
"""Takes configurations, and yields each one's answer, or its exception, as it comes."""


@contextmanager
def caller_for(objective: Objective, running: Running) -> Iterator[Caller]:
    if running.jobs == 1 and not running.address:
        yield lambda configs: ((cell, _call(objective, c)) for cell, c in configs.items())
        return
    import ray

    from mlpfit.orchestration.execution.ray_session import ray_session

    with ray_session(running.address, running.jobs):
        task = partial(ray.remote(_call).remote, ray.put(objective))

        def on_ray(configs: Mapping[Candidate, dict[str, Any]]) -> Iterator[tuple[Candidate, Any]]:
            waiting, started = iter(configs), dict[Any, Candidate]()
            while True:
                free = (running.jobs or len(configs)) - len(started)
                started |= {task(configs[cell]): cell for cell in islice(waiting, free)}
                if not started:
                    return
                [done], _ = ray.wait(list(started))
                try:
                    yield started[done], ray.get(done)
                except ray.exceptions.WorkerCrashedError as error:
                    yield started[done], error
                del started[done]

        yield on_ray


def _call(objective: Objective, config: dict[str, Any]) -> Any:
    try:
        return objective(config)
    except Exception as error:
        return RuntimeError(repr(error))  # plain, as not every exception survives the way back
