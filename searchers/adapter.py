"""The Tune adapter, shared by a user's Tuner and mlpfit's own studies."""

from collections.abc import Hashable, Iterable, Iterator
from typing import Any, Generic, TypeVar

from ray.tune.search import Searcher

Task = TypeVar("Task", bound=Hashable)
Assignment = tuple[list[Task], dict[str, Any]]
"""The tasks of one Tune trial, and its config."""


class Adapter(Searcher, Generic[Task]):
    """Hands Tune the tasks that a search waits for, and then those it will probably ask for.

    No task is handed out while another trial has it. A subclass says where tasks come from, how
    they are packed into a trial, and where their results go.
    """

    def __init__(self, metric: str | None = None, mode: str | None = None) -> None:
        super().__init__(metric=metric, mode=mode)
        self.running: dict[str, list[Task]] = {}  # by trial id

    def needed(self) -> Iterable[Task] | None:
        """The tasks that the search waits for, or None once it has ended."""
        raise NotImplementedError

    def likely(self) -> Iterable[Task]:
        """Tasks that are worth doing on a worker that would be idle, the likeliest first."""
        raise NotImplementedError

    def assign(self, waiting: Iterator[Task], guesses: Iterator[Task]) -> Assignment[Task] | None:
        """Pack the next trial from these tasks, or return None to start none for now."""
        raise NotImplementedError

    def record(self, tasks: list[Task], result: dict[str, Any] | None) -> None:
        """Take the result of a trial that had these tasks. It is None if the trial failed."""
        raise NotImplementedError

    def suggest(self, trial_id: str) -> Any:
        if (needed := self.needed()) is None:
            return Searcher.FINISHED
        busy = {task for tasks in self.running.values() for task in tasks}
        waiting = (task for task in needed if task not in busy)
        guesses = (task for task in self.likely() if task not in busy)
        if not (assignment := self.assign(waiting, guesses)):
            return None
        self.running[trial_id], config = assignment
        return config

    def on_trial_complete(
        self, trial_id: str, result: dict | None = None, error: bool = False
    ) -> None:
        if trial_id in self.running:
            self.record(self.running.pop(trial_id), None if error else result)
