"""A study's surroundings: its run folder, its MLflow runs, and Ray."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from operator import methodcaller
from pathlib import Path
from typing import Any, TypeVar

import pandas as pd

from mlpfit.orchestration.calibration import Calibration
from mlpfit.orchestration.comparison import Comparison
from mlpfit.orchestration.entries import (
    closing_entry,
    opening_entry,
    searcher_entries,
    topology_entry,
)
from mlpfit.orchestration.fitting import Fit
from mlpfit.orchestration.folder import claim, default_folder
from mlpfit.orchestration.journal import Journal
from mlpfit.orchestration.plan import Plan, run_on_ray
from mlpfit.orchestration.study import Study
from mlpfit.orchestration.tracker import Tracker
from mlpfit.storage import json_of, write

Result = Fit | Comparison | Calibration
R = TypeVar("R", bound=Result)
Reporter = Callable[[Result, Path], list[Path]]
INTERRUPT_PATIENCE = 1.0  # seconds to wait for MLflow after Ctrl-C


@dataclass(frozen=True)
class Session:
    name: str
    options: Mapping[str, Any]
    folder: Path
    tracker: Tracker

    def run(self, study: Study, plan: Plan[R], report: Reporter) -> tuple[R, dict[str, Any]]:
        """Carry out the plan on Ray, and return its result with that result's summary."""
        study.journal = Journal(self.folder)
        study.watchers.append(lambda trial: self.tracker.add(topology_entry(trial, self.folder)))
        # The summary's scores and baselines are cached, so it pays to ask for it early.
        result = run_on_ray(plan, study.problem, study.settings.running, methodcaller("summary"))
        return result, self.finish(result, report)

    def finish(self, result: Result, report: Reporter) -> dict[str, Any]:
        """Save the result and its report, track both, and return its summary."""
        for entry in searcher_entries(result):
            self.tracker.add(entry)
        paths = {"folder": self.folder, **self._save(result), "report": self.folder / "report.html"}
        summary = result.summary() | {name: str(path.resolve()) for name, path in paths.items()}
        write(self.folder / "result.json", json_of(summary))
        files = [self.folder / "result.json", *report(result, self.folder)]
        self.tracker.add(closing_entry(self.name, result, files, self.options))
        return summary

    def _save(self, result: Result) -> dict[str, Path]:
        if isinstance(result, Calibration):
            write(self.folder / "settings.json", json_of(result.fit_options))
            return {"settings": self.folder / "settings.json"}
        fit = result.fit if isinstance(result, Comparison) else result
        if not fit:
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


@contextmanager
def open_session(
    command: str, data_name: str, data_hash: str, options: Mapping[str, Any]
) -> Iterator[Session]:
    out, resume = options["out"], options["resume"]
    folder = Path(out) if out else default_folder(data_name, command, resume)
    with claim(folder, command, data_name, data_hash, options, resume) as manifest:
        tracker = Tracker(manifest, opening_entry(manifest, folder))
        try:
            yield Session(manifest.name, options, folder, tracker)
            tracker.close()
        except KeyboardInterrupt:
            tracker.abandon("KILLED", INTERRUPT_PATIENCE)
            raise KeyboardInterrupt(folder) from None
        except Exception:
            tracker.abandon("FAILED", None)
            raise
