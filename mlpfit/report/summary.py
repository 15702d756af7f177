"""A result's answer in sentences and small tables, for the terminal and the top of its page."""

import math

import pandas as pd

from mlpfit.models.metrics import LABELS
from mlpfit.orchestration.records.result import Calibration, Comparison, Fit, Result

Parts = list[str | pd.DataFrame]
INTERVAL = "  90% interval"  # an indented row is shown as an aside
WIDEST_CONFUSION = 8  # classes; the report draws the matrix for any number


def number(value: float | None, digits: int = 4) -> str:
    if value is None or not math.isfinite(value):
        return "–"
    return f"{value:,.0f}" if 10 ** min(digits, 3) <= abs(value) < 1e12 else f"{value:.{digits}g}"


def summarise(result: Result) -> Parts:
    if result.calibration:
        return _of_calibration(result.calibration)
    parts = _of_comparison(result.comparison, result.loss) if result.comparison else []
    return parts + (_of_fit(result.fit, result.loss) if result.fit else [])


def verdict_of(calibration: Calibration) -> str:
    gain = calibration.chosen.signal_to_noise - calibration.default.signal_to_noise
    chance = "more than chance" if calibration.more_than_chance else "which may be chance"
    advice = "Use the chosen levels." if calibration.improves else "The defaults will do."
    return (
        f"On {len(calibration.chosen.losses)} fresh seeds the chosen levels' S/N ratio is "
        f"{abs(gain):.3f} dB {'above' if gain >= 0 else 'below'} the defaults', {chance} "
        f"(p = {calibration.p:.2g}). {advice}"
    )


def _of_fit(fit: Fit, loss: str) -> Parts:
    networks, topologies = fit.evidence.networks, ", ".join(map(str, fit.committee))
    model = f"a committee of {networks} networks ({topologies})"
    if networks == 1:
        sizes = topologies if fit.delivered == "committee" else fit.smallest_as_good
        model = f"a single network ({sizes})"
    choice = f"best of {len(fit.trials)} topologies" if len(fit.trials) > 1 else "topology"
    opening = "The saved topologies were fitted again. " if fit.evidence.trained_further else ""
    best = f"The {choice} is {fit.best}, with {loss} {number(fit.trial(fit.best).loss)}."
    first, notes = f"{opening}{best} The model is {model}.", fit.notes
    if not fit.evidence.learnt:
        first, *notes = notes
    parts: Parts = [first]
    for at, target in enumerate(fit.targets if fit.test else ()):
        tested, scored = fit.rows["test"], fit.rows.get("scored")
        rows = f"{tested:,} test rows" if tested else f"{scored:,} rows, each held out of its fold"
        parts += [f"Scores for {target}, on {rows}:", _scores(fit, at)]
    if fit.confusion and len(fit.confusion) <= WIDEST_CONFUSION:
        confusion = pd.DataFrame(fit.confusion, fit.classes, fit.classes)
        parts.append(confusion.reset_index(names="actual \\ predicted"))
    if found := fit.by_class:
        precision = map(_with_interval, found.precision, found.precision_interval)
        recall = map(_with_interval, found.recall, found.recall_interval)
        columns = {"class": fit.classes, "precision": [*precision], "recall": [*recall]}
        parts.append(pd.DataFrame(columns))
    if fit.threshold and fit.classes:
        parts.append(f"{fit.classes[1]} is predicted from a probability of {fit.threshold:.3g}.")
    return [*parts, *notes]


def _scores(fit: Fit, target: int) -> pd.DataFrame:
    """A row for each model and baseline, and beneath it a row of its intervals."""
    heading, table = "model", []
    for name, scores in fit.test.items():
        table.append({heading: name} | {LABELS[m]: number(v[target]) for m, v in scores.items()})
        if intervals := fit.evidence.intervals.get(name):
            spans = {LABELS[metric]: _span(ends[target]) for metric, ends in intervals.items()}
            table.append({heading: INTERVAL} | spans)
    return pd.DataFrame(table)


def _with_interval(value: float, ends: tuple[float, float]) -> str:
    return f"{number(value, 3)} ({_span(ends)})" if math.isfinite(value) else number(value)


def _span(ends: tuple[float, float]) -> str:
    """With three digits, or more if the ends would look alike."""
    if not all(map(math.isfinite, ends)):
        return number(None)
    low, high = ends
    digits = 4 if high - low < 0.01 * abs(high) else 3
    return f"{number(low, digits)} to {number(high, digits)}"


def _of_comparison(comparison: Comparison, loss: str) -> Parts:
    rows, unit = [], comparison.evidence.unit if comparison.evidence else "topologies"
    for name, standing in comparison.searchers.items():
        low, high = (_count(end) for end in standing.interval)
        rows.append(
            {
                "searcher": name,
                f"median {unit}": _count(standing.median_evaluations),
                "95% interval": f"{low} to {high}",
                "success": f"{standing.success_rate:.0%}",
                "moves": _count(standing.median_moves),
            }
        )
    count = len(comparison.evidence.tables) if comparison.evidence else 1
    tables = f" on each of {count} tables" if count > 1 else ""
    parts: Parts = [
        f"{unit.capitalize()} tried until the {loss} was {comparison.criterion}, "
        f"over {comparison.seeds} seeds{tables}:",
        pd.DataFrame(rows),
    ]
    if comparison.cut_short:
        parts = ["The time limit left the searchers unfinished: --resume completes the comparison."]
    for real, opening in ((True, "Faster by more than chance"), (False, "Not told apart")):
        pairs = [
            f"{pair.faster} {'than' if real else 'and'} {pair.slower} (p = {pair.p:.2g})"
            for pair in comparison.differences
            if pair.more_than_chance == real
        ]
        parts += [f"{opening}: {', '.join(pairs)}."] if pairs else []
    return parts


def _of_calibration(calibration: Calibration) -> Parts:
    analysis = calibration.analysis
    chosen = ", ".join(f"{name}={level}" for name, level in calibration.chosen.levels.items())
    chosen = chosen or "the defaults, as every run found the same loss (try a smaller --budget),"
    anova = pd.DataFrame(
        {
            "source": f"{row.source} (pooled)" if row.pooled else row.source,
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
    array, repeats = f"L{len(calibration.runs)}", len(calibration.runs[0].losses)
    choice = f"{array} with {repeats} repeats chooses {chosen} for {calibration.searcher}."
    return [choice, anova, verdict_of(calibration)]


def _count(value: float) -> str:
    return f"{value:g}" if math.isfinite(value) else "never"


def _percent(value: float | None) -> str:
    return "–" if value is None else f"{value:z.1f}"
