"""The engine that runs any strategy: it owns repeats, the budget, stalls and the trace."""

import math
from collections.abc import Callable, Generator, Iterable, Iterator, Mapping, Sequence
from random import Random
from typing import Any, Literal

from mlpfit.space import Candidate, Outcome, Space

Steps = Generator[Sequence[Candidate], list[Outcome], None]
"""Yields batches of candidates and is sent their outcomes."""
Strategy = Callable[["Search"], Steps]
Stop = Literal["finished", "budget", "exhausted", "goal", "stalled", "time", "settled"]

STALL_LIMIT = 10_000  # batches in a row without a new candidate


def warm_started(strategy: Strategy, cells: Sequence[Candidate]) -> Strategy:
    """The strategy, begun once these cells have their outcomes."""

    def steps(search: "Search") -> Steps:
        yield cells
        yield from strategy(search)

    return steps if cells else strategy


class Search:
    """One run of a strategy. Its course depends on the seed and the outcomes alone.

    So a search is restored by making a new one and advancing it over the same outcomes.
    A strategy reads `space`, `rng` and `seen`, and may set `path`, `hints` and `rank`.
    """

    def __init__(
        self,
        strategy: Strategy,
        space: Space,
        seed: int = 0,
        budget: int | None = None,
        goal: float = -math.inf,
        settled: Callable[["Search"], bool] | None = None,
    ) -> None:
        self.space, self.seed = space, seed
        self.rng = Random(seed)
        self.seen: dict[Candidate, Outcome] = {}  # in the order first asked for
        self.moves: list[int] = []  # for each of those, the batch that asked, from 1
        self.path: list[Candidate] = []  # where a local search has stood
        self.hints: Iterable[Candidate] = ()  # what the strategy expects to ask for next
        self.rank: Callable[[Candidate], Any] = self.seen.__getitem__  # the lowest is the best
        self.stop: Stop | None = None
        self.budget = min(budget or space.size, space.size)
        self._goal, self._settled = goal, settled
        self._steps = strategy(self)
        self._batches = 0
        self._batch: Sequence[Candidate] = ()
        self.asked: list[Candidate] = []  # the untried part of that batch, within the budget
        self._resume(None)

    @property
    def best(self) -> Candidate:
        return min(self.seen, key=self.rank)

    def untried(self) -> Candidate:
        """A random candidate with no outcome yet. A strategy is only resumed while one exists."""
        while (candidate := self.space.draw(self.rng)) in self.seen:
            pass
        return candidate

    def start(self) -> Candidate:
        """Where a local search begins: at the best cell of a warm start, later at untried ones."""
        return self.best if self.seen and not self.path else self.untried()

    def sample(self, count: int) -> list[Candidate]:
        """So many different untried candidates, or all that are left, in random order."""
        count = min(count, self.space.size - len(self.seen))
        drawn: dict[Candidate, None] = {}
        while len(drawn) < count:
            drawn[self.untried()] = None
        return list(drawn)

    def advance(self, known: Mapping[Candidate, Outcome]) -> list[Candidate]:
        """Go as far as the known outcomes allow, and return the candidates needed to go on."""
        while not self.stop:
            if missing := [candidate for candidate in self.asked if candidate not in known]:
                return missing
            self._absorb(known)
            self.stop = self._reason_to_stop()
            if not self.stop:
                self._resume([self.seen[candidate] for candidate in self._batch])
        return []

    def cut_short(self, known: Mapping[Candidate, Outcome]) -> None:
        """Stop now, keeping what is known of the unfinished batch."""
        if not self.stop:
            self._absorb(known)
            self.stop = "time"

    def likely(self) -> Iterator[Candidate]:
        """Untried candidates that may be needed next, likeliest first, for idle workers."""
        if self.stop or len(self.seen) + len(self.asked) >= self.budget:
            return
        yield from (cell for cell in self.hints if cell not in self.seen)
        outwards, met = list(self._batch), set(self._batch)
        for centre in outwards:
            for cell in self.space.neighbours(centre):
                if cell not in met:
                    met.add(cell)
                    outwards.append(cell)
                    if cell not in self.seen:
                        yield cell

    def _absorb(self, known: Mapping[Candidate, Outcome]) -> None:
        self.seen.update((cell, known[cell]) for cell in self.asked if cell in known)
        self.moves += [self._batches] * (len(self.seen) - len(self.moves))

    def _resume(self, outcomes: list[Outcome] | None) -> None:
        try:
            self._batch = next(self._steps) if outcomes is None else self._steps.send(outcomes)
        except StopIteration:
            self.stop = "finished"
            return
        self._batches += 1
        new = [candidate for candidate in dict.fromkeys(self._batch) if candidate not in self.seen]
        self.asked = new[: self.budget - len(self.seen)]

    def _reason_to_stop(self) -> Stop | None:
        if any(self.seen[candidate].loss <= self._goal for candidate in self.asked):
            return "goal"
        if len(self.seen) == self.budget:
            return "exhausted" if self.budget == self.space.size else "budget"
        if self._batches - (self.moves[-1] if self.moves else 0) > STALL_LIMIT:
            return "stalled"
        if self.asked and self._settled and self._settled(self):
            return "settled"
        return None
