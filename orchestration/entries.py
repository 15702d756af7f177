"""What MLflow shows of a study, its topologies and its searchers."""

import re
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from mlpfit.models.metrics import Scores
from mlpfit.models.training.problem import Trial
from mlpfit.orchestration.calibration import Calibration
from mlpfit.orchestration.comparison import Comparison, Run, Standing, Surface
from mlpfit.orchestration.folder import Manifest
from mlpfit.orchestration.journal import arrays_path
from mlpfit.orchestration.options import Comparing
from mlpfit.orchestration.pyfunc import log_model
from mlpfit.orchestration.result import Result, fit_in
from mlpfit.orchestration.tracker import Entry

CURVE_POINTS = 14


def opening_entry(manifest: Manifest, folder: Path) -> Entry:
    given = {name: value for name, value in manifest.options.items() if value not in (None, [])}
    # On the topologies, these names hold numbers, and MLflow plots only a column of numbers.
    params = {re.sub("^l[12]$", r"\g<0>_range", name): value for name, value in given.items()}
    params |= {"command": manifest.command, "data_hash": manifest.data}
    return Entry("study", manifest.name, params, {"folder": folder.resolve()}, status="RUNNING")


def topology_entry(trial: Trial, folder: Path) -> Entry:
    outcome = trial.outcome
    return Entry(
        "topology",
        str(trial.candidate),
        params=trial.candidate | ({} if outcome.failed else {"weights": outcome.weights}),
        tags={"device": trial.device, "node": trial.node}
        | ({"error": trial.error} if trial.error else {}),
        metrics={"loss": outcome.loss, "seconds": trial.seconds, **outcome.metrics}
        | _flat(trial.scores)
        | _flat(trial.spreads, suffix="_std"),
        curves={"training_error": _thinned(trial.curve)},
        files=[arrays_path(folder, trial.job)],
        status="FAILED" if outcome.failed else "FINISHED",
    )


def searcher_entries(result: Result) -> list[Entry]:
    if isinstance(result, Calibration):
        runs = {f"run {number}": row for number, row in enumerate(result.rows, 1)}
        return [
            Entry(
                "searcher",
                f"{result.goal.searcher} {name}",
                tags=row.levels,
                metrics={"signal_to_noise": row.ratio, "mean_best": float(np.mean(row.losses))},
                step=result.goal.budget,
            )
            for name, row in (runs | {"chosen": result.chosen, "default": result.default}).items()
        ]
    if isinstance(result, Comparison):
        return [_searcher_entry(name, standing) for name, standing in result.standings.items()]
    surface = Surface("", result.study.space, result.search.seen)
    run = Run.of(result.search, surface, Comparing.tolerance)
    return [_searcher_entry(str(result.study.settings.goal.searcher), Standing([run]))]


def closing_entry(name: str, result: Result, files: Sequence[Path], budget: int | None) -> Entry:
    """The study's results. Those that a larger budget can change are tags, as params are final."""
    tags: dict[str, Any] = {"budget": budget}
    if not (fit := fit_in(result)):
        return Entry("study", name, tags=tags, files=files)
    metrics = {"best_loss": fit.best.outcome.loss, "topologies": len(fit.trials)}
    for model, scores in fit.test_scores.items():
        prefix = "test_" if model == fit.delivered else f"{model.replace(' ', '_')}_test_"
        metrics |= _flat(scores, prefix)
    return Entry(
        "study",
        name,
        tags=tags | {"best": fit.best.candidate, "targets": list(fit.study.table.targets)},
        metrics=metrics,
        step=len(fit.trials),
        files=files,
        attach=partial(log_model, fit.model),
    )


def _searcher_entry(name: str, standing: Standing) -> Entry:
    summary, (_, median, _) = standing.summary(), standing.band("best_so_far")
    return Entry(
        "searcher",
        name,
        params={"searcher": name, "seeds": len(standing.runs)},
        metrics={
            "evaluations_to_convergence": summary["median_evaluations"],
            "moves_to_convergence": summary["median_moves"],
            "success_rate": summary["success_rate"],
        },
        step=len(median),
        curves={"best_so_far": dict(enumerate(median.tolist(), 1))},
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
