"""What each kind of result puts on its page, and in which order."""

from dataclasses import dataclass
from typing import TypeAlias

import pandas as pd

from mlpfit.orchestration.records.result import Calibration, Fit, Result, Row
from mlpfit.report import accuracy, influence, searches, surfaces
from mlpfit.report.drawing import MOST_TARGETS, Exhibit
from mlpfit.report.summary import number, summarise, verdict_of

MOST_TIES = 5
Part: TypeAlias = str | pd.DataFrame | Exhibit
Sections = dict[str, list[Part]]


@dataclass(frozen=True)
class Page:
    kind: str
    subject: str
    sections: Sections  # the answer first; an empty one is left out


def page_of(result: Result) -> Page:
    kind, fit = "Neural network fit", result.fit
    sections: Sections = {"The answer": [*summarise(result)]}
    if calibration := result.calibration:
        kind = f"Calibration of the {calibration.searcher} searcher"
        sections |= _calibration(calibration, result.loss)
    if comparison := result.comparison:
        kind = "Searchers compared"
        if race := comparison.evidence:
            paths = [surfaces.paths_of_searchers(result, race)] if result.axes else []
            sections["The searchers"] = [searches.race(comparison, race, result.loss), *paths]
    if fit and len(fit.trials) > 1 and not fit.evidence.trained_further:
        surface: list[Part] = [surfaces.surface_of_fit(result, fit), *_ties(fit, result.loss)]
        if comparison:
            sections["The topologies"] = surface
        else:
            sections["The search"] = [*surface, searches.progress(fit, result.loss)]
    if fit and fit.evidence.responses:
        sections |= _model(fit)
    methods: Sections = {heading: [*paragraphs] for heading, paragraphs in result.methods.items()}
    return Page(kind, result.table, sections | methods)


def _calibration(calibration: Calibration, loss: str) -> Sections:
    def measured(row: Row) -> dict[str, str]:
        mean = sum(row.losses) / len(row.losses)
        span = f"{number(min(row.losses))} to {number(max(row.losses))}"
        ratio = f"{row.signal_to_noise:.3f}"
        return {f"mean {loss}": number(mean), "range": span, "S/N, dB": ratio}

    runs = pd.DataFrame(
        {"run": at} | {name: str(level) for name, level in row.levels.items()} | measured(row)
        for at, row in enumerate(calibration.runs, 1)
    )
    rivals = {"chosen": calibration.chosen, "default": calibration.default}
    confirmation = pd.DataFrame({"levels": name} | measured(row) for name, row in rivals.items())
    return {
        "The experiment": [searches.main_effects(calibration), runs],
        "The confirmation": [verdict_of(calibration), confirmation],
    }


def _model(fit: Fit) -> Sections:
    held, ranking = fit.evidence.held_out, fit.evidence.importance
    scores: list[Part] = []
    inputs: list[Part] = []
    if len(fit.targets) > MOST_TARGETS:
        scores.append(f"The figures show the first {MOST_TARGETS} targets; their CSVs have all.")
    if not (held and ranking):
        scores.append(
            "Every row trained the model, so none is left to show its accuracy or the importance "
            "of its inputs honestly."
        )
    else:
        if not held.is_test:
            scores.append(
                "Every row trained the model, so the figures use out-of-fold predictions. "
                f"Importance is that of the fold networks of {fit.best}."
            )
        if fit.classes:
            scores.append(accuracy.confusion(held, fit.classes))
            scores.append(accuracy.calibration(held, fit.classes))
        else:
            scores.append(accuracy.predicted_against_actual(held, fit.targets))
            scores.append(accuracy.residuals(held, fit.targets))
        inputs.append(influence.importance_bars(fit, held, ranking))
    inputs.append(influence.response_curves(fit))
    if pair := fit.evidence.interaction:
        inputs.append(influence.joint_effect(fit, pair))
    return {"Accuracy": scores, "The inputs": inputs}


def _ties(fit: Fit, loss: str) -> list[Part]:
    if len(ties := fit.evidence.ties) == 1:
        return []
    shown = [fit.trial(cell) for at, cell in enumerate(ties) if at < MOST_TIES or cell == fit.best]
    table = pd.DataFrame(
        {
            "topology": f"{fit.best} (best)" if tie.candidate == fit.best else str(tie.candidate),
            "weights": f"{tie.weights:,}",
            loss: number(tie.loss),
            "standard error": number(tie.standard_error, 2),
        }
        for tie in shown
    )
    text = f"{len(ties)} topologies are too close for validation to tell apart."
    if len(shown) < len(ties):
        text += f" The table has the {MOST_TIES} smallest, and the best."
    return [text, table]
