"""A study: one table, split once, with a journal that any number of searches share."""

import hashlib
import math
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import chain, islice, zip_longest

import pandas as pd

from mlpfit.errors import MlpfitError
from mlpfit.models.data.splits import make_folds, set_test_aside
from mlpfit.models.data.table import Table
from mlpfit.models.fitted.committee import choose_members
from mlpfit.models.fitted.model import Model
from mlpfit.models.training.problem import Job, Problem, Trial
from mlpfit.orchestration.journal import Journal
from mlpfit.orchestration.options import Settings
from mlpfit.orchestration.plan import Demand, Plan
from mlpfit.orchestration.start import settings_for, table_for
from mlpfit.searchers.engine import Search
from mlpfit.space import Candidate


class Study:
    def __init__(self, table: Table, settings: Settings, start: Model | None = None) -> None:
        if start:
            table, settings = table_for(start, table), settings_for(start, settings)
        self.table, self.settings = table, settings
        self.space = settings.grid.space()
        self.seed = settings.running.seed
        self.split = set_test_aside(
            table, settings.splitting, self.seed, start.rows_seen if start else ""
        )
        inputs = table.inputs.iloc[self.split.train].reset_index(drop=True)
        for name in inputs.select_dtypes("category"):  # a level of test rows alone is unseen
            inputs[name] = inputs[name].cat.remove_unused_categories()
        self.problem = Problem(
            inputs,
            table.targets.iloc[self.split.train].reset_index(drop=True),
            make_folds(table, self.split.train, settings.splitting, self.seed),
            settings.training,
            self.seed,
            measure_signal="snrf" in settings.searchers,
            start=start,
        )
        self.journal = Journal()
        self.used: dict[Candidate, Trial] = {}  # what searches asked for, unlike guesses ahead
        self.watchers: list[Callable[[Trial], None]] = []  # told of each of those, once
        self._guessed_members: dict[int, list[Candidate]] = {}
        self._deadline = time.monotonic() + (settings.running.time_limit or math.inf)

    @property
    def data_hash(self) -> str:
        table, start = self.table, self.problem.start
        roles = {"group": table.groups, "time": table.times, "test": table.is_test}
        rows = table.inputs, table.targets, pd.DataFrame(roles, index=table.inputs.index)
        digest = hashlib.sha256(start.model_dump_json().encode() if start else b"")
        for frame in rows:
            for name, column in frame.items():
                is_number = column.dtype.kind in "biuf"
                cells = column.to_numpy("<f8").tobytes() if is_number else column.to_json().encode()
                digest.update(str(name).encode() + cells)
        return digest.hexdigest()

    @property
    def split_hash(self) -> str:
        held = [self.split.held, *(fold.held for fold in self.problem.folds)]
        return hashlib.sha256(str([rows.tolist() for rows in held]).encode()).hexdigest()

    def explore(self, searches: Sequence[Search], ends_with_model: bool = True) -> Plan[None]:
        """Advance all the searches together, until each has stopped or the time is up."""
        waiting = {search: self._advance(search) for search in searches}

        def likely() -> Iterator[Job]:
            guesses = zip_longest(*(search.likely() for search in searches))
            ahead = map(Job, filter(None, chain.from_iterable(guesses)))
            for job in chain(ahead, self._likely_refits() if ends_with_model else ()):
                if job not in self.journal.trials:
                    yield job

        while any(waiting.values()) and not self._out_of_time():
            needed: dict[Candidate, Job] = {}
            for jobs in waiting.values():
                needed |= jobs
            trials = yield from self._train(Demand(list(needed.values()), likely))
            for search, jobs in waiting.items():
                self._use(trial.candidate for trial in trials if jobs.pop(trial.candidate, None))
                if not jobs and not search.stop:
                    waiting[search] = self._advance(search)
        for search in searches:
            search.cut_short(self.journal.outcomes)
        if all(trial.outcome.failed for trial in self.used.values()):
            error = next(iter(self.used.values())).error
            raise MlpfitError(f"All {len(self.used)} trials failed, so there is no model: {error}.")

    def refit(self, candidates: Sequence[Candidate]) -> Plan[list[Trial]]:
        """These topologies' networks, trained on all the training rows."""
        if not self.problem.needs_refit:
            return [self.journal[candidate] for candidate in candidates]
        jobs = [self.journal[candidate].refit_job() for candidate in candidates]
        jobs.sort(key=lambda job: -self.journal.outcomes[job.candidate].weights)  # longest first
        while missing := [job for job in jobs if job not in self.journal.trials]:
            yield from self._train(Demand(missing))
        refits = [self.journal.trials[Job(candidate, refit=True)] for candidate in candidates]
        if all(trial.outcome.failed for trial in refits):
            raise MlpfitError(
                f"The final training failed, so there is no model: {refits[0].error}."
            )
        return [trial for trial in refits if not trial.outcome.failed]

    def members(self, tried: Iterable[Candidate], best: Candidate | None = None) -> list[Candidate]:
        """The committee's topologies. A search with a rule of its own may say which is `best`."""
        sound = (self.journal[cell] for cell in tried if not self.journal.outcomes[cell].failed)
        ranked = sorted(sound, key=lambda t: (t.candidate != best, t.outcome, str(t.candidate)))
        return [trial.candidate for trial in choose_members(self.problem, ranked)] if ranked else []

    def _train(self, demand: Demand) -> Plan[list[Trial]]:
        trials = yield demand
        for trial in trials:
            self.journal.add(trial)
        return trials

    def _advance(self, search: Search) -> dict[Candidate, Job]:
        known, before = self.journal.outcomes, len(search.seen)
        missing = search.advance(known)
        self._use(chain(islice(search.seen, before, None), filter(known.get, search.asked)))
        return {candidate: Job(candidate) for candidate in missing}

    def _use(self, candidates: Iterable[Candidate]) -> None:
        for candidate in candidates:
            if candidate not in self.used:
                self.used[candidate] = self.journal[candidate]
                for watcher in self.watchers:
                    watcher(self.used[candidate])

    def _likely_refits(self) -> Iterator[Job]:
        if self.problem.needs_refit:
            if len(self.used) not in self._guessed_members:  # idle slots ask ten times a second
                self._guessed_members = {len(self.used): self.members(self.used)}
            for cell in self._guessed_members[len(self.used)]:
                yield self.journal[cell].refit_job()

    def _out_of_time(self) -> bool:
        late = time.monotonic() > self._deadline
        return late and any(not trial.outcome.failed for trial in self.used.values())
