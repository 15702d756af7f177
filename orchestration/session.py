"""A study's surroundings: its run folder, its MLflow runs, and Ray."""

import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from typing import Any, TypeVar

import pandas as pd

from mlpfit.orchestration.calibration import Calibration
from mlpfit.orchestration.entries import (
    closing_entry,
    opening_entry,
    searcher_entries,
    topology_entry,
)
from mlpfit.orchestration.folder import Manifest, claim, default_folder
from mlpfit.orchestration.journal import Journal
from mlpfit.orchestration.options import Running
from mlpfit.orchestration.plan import Plan, run_on_ray
from mlpfit.orchestration.result import Result, fit_in
from mlpfit.orchestration.study import Study
from mlpfit.orchestration.tracker import Tracker
from mlpfit.storage import json_of, write

R = TypeVar("R", bound=Result)
Reporter = Callable[[Result, Path], list[Path]]
HEAD_START = 0.5  # seconds for Tune to ask for its workers
INTERRUPT_PATIENCE = 1.0  # seconds to wait for MLflow after Ctrl-C


@dataclass(frozen=True)
class Session:
    name: str
    budget: int | None
    folder: Path
    tracker: Tracker

    def run(self, study: Study, plan: Plan[R], report: Reporter) -> tuple[R, dict[str, Any]]:
        """Carry out the plan on Ray, and return its result with that result's summary."""
        study.journal = Journal(self.folder)
        study.watchers.append(lambda trial: self.tracker.add(topology_entry(trial, self.folder)))
        result = run_on_ray(plan, study.problem, study.settings.running, self._get_ready)
        return result, self.finish(result, report)

    def finish(self, result: Result, report: Reporter) -> dict[str, Any]:
        """Save the result and its report, track both, and return its summary."""
        for entry in searcher_entries(result):
            self.tracker.add(entry)
        paths = {"folder": self.folder, **self._save(result), "report": self.folder / "report.html"}
        summary = result.summary() | {name: str(path.resolve()) for name, path in paths.items()}
        write(self.folder / "result.json", json_of(summary))
        files = [self.folder / "result.json", *report(result, self.folder)]
        self.tracker.add(closing_entry(self.name, result, files, self.budget))
        return summary

    def _get_ready(self) -> None:
        """Slow imports, which any sooner would hold up Ray's start, and any later the answer."""
        time.sleep(HEAD_START)
        for library in ("sklearn.ensemble", "matplotlib.figure", "matplotlib.backends.backend_agg"):
            import_module(library)
        self.tracker.start()

    def _save(self, result: Result) -> dict[str, Path]:
        if isinstance(result, Calibration):
            write(self.folder / "settings.json", json_of(result.fit_options))
            return {"settings": self.folder / "settings.json"}
        if not (fit := fit_in(result)):
            return {}
        paths = {name: self.folder / f"{name}.json" for name in ("model", "single")}
        write(paths["model"], json_of(fit.model, indent=None))
        write(paths["single"], json_of(fit.single, indent=None))
        scores = pd.DataFrame(
            trial.candidate
            | {"weights": trial.outcome.weights}
            | {"loss": None if trial.outcome.failed else trial.outcome.loss}
            for trial in fit.trials
        )
        write(self.folder / "scores.csv", scores.to_csv(index=False).encode())
        return paths


def session_for(command: str, study: Study, **reading: Any) -> AbstractContextManager[Session]:
    settings = study.settings
    options = settings.flat() | reading
    wanted = Manifest.of(command, study.table.name, study.data_hash, study.split_hash, options)
    return open_session(wanted, settings.running, settings.goal.budget)


@contextmanager
def open_session(wanted: Manifest, running: Running, budget: int | None) -> Iterator[Session]:
    folder = Path(running.out or default_folder(wanted.table, wanted.command, running.resume))
    with claim(folder, wanted, running.resume) as manifest:
        tracker = Tracker(manifest, opening_entry(manifest, folder))
        try:
            yield Session(manifest.name, budget, folder, tracker)
            tracker.close()
        except (KeyboardInterrupt, SystemExit):  # Ray turns SIGTERM into the latter
            tracker.abandon("KILLED", INTERRUPT_PATIENCE)
            raise KeyboardInterrupt(folder) from None
        except Exception:
            tracker.abandon("FAILED", None)
            raise
