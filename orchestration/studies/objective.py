"""Searchers side by side on a user's own objective."""

import json
import warnings
from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from mlpfit.errors import MlpfitError
from mlpfit.orchestration.execution.objectives import Caller
from mlpfit.searchers.engine import Search
from mlpfit.space import Candidate, Outcome


class Evaluations:
    """The cache that all runs share. With a `journal` file, each is saved there at once."""

    def __init__(
        self,
        call: Caller,
        config_of: Callable[[Candidate], dict[str, Any]],
        metric: str,
        mode: str,
        journal: Path | None,
    ) -> None:
        self._call, self._config_of, self._metric, self._mode = call, config_of, metric, mode
        self._journal, self._known = journal, dict[Candidate, Outcome]()
        self._fault = ""
        for line in journal.read_text().splitlines() if journal and journal.exists() else ():
            with suppress(ValueError):  # a crash may have cut it off
                cell, outcome = json.loads(line)
                self._known[Candidate(cell)] = Outcome(**outcome)

    def explore(self, searches: list[Search]) -> dict[Candidate, Outcome]:
        """Run the searches to their ends, and return the outcomes that they saw."""
        while needed := [cell for search in searches for cell in search.advance(self._known)]:
            for cell, answer in self._call({cell: self._config_of(cell) for cell in needed}):
                self._add(cell, answer)
        seen = {cell: outcome for search in searches for cell, outcome in search.seen.items()}
        failures = sum(outcome.failed for outcome in seen.values())
        message = f"{failures:,} of {len(seen):,} evaluations failed, and count as the worst."
        if failures == len(seen):
            raise MlpfitError(f"Every evaluation failed. {self._fault}")
        if self._fault:
            warnings.warn(f"{message} {self._fault}", stacklevel=2)
        return seen

    def _add(self, cell: Candidate, answer: Any) -> None:
        reported = answer if isinstance(answer, Mapping) else {self._metric: answer}
        outcome = self._known[cell] = Outcome.of(reported.get(self._metric), self._mode, reported)
        if outcome.failed:  # it is not saved, so a mended objective tries it again
            got = answer if isinstance(answer, Exception) else f"{answer!r}, not a {self._metric}"
            self._fault = self._fault or f"{self._config_of(cell)} gave {got}."
        elif self._journal:
            with self._journal.open("a") as lines:
                lines.write(f"\n{json.dumps([cell, vars(outcome)])}")
