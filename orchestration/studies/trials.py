"""A study's trials: each from the journal if it is there, and otherwise from the executor."""

import math
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import chain, islice, zip_longest

from mlpfit.errors import MlpfitError
from mlpfit.models.training.problem import Job, Trial
from mlpfit.orchestration.execution.executor import Executor, Guesses
from mlpfit.orchestration.records.journal import Journal
from mlpfit.searchers.engine import Search
from mlpfit.space import Candidate

Watcher = Callable[[Trial], None]


class Trials:
    """`watch` is told of each trial once, when a search first uses it."""

    def __init__(
        self,
        executor: Executor,
        journal: Journal | None = None,
        time_limit: float | None = None,
        watch: Watcher | None = None,
    ) -> None:
        self.used: dict[Candidate, Trial] = {}  # what searches asked for, unlike guesses ahead
        self.cut_short = False  # whether the time limit has ended a search
        self._executor, self._journal, self._watch = executor, journal or Journal(), watch
        self._deadline = time.monotonic() + (time_limit or math.inf)

    def train(self, jobs: Sequence[Job], likely: Guesses = tuple) -> list[Trial]:
        """The trials of these jobs, which start in this order. Idle workers train `likely` ones."""
        known = self._journal.trials
        while missing := [job for job in jobs if job not in known]:
            self._run(missing, likely)
        return [known[job] for job in jobs]

    def of(self, candidate: Candidate) -> Trial:
        """The trial of a candidate that a search has seen."""
        return self._journal.trials[Job(candidate)]

    def known(self, jobs: Iterable[Job]) -> list[Trial]:
        """The trials of those of these jobs that have been trained, and did not fail."""
        found = filter(None, map(self._journal.trials.get, jobs))
        return [trial for trial in found if not trial.outcome.failed]

    def search(
        self, searches: Sequence[Search], afterwards: Guesses = tuple, ends_soon: bool = False
    ) -> None:
        """Advance all the searches together, until each has stopped or the time is up.

        Idle workers train what they may ask for next, and the jobs likely `afterwards`. If the
        search `ends_soon`, those go first, and only its next batch is worth the driver's time.
        """

        def likely() -> Iterator[Job]:
            in_turn = chain.from_iterable(zip_longest(*(search.likely() for search in searches)))
            guesses = map(Job, filter(None, in_turn))
            if not ends_soon:
                return chain(guesses, afterwards())
            ahead = sum(len(search.asked) for search in searches if search.seen)
            return chain(afterwards(), islice(guesses, ahead))

        waiting = {search: self._advance(search) for search in searches}
        while any(waiting.values()) and not self._out_of_time():
            needed: dict[Job, Candidate] = {}
            for jobs in waiting.values():
                needed |= jobs
            finished = self._run(list(needed), likely)
            for search, jobs in waiting.items():
                self._use(jobs.pop(trial.job) for trial in finished if trial.job in jobs)
                if not jobs and not search.stop:
                    waiting[search] = self._advance(search)
        self.cut_short |= any(waiting.values())
        for search in searches:
            search.cut_short(self._journal.outcomes)
        if not self._any_succeeded():
            error = next(iter(self.used.values())).error
            raise MlpfitError(f"All {len(self.used)} trials failed, so there is no model: {error}.")

    def _run(self, needed: Sequence[Job], likely: Guesses) -> list[Trial]:
        known = self._journal.trials
        finished = self._executor.run(needed, lambda: (j for j in likely() if j not in known))
        for trial in finished:
            self._journal.add(trial)
        return finished

    def _advance(self, search: Search) -> dict[Job, Candidate]:
        """Take a search as far as the journal allows, and return the jobs that it waits for."""
        known, before = self._journal.outcomes, len(search.seen)
        missing = search.advance(known)
        self._use(chain(islice(search.seen, before, None), filter(known.get, search.asked)))
        return {Job(candidate): candidate for candidate in missing}

    def _use(self, candidates: Iterable[Candidate]) -> None:
        for candidate in candidates:
            if candidate not in self.used:
                self.used[candidate] = self.of(candidate)
                self._journal.mark_used(candidate)
                if self._watch:
                    self._watch(self.used[candidate])

    def _any_succeeded(self) -> bool:
        return any(not trial.outcome.failed for trial in self.used.values())

    def _out_of_time(self) -> bool:
        return time.monotonic() > self._deadline and self._any_succeeded()
