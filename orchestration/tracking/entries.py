"""What MLflow shows of a study, its topologies and its searchers."""

import math
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from statistics import fmean
from typing import Any

import numpy as np

from mlpfit.models.metrics import Scores
from mlpfit.models.training.problem import Job, Trial
from mlpfit.orchestration.records.folder import REPORT, Manifest, RunFolder
from mlpfit.orchestration.records.journal import arrays_path, read_trials, read_used
from mlpfit.orchestration.records.result import Course, Result

CURVE = "best_so_far"  # of a searcher
CURVE_POINTS = 14  # of a topology's training error


@dataclass(frozen=True)
class Entry:
    """What goes into one MLflow run."""

    kind: str  # study, topology or searcher
    name: str
    time: float  # with the step, it decides which of a metric's values is the latest
    step: int = 0
    seconds: float = 0
    params: Mapping[str, Any] = field(default_factory=dict)
    tags: Mapping[str, Any] = field(default_factory=dict)
    metrics: Mapping[str, float] = field(default_factory=dict)
    curves: Mapping[str, Mapping[int, float]] = field(default_factory=dict)  # by step
    files: Sequence[Path] = ()
    model: Path | None = None
    status: str = "FINISHED"
    revision: str = ""  # differs for each result that a folder has held

    def points(self) -> list[tuple[str, float, int, int]]:
        """Each finite value of its metrics and curves: the name, value, milliseconds and step."""
        # MLflow drops a point that it has already, if its time is the same too. A curve's times
        # are made up from its steps, as some charts plot by time.
        time = round(1000 * self.time)
        points = [(name, float(y), time, self.step) for name, y in self.metrics.items()]
        for name, curve in self.curves.items():
            points += [(name, y, time + 1000 * at, at) for at, y in curve.items()]
        return [point for point in points if math.isfinite(point[1])]


def entries_of(folder: RunFolder, status: str, has: Callable[[str], bool]) -> Iterator[Entry]:
    """The study, those of its topologies that the store `has` not, and at last its result."""
    manifest = folder.manifest()
    study = _study(manifest, folder.path)
    result = folder.result() if status == "FINISHED" else None
    used = read_used(folder.path)
    if result and result.fit:
        used += [trial.candidate for trial in result.fit.trials]
    missing = [candidate for candidate in dict.fromkeys(used) if not has(str(candidate))]
    trials = {trial.job: trial for trial in read_trials(folder.path)} if missing or result else {}
    if result:
        # A step that only grows lets a shorter search supersede a longer one.
        yield _with_result(study, result, folder, step=len(trials))
        yield from _searchers(result, manifest)
    else:
        yield replace(study, status=status)
    if status != "KILLED":  # the user is waiting, and a resume will write them
        for job in filter(trials.get, map(Job, missing)):
            yield _topology(trials[job], folder.path, manifest.created)


def _study(manifest: Manifest, folder: Path) -> Entry:
    given = {name: value for name, value in manifest.options.items() if value not in (None, [])}
    tags = {"folder": folder, "budget": given.pop("budget", None)}  # a param could never change
    # On the topologies, these names hold numbers, and MLflow plots only a column of numbers.
    params = {re.sub("^l[12]$", r"\g<0>_range", name): value for name, value in given.items()}
    params |= {"command": manifest.command, "data_hash": manifest.data}
    name = f"{manifest.command} {manifest.table}"
    return Entry("study", name, manifest.created, params=params, tags=tags)


def _with_result(study: Entry, result: Result, folder: RunFolder, step: int) -> Entry:
    patterns = "result.json", REPORT, "figures/*"
    files = [path for pattern in patterns for path in folder.path.glob(pattern)]
    study = replace(study, time=result.finished or study.time, step=step, files=files)
    study = replace(study, revision=str(result.finished or ""))
    if not (fit := result.fit):
        return study
    metrics = {"best_loss": fit.trial(fit.best).loss, "topologies": len(fit.trials)}
    for model, scores in fit.test.items():
        prefix = "test_" if model == fit.delivered else f"{model.replace(' ', '_')}_test_"
        metrics |= _flat(scores, prefix)
        for side, suffix in enumerate(("_lower", "_upper")):
            intervals = fit.evidence.intervals.get(model, {})
            ends = {metric: [pair[side] for pair in pairs] for metric, pairs in intervals.items()}
            metrics |= _flat(ends, prefix, suffix)
    tags = {**study.tags, "best": fit.best, "targets": fit.targets}
    return replace(study, tags=tags, metrics=metrics, model=folder.paths(result)["model"])


def _topology(trial: Trial, folder: Path, time: float) -> Entry:
    outcome, error = trial.outcome, {"error": trial.error} if trial.error else {}
    return Entry(
        "topology",
        str(trial.candidate),
        time,
        seconds=trial.seconds,
        params=trial.candidate | ({} if outcome.failed else {"weights": outcome.weights}),
        tags={"device": trial.device, "node": trial.node} | error,
        metrics={"loss": outcome.loss, "seconds": trial.seconds, **outcome.metrics}
        | _flat(trial.scores)
        | _flat(trial.spreads, suffix="_std"),
        curves={"training_error": _thinned(trial.curve)},
        files=[arrays_path(folder, trial.job)],
        status="FAILED" if outcome.failed else "FINISHED",
    )


def _searchers(result: Result, manifest: Manifest) -> Iterator[Entry]:
    blank = Entry("searcher", "", manifest.created, revision=str(result.finished or ""))
    if calibration := result.calibration:
        rows = {f"run {number}": row for number, row in enumerate(calibration.runs, 1)}
        rows |= {"chosen": calibration.chosen, "default": calibration.default}
        for name, row in rows.items():
            metrics = {"signal_to_noise": row.signal_to_noise, "mean_best": fmean(row.losses)}
            label = f"{calibration.searcher} {name}"
            yield replace(blank, name=label, tags=row.levels, metrics=metrics)
    elif result.comparison and result.comparison.evidence:
        for name, course in result.comparison.evidence.courses.items():
            yield _searcher(blank, name, course)
    elif result.fit and result.fit.evidence.search:
        yield _searcher(blank, result.searchers[0], result.fit.evidence.search)


def _searcher(blank: Entry, name: str, course: Course) -> Entry:
    _, median, _ = course.best_so_far
    return replace(
        blank,
        name=name,
        params={"searcher": name, "seeds": len(course.evaluations)},
        metrics={
            "evaluations_to_convergence": np.median(course.evaluations),
            "moves_to_convergence": np.median(course.moves),
            "success_rate": np.isfinite(course.evaluations).mean(),
        },
        step=len(median),
        curves={CURVE: dict(enumerate(median.tolist(), 1))},
    )


def _thinned(curve: Sequence[float]) -> dict[int, float]:
    """Steps at even ratios, as most happens early and MLflow is slow to store each point."""
    steps = {round(len(curve) ** share) for share in np.linspace(0, 1, CURVE_POINTS)}
    return {step: value for step, value in enumerate(curve, 1) if step in steps}


def _flat(scores: Scores, prefix: str = "", suffix: str = "") -> dict[str, float]:
    """Several targets are numbered from 1, as MLflow refuses many characters of their names."""
    return {
        f"{prefix}{metric}{f'_{number}' if len(values) > 1 else ''}{suffix}": value
        for metric, values in scores.items()
        for number, value in enumerate(values, 1)
    }
