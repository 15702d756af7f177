"""What each kind of result puts on its page, and in which order."""

from dataclasses import dataclass
from typing import TypeAlias

import pandas as pd

from mlpfit.models.data.table import Table
from mlpfit.orchestration.answer import Fit
from mlpfit.orchestration.calibration import Calibration, Row
from mlpfit.orchestration.comparison import Comparison
from mlpfit.orchestration.result import Result
from mlpfit.orchestration.study import Study
from mlpfit.report import accuracy, influence, methods, searches, surfaces
from mlpfit.report.drawing import MOST_TARGETS, Exhibit
from mlpfit.report.evidence import held_out, importance
from mlpfit.report.summary import number, summarise

MOST_TIES = 5
Part: TypeAlias = str | pd.DataFrame | Exhibit
Sections = dict[str, list[Part]]


@dataclass(frozen=True)
class Page:
    kind: str
    subject: str
    sections: Sections  # the answer first; an empty one is left out


def page_of(result: Result) -> Page:
    if isinstance(result, Fit):
        return _fit_page(result)
    if isinstance(result, Comparison):
        return _comparison_page(result)
    return _calibration_page(result)


def _fit_page(fit: Fit) -> Page:
    loss = _loss(fit.study)
    search: list[Part] = []
    if _searched(fit):
        surface = surfaces.surface_of_fit(fit, loss, with_path=True)
        search = [surface, *_ties(fit), searches.progress(fit, loss)]
    sections: Sections = {
        "The answer": [*summarise(fit)],
        "The search": search,
        **_model(fit),
        "Methods": [*methods.of_fit(fit)],
        "The data": _data(fit.study.table),
    }
    return Page("Neural network fit", fit.study.table.name, sections)


def _comparison_page(comparison: Comparison) -> Page:
    fit, count = comparison.fit, len(comparison.surfaces)
    loss = _loss(fit.study) if fit else "loss"
    sections: Sections = {
        "The answer": [*summarise(comparison)],
        "The searchers": [searches.race(comparison), surfaces.paths_of_searchers(comparison, loss)],
        "How they were compared": [*methods.of_comparison(comparison)],
    }
    if fit:
        if _searched(fit):
            surface = surfaces.surface_of_fit(fit, loss, with_path=False)
            sections["The topologies"] = [surface, *_ties(fit)]
        sections |= _model(fit)
        sections |= {"Methods": [*methods.of_fit(fit)], "The data": _data(fit.study.table)}
    subject = comparison.surfaces[0].name if count == 1 else f"{count} stored tables"
    return Page("Searchers compared", subject, sections)


def _calibration_page(calibration: Calibration) -> Page:
    study, loss = calibration.study, _loss(calibration.study)

    def measured(row: Row) -> dict[str, str]:
        mean = sum(row.losses) / len(row.losses)
        span = f"{number(min(row.losses))} to {number(max(row.losses))}"
        return {f"mean {loss}": number(mean), "range": span, "S/N, dB": f"{row.ratio:.3f}"}

    runs = pd.DataFrame(
        {"run": at} | {name: str(level) for name, level in row.levels.items()} | measured(row)
        for at, row in enumerate(calibration.rows, 1)
    )
    rivals = {"chosen": calibration.chosen, "default": calibration.default}
    confirmation = pd.DataFrame({"levels": name} | measured(row) for name, row in rivals.items())
    sections: Sections = {
        "The answer": [*summarise(calibration)],
        "The experiment": [searches.main_effects(calibration), runs],
        "The confirmation": [calibration.verdict, confirmation],
        "Methods": [*methods.of_calibration(calibration)],
        "The data": _data(study.table),
    }
    return Page(
        f"Calibration of the {calibration.goal.searcher} searcher", study.table.name, sections
    )


def _model(fit: Fit) -> Sections:
    held, ranking = held_out(fit), None
    scores: list[Part] = []
    inputs: list[Part] = []
    if len(fit.model.targets) > MOST_TARGETS:
        scores.append(f"The figures show the first {MOST_TARGETS} targets; their CSVs have all.")
    if not held:
        scores.append(
            "Every row trained the model, so none is left to show its accuracy or the importance "
            "of its inputs honestly."
        )
    else:
        if not held.is_test:
            scores.append(
                f"There are no test rows, so the figures use the out-of-fold predictions of "
                f"{fit.best.candidate}. The same rows chose that topology, which flatters it."
            )
        if fit.model.classes:
            scores.append(accuracy.confusion(held))
        else:
            scores += [accuracy.predicted_against_actual(held), accuracy.residuals(held)]
        ranking = importance(held)
        inputs.append(influence.importance_bars(held, ranking))
    return {"Accuracy": scores, "The inputs": [*inputs, influence.response_curves(fit, ranking)]}


def _ties(fit: Fit) -> list[Part]:
    if len(ties := fit.ties) == 1:
        return []
    table = pd.DataFrame(
        {
            "topology": f"{trial.candidate}{' (best)' * (trial is fit.best)}",
            "weights": f"{trial.outcome.weights:,}",
            _loss(fit.study): number(trial.outcome.loss),
            "standard error": number(trial.standard_error, 2),
        }
        for at, trial in enumerate(ties)
        if at < MOST_TIES or trial is fit.best
    )
    cut = f" The table has the {MOST_TIES} smallest, and the best." * (len(table) < len(ties))
    return [f"{len(ties)} topologies are too close for validation to tell apart.{cut}", table]


def _data(table: Table) -> list[Part]:
    left_out = [f"{name} was left out: {reason}." for name, reason in table.left_out.items()]
    return [f"Inputs: {', '.join(table.inputs)}.", " ".join([*table.notes, *left_out])]


def _searched(fit: Fit) -> bool:
    return len(fit.trials) > 1 and not fit.study.problem.start


def _loss(study: Study) -> str:
    return f"{'validation' if study.problem.validates else 'training'} {study.problem.loss_label}"
