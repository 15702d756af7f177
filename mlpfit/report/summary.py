"""A result's answer in sentences and small tables, for the terminal and the top of its page."""

import math

import pandas as pd

from mlpfit.models.metrics import LABELS
from mlpfit.orchestration.answer import Fit
from mlpfit.orchestration.calibration import Calibration
from mlpfit.orchestration.comparison import Comparison
from mlpfit.orchestration.result import Result

Parts = list[str | pd.DataFrame]
WIDEST_CONFUSION = 8  # classes; the report draws the matrix for any number


def number(value: float | None, digits: int = 4) -> str:
    if value is None or not math.isfinite(value):
        return "–"
    return f"{value:,.0f}" if 10**digits <= abs(value) < 1e12 else f"{value:.{digits}g}"


def summarise(result: Result) -> Parts:
    if isinstance(result, Fit):
        return _of_fit(result)
    return _of_comparison(result) if isinstance(result, Comparison) else _of_calibration(result)


def _of_fit(fit: Fit) -> Parts:
    problem, best, networks = fit.study.problem, fit.best, len(fit.model.networks)
    rows = "validation" if problem.validates else "training"
    topologies = ", ".join(str(member.candidate) for member in fit.members)
    model = f"a committee of {networks} networks ({topologies})"
    if networks == 1:
        model = "the single network"
    choice = f"best of {len(fit.trials)} topologies" if len(fit.trials) > 1 else "topology"
    opening = "The saved networks were trained further. " if problem.start else ""
    parts: Parts = [
        f"{opening}The {choice} is {best.candidate}, with {rows} "
        f"{problem.loss_label} {number(best.outcome.loss)}. The model is {model}."
    ]
    for at, target in enumerate(problem.targets if fit.test_scores else ()):
        heading = f"{target}, on {len(fit.test_inputs):,} test rows"
        parts.append(
            pd.DataFrame(
                {heading: name} | {LABELS[metric]: number(v[at]) for metric, v in scores.items()}
                for name, scores in fit.test_scores.items()
            )
        )
    if 0 < len(fit.model.classes) <= WIDEST_CONFUSION and fit.test_scores:
        confusion = pd.DataFrame(fit.confusion, fit.model.classes, fit.model.classes)
        parts.append(confusion.reset_index(names="actual \\ predicted"))
    return [*parts, *fit.notes]


def _of_comparison(comparison: Comparison) -> Parts:
    goal, rows = comparison.goal, []
    for name, standing in comparison.standings.items():
        summary = standing.summary()
        low, high = (_count(end) for end in standing.interval)
        rows.append(
            {
                "searcher": name,
                "median topologies": _count(summary["median_evaluations"]),
                "95% interval": f"{low} to {high}",
                "success": f"{summary['success_rate']:.0%}",
                "moves": _count(summary["median_moves"]),
            }
        )
    tables = f" on each of {len(comparison.surfaces)} tables" * (len(comparison.surfaces) > 1)
    parts: Parts = [
        f"Topologies trained until the loss was within {goal.tolerance * 100:g}% of the best, "
        f"over {goal.seeds} seeds{tables}:",
        pd.DataFrame(rows),
    ]
    if comparison.cut_short:
        parts = ["The time limit left the searchers unfinished: --resume completes the comparison."]
    for real, opening in ((True, "Faster by more than chance"), (False, "Not told apart")):
        pairs = [
            f"{pair['faster']} {'than' if real else 'and'} {pair['slower']} (p = {pair['p']:.2g})"
            for pair in comparison.differences
            if pair["more_than_chance"] == real
        ]
        parts += [f"{opening}: {', '.join(pairs)}."] if pairs else []
    return parts + (summarise(comparison.fit) if comparison.fit else [])


def _of_calibration(calibration: Calibration) -> Parts:
    analysis = calibration.analysis
    chosen = ", ".join(f"{name}={level}" for name, level in calibration.chosen.levels.items())
    chosen = chosen or "the defaults, as every run found the same loss (try a smaller --budget),"
    anova = pd.DataFrame(
        {
            "source": row.source + " (pooled)" * row.pooled,
            "S/N by level, dB": "  ".join(
                f"{level}: {mean:.3f}" for level, mean in zip(e.levels, e.means, strict=True)
            )
            if (e := analysis.effects.get(row.source))
            else "",
            "SS": number(row.sum_of_squares, 3),
            "df": row.df,
            "F": number(row.f_ratio, 3),
            "raw %": _percent(row.raw_percent),
            "pure %": _percent(row.pure_percent),
        }
        for row in [*analysis.anova, analysis.error]
    )
    goal = calibration.goal
    return [
        f"{goal.array} with {goal.repeats} repeats chooses {chosen} for {goal.searcher}.",
        anova,
        calibration.verdict,
    ]


def _count(value: float) -> str:
    return f"{value:g}" if math.isfinite(value) else "never"


def _percent(value: float | None) -> str:
    return "–" if value is None else f"{value:z.1f}"
