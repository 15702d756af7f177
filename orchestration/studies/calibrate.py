"""Taguchi calibration of a searcher's own settings, confirmed on fresh seeds."""

from dataclasses import asdict
from typing import Any

import numpy as np

from mlpfit.errors import MlpfitError
from mlpfit.orchestration.options import Calibrating
from mlpfit.orchestration.records.result import Answer, Calibration, Row
from mlpfit.orchestration.studies import methods
from mlpfit.orchestration.studies.convergence import SIGNIFICANCE
from mlpfit.orchestration.studies.study import Study
from mlpfit.orchestration.studies.trials import Trials
from mlpfit.orchestration.taguchi import analyse, design, smaller_is_better
from mlpfit.searchers.catalogue import LEVELS, configure
from mlpfit.searchers.engine import Search


def calibrate(study: Study, trials: Trials) -> Answer:
    """Run an orthogonal array of settings, choose the best levels, and try them on fresh seeds."""
    task = study.settings.task
    assert isinstance(task, Calibrating)

    def measure(choices: list[dict[str, Any]], first_seed: int, count: int) -> list[Row]:
        seeds = range(first_seed, first_seed + count)
        strategies = [configure(task.searcher, levels) for levels in choices]
        runs = [[Search(s, study.space, seed, task.budget) for seed in seeds] for s in strategies]
        searches = [search for repeats in runs for search in repeats]
        trials.search(searches)
        if any(search.stop == "time" for search in searches):
            raise MlpfitError("The time limit ended the calibration early: go on with --resume.")
        # A run in which everything failed counts as the worst that did not.
        worst = max(t.outcome.loss for t in trials.used.values() if not t.outcome.failed)
        bests = [[min(min(s.seen.values()).loss, worst) for s in repeats] for repeats in runs]
        return [
            Row(levels=levels, losses=losses, signal_to_noise=smaller_is_better(losses))
            for levels, losses in zip(choices, bests, strict=True)
        ]

    array = design(LEVELS[task.searcher], task.array)
    rows = measure(array, study.seed, task.repeats)
    ratios = [row.signal_to_noise for row in rows]
    analysis = analyse(array, ratios)
    # If no setting made any difference, there is no reason to leave the defaults.
    levels = analysis.best_levels if len(set(ratios)) > 1 else {}
    chosen, default = measure([levels, {}], study.seed + task.repeats, task.seeds)

    p = _paired_test(chosen, default)
    calibration = Calibration(
        searcher=task.searcher,
        runs=rows,
        analysis=analysis,
        chosen=chosen,
        default=default,
        p=p,
        more_than_chance=p < SIGNIFICANCE,
    )
    described = methods.of_calibration(study, task, list(trials.used.values()))
    settings = {
        "searcher": task.searcher,
        "set": [f"{name}={level}" for name, level in levels.items() if calibration.improves],
        "trainer": study.settings.training.trainer,
        **{name: text for name, text in asdict(study.settings.grid).items() if text},
    }
    return Answer(study.result(calibration=calibration, methods=described), settings=settings)


def _paired_test(first: Row, second: Row) -> float:
    """The p-value of Wilcoxon's test that two choices differ, paired by seed."""
    from scipy.stats import wilcoxon

    gaps = np.subtract(first.losses, second.losses)
    return float(wilcoxon(gaps).pvalue) if gaps.any() else 1.0
