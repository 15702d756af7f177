"""Taguchi calibration of a searcher's own settings, confirmed on fresh seeds."""

from dataclasses import asdict, dataclass
from functools import cached_property
from typing import Any

import numpy as np

from mlpfit.errors import MlpfitError
from mlpfit.options import require
from mlpfit.orchestration.comparison import SIGNIFICANCE
from mlpfit.orchestration.options import Calibrating
from mlpfit.orchestration.plan import Plan
from mlpfit.orchestration.study import Study
from mlpfit.orchestration.taguchi import Analysis, analyse, design, smaller_is_better
from mlpfit.searchers.catalogue import LEVELS, configure
from mlpfit.searchers.engine import Search

Levels = dict[str, Any]


@dataclass(frozen=True)
class Row:
    """One choice of settings, with the best loss that each seed found."""

    levels: Levels
    losses: list[float]

    @property
    def ratio(self) -> float:
        """The smaller-is-better signal-to-noise ratio, in decibels."""
        return smaller_is_better(self.losses)


@dataclass(frozen=True)
class Calibration:
    study: Study
    goal: Calibrating
    rows: list[Row]
    analysis: Analysis
    chosen: Row  # these two on fresh seeds
    default: Row

    @cached_property
    def p_value(self) -> float:
        """Of Wilcoxon's test that the chosen levels and the defaults differ, paired by seed."""
        from scipy.stats import wilcoxon

        gaps = np.subtract(self.chosen.losses, self.default.losses)
        return float(wilcoxon(gaps).pvalue) if gaps.any() else 1.0

    @property
    def verdict(self) -> str:
        gain = self.chosen.ratio - self.default.ratio
        real = self.p_value < SIGNIFICANCE
        chance = "more than chance" if real else "which may be chance"
        advice = "Use the chosen levels." if real and gain > 0 else "The defaults will do."
        return (
            f"On {self.goal.seeds} fresh seeds the chosen levels' S/N ratio is {abs(gain):.3f} dB "
            f"{'above' if gain >= 0 else 'below'} the defaults', {chance} "
            f"(p = {self.p_value:.2g}). {advice}"
        )

    @property
    def fit_options(self) -> dict[str, Any]:
        """What `fit --settings` reads."""
        pairs = [f"{name}={level}" for name, level in self.chosen.levels.items()]
        given = {name: text for name, text in asdict(self.study.settings.grid).items() if text}
        trainer = self.study.settings.training.trainer
        return {"searcher": self.goal.searcher, "set": pairs, "trainer": trainer, **given}

    def summary(self) -> dict[str, Any]:
        def described(row: Row) -> dict[str, Any]:
            return asdict(row) | {"signal_to_noise": row.ratio}

        return {
            "searcher": self.goal.searcher,
            "runs": [described(row) for row in self.rows],
            "analysis": asdict(self.analysis),
            "chosen": described(self.chosen),
            "default": described(self.default),
            "p": self.p_value,
        }


def calibrate(study: Study, goal: Calibrating) -> Plan[Calibration]:
    """The plan, made at once so that bad settings are refused before anything starts."""
    require(goal.searcher in LEVELS, f"These searchers can be calibrated: {', '.join(LEVELS)}")
    return _calibrate(study, goal, design(LEVELS[goal.searcher], goal.array))


def _calibrate(study: Study, goal: Calibrating, array: list[Levels]) -> Plan[Calibration]:
    def measure(choices: list[Levels], first_seed: int, count: int) -> Plan[list[Row]]:
        seeds = range(first_seed, first_seed + count)
        strategies = [configure(goal.searcher, levels) for levels in choices]
        runs = [[Search(s, study.space, seed, goal.budget) for seed in seeds] for s in strategies]
        searches = [search for repeats in runs for search in repeats]
        yield from study.explore(searches, ends_with_model=False)
        if any(search.stop == "time" for search in searches):
            raise MlpfitError("The time limit ended the calibration early: go on with --resume.")
        # A run in which everything failed counts as the worst that did not.
        worst = max(t.outcome.loss for t in study.used.values() if not t.outcome.failed)
        return [
            Row(levels, [min(min(search.seen.values()).loss, worst) for search in repeats])
            for levels, repeats in zip(choices, runs, strict=True)
        ]

    rows = yield from measure(array, study.seed, goal.repeats)
    analysis = analyse(array, [row.ratio for row in rows])
    fresh_seed = study.seed + goal.repeats
    # If no setting made any difference, there is no reason to leave the defaults.
    levels = analysis.best_levels if len({row.ratio for row in rows}) > 1 else {}
    chosen, default = yield from measure([levels, {}], fresh_seed, goal.seeds)
    return Calibration(study, goal, rows, analysis, chosen, default)
