"""What the Tune searchers share: a strategy, run on a user's `param_space`."""

import json
import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from heapq import nsmallest
from itertools import chain
from pathlib import Path
from random import Random
from typing import Any, ClassVar

from ray.tune.result import DEFAULT_METRIC

from mlpfit.errors import InputError
from mlpfit.searchers.adapter import Adapter, Assignment
from mlpfit.searchers.catalogue import configure
from mlpfit.searchers.domains import DEFAULT_GRID, Domains, has_domains
from mlpfit.searchers.engine import Search, warm_started
from mlpfit.searchers.pacing import Pacer, lift_limit, reset_limit
from mlpfit.space import Candidate, Outcome

LEADERS = 32  # spare workers try the neighbours of so many of the best cells

Config = Mapping[str, Any]


class StrategySearcher(Adapter[Candidate]):
    """Suggests the cells that a strategy asks for, each once.

    While Tune runs no more trials at once than the strategy's batch holds, the suggestions depend
    on the seed and the scores alone. Once it runs more, spare workers try cells near the best.

    Args:
        space: A `param_space`. Without one, the Tuner's is searched, or else the default grid of
            `l1` and `l2`.
        metric: The reported value to optimise, unless the Tuner names it.
        mode: "min" or "max", unless the Tuner says.
        seed: Decides every random choice.
        points_to_evaluate: Configurations to try first. Any value left out is drawn at random.
    """

    strategy: ClassVar[str]
    uses_spare_workers: ClassVar[bool] = True
    _pacer: Pacer | None = None  # only inside a Tuner

    def __init__(
        self,
        space: Config | None = None,
        metric: str | None = None,
        mode: str | None = None,
        seed: int = 0,
        *,
        points_to_evaluate: Sequence[Config] | None = None,
    ) -> None:
        if mode not in (None, "min", "max"):
            raise InputError(f"mode must be 'min' or 'max', not {mode!r}.")
        if not all(isinstance(point, Mapping) for point in points_to_evaluate or ()):
            raise InputError("points_to_evaluate must be a list of configurations, each a dict.")
        super().__init__(metric=metric, mode=mode)
        self._configure()
        self._seed = seed and int(seed)  # `Random` and JSON refuse NumPy's integers
        self._has_own_space = bool(space)
        self._domains = Domains(space or DEFAULT_GRID)
        # Given points wait here, as the space and the mode may yet come from the Tuner.
        self.points = list(points_to_evaluate or ())
        self._evaluated: list[tuple[Config, float | None]] = []
        self._first: list[Candidate] = []  # the warm start
        self._known: dict[Candidate, Outcome] = {}
        self._interrupted: dict[str, list[Candidate]] = {}  # running when the state was saved
        self._search: Search | None = None
        self._widest_batch = 0
        self._has_spare_workers = self._is_limited = False

    def _configure(self, **settings: object) -> None:
        self.configured = configure(self.strategy, settings)

    def set_search_properties(
        self, metric: str | None, mode: str | None, config: dict, **spec: Any
    ) -> bool:
        self._metric, self._mode = self._metric or metric, self._mode or mode
        if has_domains(config):
            if self._has_own_space:
                return False
            self._domains, self._search = Domains(config), None
        is_in_tuner = "num_samples" in spec
        if is_in_tuner and not self._is_limited and lift_limit():
            self._pacer = Pacer()
        return True

    def set_max_concurrency(self, max_concurrent: int) -> bool:
        self._is_limited = True
        return False  # the ConcurrencyLimiter does the limiting

    def suggest(self, trial_id: str) -> Any:
        reset_limit()
        if self._pacer and not self._pacer.admits(len(self.running)):
            return None
        return super().suggest(trial_id)

    def add_evaluated_point(
        self,
        parameters: dict,
        value: float,
        error: bool = False,
        pruned: bool = False,
        intermediate_values: list[float] | None = None,
    ) -> None:
        """Take the score of a configuration that was tried elsewhere, and search on from there."""
        if self._has_own_space:
            self._domains.cell(parameters)  # refuses a stray point at once
        score = intermediate_values[-1] if value is None and intermediate_values else value
        self._evaluated.append((dict(parameters), None if error else score))

    def needed(self) -> Sequence[Candidate] | None:
        self._take_given_points()
        if not self._search:
            strategy = warm_started(self.configured, self._first)
            self._search = Search(strategy, self._domains.space, self._seed)
        needed = self._search.advance(self._known)
        self._widest_batch = max(self._widest_batch, len(self._search.asked))
        self._has_spare_workers |= len(self.running) >= self._widest_batch
        return needed or None

    def likely(self) -> Iterable[Candidate]:
        """Neighbours of the best cells, best first, and then random cells."""
        if not (self._has_spare_workers and self.uses_spare_workers):
            return
        space, known = self._domains.space, self._known
        for leader in nsmallest(LEADERS, known, key=known.__getitem__):
            yield from (cell for cell in space.neighbours(leader) if cell not in known)
        rng = Random(f"{self._seed} {len(known)} {len(self.running)}")
        drawn = (space.draw(rng) for _ in range(10 * (len(known) + len(self.running))))
        yield from (cell for cell in drawn if cell not in known)

    def assign(
        self, waiting: Iterator[Candidate], guesses: Iterator[Candidate]
    ) -> Assignment[Candidate] | None:
        cell = next(chain(waiting, guesses), None)
        return None if cell is None else ([cell], self._domains.config(cell))

    def record(self, tasks: list[Candidate], result: dict[str, Any] | None) -> None:
        reported = result or {}
        outcome = Outcome.of(reported.get(self.metric or DEFAULT_METRIC), self.mode, reported)
        self._known.setdefault(tasks[0], outcome)

    def on_trial_complete(
        self, trial_id: str, result: dict | None = None, error: bool = False
    ) -> None:
        if trial_id in self._interrupted:
            self.running.setdefault(trial_id, self._interrupted.pop(trial_id))
        # A Repeater sends the mean of its repeats, and the error of whichever finished last.
        super().on_trial_complete(trial_id, result, error and not result)

    def save(self, checkpoint_path: str) -> None:
        self._take_given_points()
        state = {
            "seed": self._seed,
            "first": self._first,
            "known": [(cell, vars(outcome)) for cell, outcome in self._known.items()],
            "running": {
                trial: cell for trial, [cell] in (self._interrupted | self.running).items()
            },
            "has_spare_workers": self._has_spare_workers,
        }
        Path(checkpoint_path).write_text(json.dumps(state))

    def restore(self, checkpoint_path: str) -> None:
        """Replay the saved outcomes.

        A trial that was running may still report. As it may never do so, its cell is also
        suggested again if it is still needed, and the first result counts.
        """
        reset_limit()
        state = json.loads(Path(checkpoint_path).read_text())
        self._seed, self._has_spare_workers = state["seed"], state.get("has_spare_workers", False)
        self._first = [Candidate(cell) for cell in state.get("first", ())]
        self._known = {Candidate(cell): Outcome(**outcome) for cell, outcome in state["known"]}
        self._interrupted = {trial: [Candidate(cell)] for trial, cell in state["running"].items()}
        self.running, self._search = {}, None
        if self._first:
            self.points, self._evaluated = [], []

    def __getstate__(self) -> dict[str, Any]:
        # The Tuner pickles its searcher. A generator cannot be pickled, but it can be replayed.
        return vars(self) | {"_search": None, "_pacer": None}

    def _take_given_points(self) -> None:
        """Begin the strategy again, from the given points and all that has been tried."""
        if not self.mode:
            raise InputError(f"Give {type(self).__name__} a metric and a mode, 'min' or 'max'.")
        if not (self.points or self._evaluated):
            return
        rng = Random(self._seed)
        points = [self._domains.cell(point, rng) for point in self.points]
        unmeasured = {"signal": math.inf}  # SNRF grows past such a point
        for config, score in self._evaluated:
            self._known[self._domains.cell(config)] = Outcome.of(score, self.mode, unmeasured)
        cells = chain(self._first, self._known, *self.running.values(), points)
        self._first = list(dict.fromkeys(cells))
        self.points, self._evaluated, self._search = [], [], None
