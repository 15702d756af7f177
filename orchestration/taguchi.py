"""Taguchi's design of experiments: orthogonal arrays, the S/N ratio, and analysis of variance."""

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from statistics import mean
from typing import Any, Literal

# One word a run and one digit a column, from Yang and El-Haik, Design for Six Sigma, chapter 13.
ARRAYS = {
    "L9": "1111 1222 1333 2123 2231 2312 3132 3213 3321",
    "L18": "11111111 11222222 11333333 12112233 12223311 12331122 "
    "13121323 13232131 13313212 21133221 21211332 21322113 "
    "22123132 22231213 22312321 23132312 23213123 23321231",
}
ROUNDING = 1e-12  # an error below this share of the total sum of squares is an exact fit
LEAST = 1e-12  # a loss of zero would have no ratio

Run = dict[str, Any]  # a level for each factor


@dataclass(frozen=True)
class Effect:
    """A factor's mean response at each of its levels."""

    levels: list[Any]
    means: list[float]


@dataclass(frozen=True)
class AnovaRow:
    """One source of variation. None stands for a figure that is undefined."""

    source: str
    sum_of_squares: float
    df: int
    variance: float | None
    raw_percent: float | None
    pure_percent: float | None = None  # corrected for chance, so negative when F is below 1
    f_ratio: float | None = None
    pooled: bool = False


@dataclass(frozen=True)
class Analysis:
    grand_mean: float
    effects: dict[str, Effect]
    anova: list[AnovaRow]  # one row a factor
    error: AnovaRow  # includes the pooled factors
    best_levels: Run
    predicted_optimum: float  # the response at the best levels, from the unpooled factors


def design(levels: Mapping[str, Sequence[Any]], array: Literal["L9", "L18"]) -> list[Run]:
    """The runs of an array, with the factors on its three-level columns in order."""
    columns = [column for column in zip(*ARRAYS[array].split(), strict=True) if "3" in column]
    return [
        {factor: levels[factor][int(digit) - 1] for factor, digit in zip(levels, row, strict=True)}
        for row in zip(*columns[: len(levels)], strict=True)
    ]


def smaller_is_better(repeats: Sequence[float]) -> float:
    """The S/N ratio of one run's repeats, in decibels: higher when they are small and alike."""
    return -10 * math.log10(mean(max(float(y), LEAST) ** 2 for y in repeats))


def analyse(runs: Sequence[Run], responses: Sequence[float]) -> Analysis:
    """Which factors matter, and which levels give the highest response (such as an S/N ratio)."""
    responses = [float(response) for response in responses]
    grand_mean = mean(responses)
    effects: dict[str, Effect] = {}
    sources: dict[str, _Variation] = {}
    for factor in runs[0]:
        groups = defaultdict(list)
        for run, response in zip(runs, responses, strict=True):
            groups[run[factor]].append(response)
        effects[factor] = Effect(list(groups), [mean(group) for group in groups.values()])
        squares = sum(len(group) * (mean(group) - grand_mean) ** 2 for group in groups.values())
        sources[factor] = _Variation(squares, len(groups) - 1)

    total = _Variation(sum((y - grand_mean) ** 2 for y in responses), len(responses) - 1)
    anova, error = _anova(sources, total)
    gains = [max(effects[row.source].means) - grand_mean for row in anova if not row.pooled]
    best_levels = {name: e.levels[e.means.index(max(e.means))] for name, e in effects.items()}
    return Analysis(grand_mean, effects, anova, error, best_levels, grand_mean + sum(gains))


@dataclass(frozen=True)
class _Variation:
    squares: float
    df: int

    @property
    def variance(self) -> float | None:
        return _ratio(self.squares, self.df)


def _anova(sources: dict[str, _Variation], total: _Variation) -> tuple[list[AnovaRow], AnovaRow]:
    """The factors' rows and the error's row, after pooling."""
    kept = _unpooled(sources, total)
    unexplained = total.squares - sum(sources[factor].squares for factor in kept)
    error = _Variation(
        unexplained if unexplained > ROUNDING * total.squares else 0.0,
        total.df - sum(sources[factor].df for factor in kept),
    )

    def row(name: str, source: _Variation) -> AnovaRow:
        raw_percent = _ratio(100 * source.squares, total.squares)
        return AnovaRow(name, source.squares, source.df, source.variance, raw_percent)

    def pure_percent(source: _Variation, df_moved: int) -> float | None:
        """Each factor hands the error what chance alone would give its degrees of freedom."""
        if error.variance is None:
            return None
        return _ratio(100 * (source.squares + df_moved * error.variance), total.squares)

    def factor_row(name: str, source: _Variation) -> AnovaRow:
        if name not in kept:
            return replace(row(name, source), pooled=True)
        f_ratio = _ratio(source.squares / source.df, error.variance)
        pure = pure_percent(source, -source.df)
        return replace(row(name, source), f_ratio=f_ratio, pure_percent=pure)

    error_row = replace(row("error", error), pure_percent=pure_percent(error, total.df - error.df))
    return [factor_row(name, source) for name, source in sources.items()], error_row


def _unpooled(sources: dict[str, _Variation], total: _Variation) -> list[str]:
    """The factors left when the weakest join the error until it has half the degrees of freedom."""
    kept = sorted(sources, key=lambda factor: sources[factor].variance or 0, reverse=True)
    while len(kept) > 1 and sum(sources[factor].df for factor in kept) > total.df / 2:
        kept.pop()
    return kept


def _ratio(numerator: float, denominator: float | None) -> float | None:
    return numerator / denominator if denominator else None
