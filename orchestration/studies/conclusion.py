"""What is said of a trained committee: its honest scores, and what else the user should know."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import numpy as np
import pandas as pd

from mlpfit.models.data.splits import twins_across
from mlpfit.models.fitted.model import Model, Promise
from mlpfit.models.metrics import truth_of
from mlpfit.models.training.baselines import Predictions
from mlpfit.models.training.problem import Trial
from mlpfit.orchestration.execution.helper import in_background
from mlpfit.orchestration.options import Comparing
from mlpfit.orchestration.records.result import Answer, Fit, FitEvidence, Result, Tried
from mlpfit.orchestration.studies.committee import Committee
from mlpfit.orchestration.studies.convergence import Run, Surface, course_of
from mlpfit.orchestration.studies.effects import effects
from mlpfit.orchestration.studies.importance import importance_of
from mlpfit.orchestration.studies.prospects import Prospect, prospects, with_suspects
from mlpfit.orchestration.studies.rivals import all_rivals
from mlpfit.orchestration.studies.scoring import Scored
from mlpfit.orchestration.studies.study import Study
from mlpfit.searchers.engine import Search


@dataclass(frozen=True)
class Conclusion:
    study: Study
    tried: list[Trial]  # in search order
    committee: Committee
    slow_rivals: Callable[[], Predictions]  # for the rows that are scored; it may have to wait
    search: Search | None = None  # if there was just one

    def record(self) -> Fit:
        study, best, model = self.study, self.best, self.model
        importance = importance_of(study, model, best)
        curves = in_background(partial(effects, model, study.problem.inputs, importance))
        other_uses = list(prospects(study, best))
        shown, scored = self.scored or self.validated, self.scored  # these wait for the rivals
        held_out = shown.held_out(model) if shown else None
        intervals = scored.intervals() if scored else {}
        others, course = [*with_suspects(scored, model), *other_uses], None
        if self.search:
            surface = Surface("", study.space, self.search.seen)
            course = course_of([Run.of(self.search, surface, Comparing.tolerance)])
        return Fit(
            best=best.candidate,
            smallest_as_good=self.committee.ties[0].candidate,
            on_edge=self.edges,
            committee=self.committee.topologies,
            delivered=self.delivered,
            loss=study.problem.loss_label,
            targets=list(study.table.targets),
            rows={"train": len(study.split.train), "test": len(study.split.held)}
            | {"scored": len(scored.rows) if scored else 0},
            validation=best.scores if study.problem.validates else {},
            test=scored.scores() if scored else {},
            test_interval=intervals.get(self.delivered, {}),
            classes=model.classes or None,
            confusion=held_out.confusion if held_out and scored else None,
            by_class=scored.by_class() if scored and model.classes else None,
            threshold=model.threshold,
            suspect_rows=study.screening.suspect_lines,
            other_scores={use: scores for other in others for use, scores in other.scores.items()},
            notes=list(self._notes(others)),
            trials=[Tried.of(trial) for trial in self.tried],
            evidence=FitEvidence(
                inputs=list(study.table.inputs),
                networks=len(model.networks),
                trained_further=bool(study.start),
                learnt=len(self.unlearnt) < study.table.targets.shape[1],
                intervals=intervals,
                ties=[trial.candidate for trial in self.committee.ties],
                curve=best.curve,
                search=course,
                held_out=held_out,
                importance=importance,
                **curves(),
            ),
        )

    def answer(self, result: Result) -> Answer:
        """The result with its models, each of which keeps the scores that it was promised."""
        fit, models = result.fit, dict(self.models)
        if fit and fit.test and (held_out := fit.evidence.held_out):
            for name, model in self.models.items():
                figures: Any = {"scores": fit.test[name], "intervals": fit.evidence.intervals[name]}
                coverage = held_out.covered if name == self.delivered else []
                promise = Promise(rows=held_out.count, coverage=coverage, **figures)
                models[name] = model.model_copy(update={"promise": promise})
        return Answer(result, models[self.delivered], models["single network"])

    @property
    def best(self) -> Trial:
        return self.committee.best

    @cached_property
    def models(self) -> dict[str, Model]:
        """The committee and the single network, unless they are the same."""
        models = {"committee": self.committee.model, "single network": self.committee.single}
        if self.committee.model.networks == self.committee.single.networks:
            del models["committee"]
        settled = {"threshold": self._threshold(), "na": list(self.study.table.na)}
        return {name: model.model_copy(update=settled) for name, model in models.items()}

    @property
    def delivered(self) -> str:
        wants_single = getattr(self.study.settings.task, "single", False)
        return "single network" if wants_single else next(iter(self.models))

    @property
    def model(self) -> Model:
        return self.models[self.delivered]

    @property
    def edges(self) -> list[str]:
        """The axes on which the grid stops at the best topology, though it could go on."""
        space, best = self.study.space, self.best.candidate
        floors = {"l1": 1, "l2": 1}
        searched = [] if self.study.start else space.free_axes
        return [
            axis
            for axis in searched
            if best[axis] == space.axes[axis][-1]
            or best[axis] == space.axes[axis][0] > floors.get(axis, 0)
        ]

    @cached_property
    def validated(self) -> Scored | None:
        """Every validated row, as it was predicted while its fold was held out."""
        study, committee = self.study, self.committee
        if not study.problem.validates:
            return None
        honest = {"committee": committee.honest, "single network": committee.honest_single}
        ours = {name: honest[name] for name in self.models}
        rivals = all_rivals(study, False, self.slow_rivals() if study.is_scored_by_folds else {})
        rows = study.split.train[self.best.arrays["rows"]]
        once = ~pd.Index(rows).duplicated()  # Monte Carlo splits hold a row out again
        ours, rivals = ({name: p[once] for name, p in each.items()} for each in (ours, rivals))
        return Scored(study, False, rows[once], ours, rivals, self.delivered, self.model.threshold)

    @cached_property
    def scored(self) -> Scored | None:
        """What the reported scores rest on."""
        study, rows = self.study, self.study.split.held
        if not len(rows):
            return self.validated if study.is_scored_by_folds else None
        ours = {name: m.values(study.table.inputs.iloc[rows]) for name, m in self.models.items()}
        rivals = all_rivals(study, True, self.slow_rivals())
        return Scored(study, True, rows, ours, rivals, self.delivered, self.model.threshold)

    @cached_property
    def unlearnt(self) -> list[str]:
        """The targets of which neither the test nor the validation shows any knowledge."""
        signs = [scored.learnt() for scored in (self.scored, self.validated) if scored]
        return list(self.study.table.targets.columns[~np.any(signs, axis=0)]) if signs else []

    def _threshold(self) -> float | None:
        """The second class's share as the threshold gives the best balanced accuracy."""
        problem, given = self.study.problem, getattr(self.study.settings.task, "threshold", None)
        if given == "balanced":
            return float(np.average(truth_of(problem.targets), weights=problem.weights))
        start = self.study.start
        kept = start.threshold if start and start.classes == problem.coding.classes else None
        return given or kept

    def _notes(self, others: list[Prospect]) -> Iterator[str]:
        study = self.study
        if self.unlearnt:
            guess = "the classes' shares" if self.model.classes else "the mean"
            yield (
                f"Nothing was learnt about {' or '.join(self.unlearnt)}: on rows that it has not "
                f"seen, the model does no better than {guess}, within chance."
            )
        yield from study.screening.choices()
        yield from (other.note for other in others)
        yield from study.screening.floor_notes()
        if len(self.unlearnt) < study.table.targets.shape[1]:
            yield from self._on_topologies()
        if self.scored:
            yield from self._on_scores(self.scored)
        else:
            yield "No rows were set aside, so the model has no test score."
        if not (study.problem.validates or self.model.classes):
            yield "No rows validated the model, so its predictions have no interval."
        if twins := twins_across(study.table, study.split):
            yield (
                f"{twins} of the test rows that you chose share their inputs or group with a "
                "training row, which flatters the scores."
            )
        parts = *study.split, *study.screening.suspects
        if unused := len(study.table.inputs) - sum(map(len, parts)):
            yield f"{unused} rows were not used, as their groups go on into the test period."
        if failures := [trial for trial in self.tried if trial.outcome.failed]:
            first = f"{failures[0].candidate}, as {failures[0].error}"
            yield f"{len(failures)} of the trials failed, among them {first}."
        if self.search and self.search.stop == "time":
            yield "The time limit ended the search."
        if self.search and self.search.stop == "settled":
            yield (
                f"The search ended after {len(self.tried)} topologies, as the committee had "
                "stopped improving; --budget N trains N."
            )

    def _on_topologies(self) -> Iterator[str]:
        best, smallest = self.best, self.committee.ties[0]
        if smallest is not best:
            yield (
                f"The smallest topology that is statistically as good is {smallest.candidate} "
                f"({smallest.outcome.weights} weights against {best.outcome.weights}). The single "
                "network has that topology."
            )
        if self.edges:
            axes = " and ".join(self.edges)
            advice = "try a wider range" if smallest is best else "a wider one may gain little"
            yield f"The best topology lies on the grid's edge in {axes}: {advice}."

    def _on_scores(self, scored: Scored) -> Iterator[str]:
        for target, winner in zip(self.study.table.targets, scored.winners(), strict=True):
            if winner and target not in self.unlearnt:
                yield (
                    f"For {target}, the {winner} baseline beats the {self.delivered} by more than "
                    "chance."
                )
        classes, truth = self.model.classes, scored.sample.truth
        if absent := [name for at, name in enumerate(classes) if at not in truth]:
            yield f"No row of {' or '.join(absent)} was scored, so the scores say nothing of that."
        elif len(classes) == 2 and not (self.model.threshold or self.unlearnt):
            recall = scored.by_class().recall
            if min(recall) < 0.5:
                yield (
                    f"The model misses most rows of {classes[np.argmin(recall)]}: --threshold "
                    "balanced finds more of them, with more false alarms."
                )
