"""Comparing searchers from Python, on any objective or table of scores."""

import hashlib
from collections.abc import Callable, Mapping, Sequence
from contextlib import nullcontext
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, Literal

import numpy as np
import pandas as pd

from mlpfit.options import pick, require
from mlpfit.orchestration.execution.objectives import caller_for
from mlpfit.orchestration.options import BUDGET, Comparing, Running, Settings
from mlpfit.orchestration.records.folder import Manifest
from mlpfit.orchestration.records.result import Comparison
from mlpfit.orchestration.session import open_run
from mlpfit.orchestration.studies.contest import Contest
from mlpfit.orchestration.studies.objective import Evaluations
from mlpfit.orchestration.studies.score_tables import surfaces_in, within
from mlpfit.report import ensure_report
from mlpfit.searchers.catalogue import configure
from mlpfit.searchers.contestants import strategy_of
from mlpfit.searchers.domains import DEFAULT_GRID, Domains

SMALL_SPACE = 1000  # without a budget, an objective is evaluated on all of such a space


@dataclass(frozen=True)
class SearcherComparison:
    """What `compare_searchers` found.

    Attributes:
        table: By searcher: the median evaluations to convergence and their 95% interval, the share
            of runs that converged, and their median moves.
        curves: By searcher and evaluation: the quartiles over the runs of the best score so far.
        differences: For each pair, which is faster, and whether by more than chance.
        report: The HTML report, if there is a run folder.
    """

    table: pd.DataFrame
    curves: pd.DataFrame
    differences: pd.DataFrame
    report: Path | None


def compare_searchers(
    objective: Callable[[dict[str, Any]], Any] | pd.DataFrame | str | Path,
    space: Mapping[str, Any] | None = None,
    searchers: Sequence[Any] | Mapping[str, Any] = Comparing.searcher,
    *,
    metric: str = "loss",
    mode: Literal["min", "max"] = "min",
    seeds: int = Comparing.seeds,
    budget: int | None = None,
    tolerance: float = Comparing.tolerance,
    goal: float | None = None,
    seed: int = 0,
    jobs: int | None = 1,
    address: str | None = None,
    out: str | Path | None = None,
    resume: bool = False,
) -> SearcherComparison:
    """Count the evaluations that each searcher needs to converge, over many seeds.

    Args:
        objective: A function from a configuration to its score, or to a dict that holds it. It is
            called once for each configuration. Or a table of scores, as a DataFrame or a CSV
            file, with a column for each axis and a row for each combination.
        space: A Tune `param_space`. The default is the table's own, or the grid of `l1` and `l2`.
        searchers: Names like "tabu", Tune searchers, or classes or functions that make one from
            `seed`. A dict gives them labels.
        metric: The score's key or column.
        mode: Whether the score is minimised or maximised.
        seeds: Runs of each searcher.
        budget: The most evaluations in one run. The default is the whole space, or 40 for a
            function on more than 1,000 configurations.
        tolerance: A run has converged within this share of the best score that is known.
        goal: If given, it has converged at this score instead.
        seed: The first seed.
        jobs: Evaluations at once on Ray; None uses every core, and 1 starts no Ray.
        address: A running Ray cluster.
        out: A run folder, for the report and the cache. With one, the runs are logged to MLflow.
        resume: Go on with the cache in that folder. The objective must be unchanged.
    """
    require(mode in ("min", "max"), f"mode must be 'min' or 'max', not {mode!r}")
    require(out or not resume, "resume needs the run folder, as out")
    sign = 1 if mode == "min" else -1
    domains = Domains(space or DEFAULT_GRID) if space or callable(objective) else None
    strategies = {
        label: configure(given, {}) if isinstance(given, str) else strategy_of(given, domains)
        for label, given in _labelled(searchers).items()
    }
    if callable(objective) and domains:
        name, data = getattr(objective, "__name__", "objective"), str(domains)
        budget = BUDGET if budget is None and domains.space.size > SMALL_SPACE else budget
    else:
        name = Path(objective).stem if isinstance(objective, str | Path) else "scores"
        rows = objective if isinstance(objective, pd.DataFrame) else pd.read_csv(objective)
        surfaces, data = surfaces_in(name, rows, metric, mode), rows.to_csv()
        surfaces = [within(surface, domains) for surface in surfaces] if domains else surfaces

    options = {"seeds": seeds, "budget": budget, "tolerance": tolerance}
    options |= {"goal": goal and sign * goal, "replay": not callable(objective)}
    task = pick(Comparing, options)
    where = {"jobs": jobs, "address": address, "out": out and str(out), "resume": resume}
    settings = Settings(running=pick(Running, {"seed": seed, **where}))
    contest = Contest(strategies, task, seed)
    loss = metric if sign > 0 else f"negative {metric}"
    stored = asdict(task) | {"searcher": list(strategies), "seed": seed}
    digest = hashlib.sha256(f"{name} {metric} {mode} {data}".encode()).hexdigest()
    manifest = Manifest(name, "compare", digest, "", stored)
    with open_run(settings, manifest) if out else nullcontext() as folder:
        if callable(objective) and domains:
            with caller_for(objective, settings.running) as call:
                journal = folder.path / "evaluations.jsonl" if folder else None
                cache = Evaluations(call, domains.config, metric, mode, journal)
                comparison = contest.run(name, domains.space, cache.explore)
            answer = contest.answer(comparison, domains.space, loss)
        else:
            answer = contest.answer(contest.replay(surfaces), surfaces[0].space, loss)
        if folder:
            folder.save(answer)
            ensure_report(answer.result, folder.path)
    assert answer.result.comparison
    report = folder.paths(answer.result)["report"] if folder else None
    return SearcherComparison(*_frames(answer.result.comparison, sign), report)


def _labelled(searchers: Sequence[Any] | Mapping[str, Any]) -> Mapping[str, Any]:
    require(searchers and not isinstance(searchers, str), "Give a list of searchers")
    if isinstance(searchers, Mapping):
        return searchers
    labels = [
        given if isinstance(given, str) else getattr(given, "__name__", type(given).__name__)
        for given in searchers
    ]
    require(len(set(labels)) == len(labels), f"Label {', '.join(labels)} apart, with a dict")
    return dict(zip(labels, searchers, strict=True))


def _frames(comparison: Comparison, sign: int) -> tuple[pd.DataFrame, pd.DataFrame, pd.DataFrame]:
    assert comparison.evidence
    curves = {}
    for label, course in comparison.evidence.courses.items():
        quartiles = np.sort(sign * course.best_so_far.T)
        index = pd.RangeIndex(1, len(quartiles) + 1, name="evaluation")
        curves[label] = pd.DataFrame(quartiles, index, ["lower", "median", "upper"])
    summary = comparison.summary()
    return (
        pd.DataFrame.from_dict(summary["searchers"], "index").rename_axis("searcher"),
        pd.concat(curves, names=["searcher"]),
        pd.DataFrame(summary["differences"], columns=["faster", "slower", "p", "more_than_chance"]),
    )
