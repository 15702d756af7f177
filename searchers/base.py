"""What the Tune searchers share: a strategy, run on a user's `param_space`."""

import json
import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, ClassVar

from ray.tune.result import DEFAULT_METRIC

from mlpfit.errors import InputError
from mlpfit.searchers.adapter import Adapter, Assignment
from mlpfit.searchers.catalogue import configure
from mlpfit.searchers.domains import DEFAULT_GRID, Domains, has_domains
from mlpfit.searchers.engine import Search
from mlpfit.space import FAILED, Candidate, Outcome


class StrategySearcher(Adapter[Candidate]):
    """Suggests the cells that a strategy asks for, each once, and in the same order every run.

    Args:
        space: A discrete `param_space`. Without one, the Tuner's is searched, or else the default
            grid of `l1` and `l2`.
        metric: The reported value to optimise, unless the Tuner names it.
        mode: "min" or "max", unless the Tuner says.
        seed: Decides every random choice.
    """

    strategy: ClassVar[str]

    def __init__(
        self,
        space: Mapping[str, Any] | None = None,
        metric: str | None = None,
        mode: str | None = None,
        seed: int = 0,
    ) -> None:
        if mode not in (None, "min", "max"):
            raise InputError(f"mode must be 'min' or 'max', not {mode!r}.")
        super().__init__(metric=metric, mode=mode)
        self._configure()
        self._seed = seed
        self._has_own_space = bool(space)
        self._domains = Domains(space or DEFAULT_GRID)
        self._known: dict[Candidate, Outcome] = {}
        self._interrupted: dict[str, list[Candidate]] = {}  # running when the state was saved
        self._search: Search | None = None

    def _configure(self, **settings: object) -> None:
        self._strategy = configure(self.strategy, settings)

    def set_search_properties(
        self, metric: str | None, mode: str | None, config: dict, **spec: Any
    ) -> bool:
        self._metric, self._mode = self._metric or metric, self._mode or mode
        if has_domains(config):
            if self._has_own_space:
                return False
            self._domains, self._search = Domains(config), None
        return True

    def needed(self) -> Sequence[Candidate] | None:
        if not self.mode:
            raise InputError(f"Give {type(self).__name__} a metric and a mode, 'min' or 'max'.")
        self._search = self._search or Search(self._strategy, self._domains.space, self._seed)
        return self._search.advance(self._known) or None

    def likely(self) -> Iterable[Candidate]:
        return ()  # every trial counts against a user's num_samples

    def assign(
        self, waiting: Iterator[Candidate], guesses: Iterator[Candidate]
    ) -> Assignment[Candidate] | None:
        cell = next(waiting, None)
        return None if cell is None else ([cell], self._domains.config(cell))

    def record(self, tasks: list[Candidate], result: dict[str, Any] | None) -> None:
        self._known.setdefault(tasks[0], self._outcome(result or {}))

    def on_trial_complete(
        self, trial_id: str, result: dict | None = None, error: bool = False
    ) -> None:
        if trial_id in self._interrupted:
            self.running.setdefault(trial_id, self._interrupted.pop(trial_id))
        super().on_trial_complete(trial_id, result, error)

    def save(self, checkpoint_path: str) -> None:
        state = {
            "seed": self._seed,
            "known": [(cell, vars(outcome)) for cell, outcome in self._known.items()],
            "running": {
                trial: cell for trial, [cell] in (self._interrupted | self.running).items()
            },
        }
        Path(checkpoint_path).write_text(json.dumps(state))

    def restore(self, checkpoint_path: str) -> None:
        """Replay the saved outcomes.

        A trial that was running may still report. As it may never do so, its cell is also
        suggested again if it is still needed, and the first result counts.
        """
        state = json.loads(Path(checkpoint_path).read_text())
        self._seed = state["seed"]
        self._known = {Candidate(cell): Outcome(**outcome) for cell, outcome in state["known"]}
        self._interrupted = {trial: [Candidate(cell)] for trial, cell in state["running"].items()}
        self.running, self._search = {}, None

    def __getstate__(self) -> dict[str, Any]:
        # The Tuner pickles its searcher. A generator cannot be pickled, but it can be replayed.
        return vars(self) | {"_search": None}

    def _outcome(self, result: Mapping[str, Any]) -> Outcome:
        loss = _number(result.get(self.metric or DEFAULT_METRIC))
        if not math.isfinite(loss):
            return FAILED
        metrics = {"signal": _number(result["signal"])} if "signal" in result else {}
        return Outcome(loss if self.mode == "min" else -loss, metrics=metrics)


def _number(reported: Any) -> float:
    try:
        return float(reported)
    except (TypeError, ValueError):
        return math.nan
