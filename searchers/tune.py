"""Every strategy as a Ray Tune searcher."""

import json
import math
from collections.abc import Mapping
from pathlib import Path
from typing import Any, ClassVar

from ray.tune.result import DEFAULT_METRIC
from ray.tune.search import Searcher

from mlpfit.errors import InputError
from mlpfit.searchers.catalogue import STRATEGIES, Method, configure
from mlpfit.searchers.domains import DEFAULT_GRID, Domains, has_domains
from mlpfit.searchers.engine import Search
from mlpfit.space import FAILED, Candidate, Outcome


class StrategySearcher(Searcher):
    """Suggests the cells that a strategy asks for, each once, and in the same order every run.

    `space` is a discrete `param_space`. Without one, the Tuner's is searched, or else the default
    grid of `l1` and `l2`. Further keywords are the strategy's settings.
    """

    strategy: ClassVar[str]

    def __init__(
        self,
        space: Mapping[str, Any] | None = None,
        metric: str | None = None,
        mode: str | None = None,
        seed: int = 0,
        **settings: object,
    ) -> None:
        if mode not in (None, "min", "max"):
            raise InputError(f"mode must be 'min' or 'max', not {mode!r}.")
        super().__init__(metric=metric, mode=mode)
        self._strategy = configure(self.strategy, settings)
        self._seed = seed
        self._has_own_space = bool(space)
        self._domains = Domains(space or DEFAULT_GRID)
        self._known: dict[Candidate, Outcome] = {}
        self._running: dict[str, Candidate] = {}
        self._interrupted: dict[str, Candidate] = {}  # were running when the state was saved
        self._search: Search | None = None

    def set_search_properties(
        self, metric: str | None, mode: str | None, config: dict, **spec: Any
    ) -> bool:
        self._metric, self._mode = self._metric or metric, self._mode or mode
        if has_domains(config):
            if self._has_own_space:
                return False
            self._domains, self._search = Domains(config), None
        return True

    def suggest(self, trial_id: str) -> Any:
        if not self.mode:
            raise InputError(f"Give {type(self).__name__} a metric and a mode, 'min' or 'max'.")
        self._search = self._search or Search(self._strategy, self._domains.space, self._seed)
        needed = self._search.advance(self._known)
        running = set(self._running.values())
        for cell in needed:
            if cell not in running:
                self._running[trial_id] = cell
                return self._domains.config(cell)
        return None if needed else Searcher.FINISHED

    def on_trial_complete(
        self, trial_id: str, result: dict | None = None, error: bool = False
    ) -> None:
        cell = self._running.pop(trial_id, self._interrupted.pop(trial_id, None))
        if cell is not None:
            self._known.setdefault(cell, FAILED if error else self._outcome(result or {}))

    def save(self, checkpoint_path: str) -> None:
        state = {
            "seed": self._seed,
            "known": [(cell, vars(outcome)) for cell, outcome in self._known.items()],
            "running": self._interrupted | self._running,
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
        self._interrupted = {trial: Candidate(cell) for trial, cell in state["running"].items()}
        self._running, self._search = {}, None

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


def _searcher_class(strategy: str, method: Method) -> type[StrategySearcher]:
    doc = f"{method.load().__doc__}\n\n{StrategySearcher.__doc__}"
    members = {"strategy": strategy, "__doc__": doc, "__module__": __name__}
    return type(method.tune_class, (StrategySearcher,), members)


# TabuSearcher and the rest are attributes of this module, where Tune's snapshots look them up.
globals().update(
    (method.tune_class, _searcher_class(strategy, method))
    for strategy, method in STRATEGIES.items()
    if method.tune_class
)
