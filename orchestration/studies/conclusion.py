"""What is said of a trained committee: its one test, and what else the user should know."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from mlpfit.models.data.splits import twins_across
from mlpfit.models.fitted.codings import encode
from mlpfit.models.fitted.model import Model
from mlpfit.models.metrics import HIGHER_IS_BETTER, Scores, score, truth_of
from mlpfit.models.training.baselines import baseline_predictions
from mlpfit.models.training.problem import Trial
from mlpfit.orchestration.options import Comparing
from mlpfit.orchestration.records.result import Fit, FitEvidence, Tried
from mlpfit.orchestration.studies import evidence
from mlpfit.orchestration.studies.committee import Committee
from mlpfit.orchestration.studies.convergence import Run, Surface, course_of
from mlpfit.orchestration.studies.study import Study
from mlpfit.searchers.engine import Search


@dataclass(frozen=True)
class Conclusion:
    study: Study
    tried: list[Trial]  # in search order
    committee: Committee
    search: Search | None = None  # if there was just one

    def record(self) -> Fit:
        study, best, model = self.study, self.best, self.model
        predictions = evidence.unseen(study, model, best)
        held_out = predictions.record() if predictions else None
        importance = evidence.importance(predictions) if predictions else None
        course = None
        if self.search:
            surface = Surface("", study.space, self.search.seen)
            course = course_of([Run.of(self.search, surface, Comparing.tolerance)])
        return Fit(
            best=best.candidate,
            smallest_as_good=self.ties[0].candidate,
            on_edge=self.edges,
            committee=[member.candidate for member in self.committee.members],
            delivered=self.delivered,
            loss=study.problem.loss_label,
            targets=list(study.table.targets),
            rows={"train": len(study.split.train), "test": len(study.split.held)},
            validation=best.scores if study.problem.validates else {},
            test=self.scores,
            classes=model.classes or None,
            confusion=held_out.confusion if held_out and held_out.is_test else None,
            notes=list(self._notes()),
            trials=[Tried.of(trial) for trial in self.tried],
            evidence=FitEvidence(
                inputs=list(study.table.inputs),
                networks=len(model.networks),
                trained_further=bool(study.problem.start),
                ties=[trial.candidate for trial in self.ties],
                curve=best.curve,
                search=course,
                held_out=held_out,
                importance=importance,
                responses=evidence.responses(study, model, importance),
            ),
        )

    @property
    def best(self) -> Trial:
        return self.committee.members[0]

    @property
    def models(self) -> dict[str, Model]:
        """The committee, unless it is one network, and the best single network."""
        single = {"single network": self.committee.single}
        if len(self.committee.model.networks) == 1:
            return single
        return {"committee": self.committee.model} | single

    @property
    def delivered(self) -> str:
        wants_single = getattr(self.study.settings.task, "single", False)
        return "single network" if wants_single else next(iter(self.models))

    @property
    def model(self) -> Model:
        return self.models[self.delivered]

    @cached_property
    def ties(self) -> list[Trial]:
        """The topologies within one standard error of the best, fewest weights first."""
        if not self.study.problem.validates:
            return [self.best]
        limit = self.best.outcome.loss + self.best.standard_error
        close = (trial for trial in self.tried if trial.outcome.loss <= limit)
        return sorted(close, key=lambda trial: (trial.outcome.weights, trial.outcome.loss))

    @property
    def edges(self) -> list[str]:
        """The axes on which the grid stops at the best topology, though it could go on."""
        space, best = self.study.space, self.best.candidate
        floors = {"l1": 1, "l2": 1}
        searched = [] if self.study.problem.start else space.free_axes
        return [
            axis
            for axis in searched
            if best[axis] == space.axes[axis][-1]
            or best[axis] == space.axes[axis][0] > floors.get(axis, 0)
        ]

    @cached_property
    def scores(self) -> dict[str, Scores]:
        """Of each model and each baseline on the test rows; none without test rows."""
        table, rows = self.study.table, self.study.split.held
        if not len(rows):
            return {}
        inputs: pd.DataFrame = table.inputs.iloc[rows]
        truth: np.ndarray = truth_of(table.targets)[rows]
        weights = None if table.weights is None else table.weights[rows]
        predictions = {name: model.values(inputs) for name, model in self.models.items()}
        predictions |= baseline_predictions(self.study.problem, encode(self.model.inputs, inputs))
        return {name: score(truth, values, weights) for name, values in predictions.items()}

    def _notes(self) -> Iterator[str]:
        study, best, smallest = self.study, self.best, self.ties[0]
        if smallest is not best:
            yield (
                f"The smallest topology that is statistically as good is {smallest.candidate} "
                f"({smallest.outcome.weights} weights against {best.outcome.weights})."
            )
        if self.edges:
            axes = " and ".join(self.edges)
            advice = "try a wider range" if smallest is best else "a wider one may gain little"
            yield f"The best topology lies on the grid's edge in {axes}: {advice}."
        yield from self._lost_contests()
        if not self.scores:
            yield "No rows were set aside, so the model has no test score."
        if not (study.problem.validates or self.model.classes):
            yield "No rows validated the model, so its predictions have no interval."
        if twins := twins_across(study.table, study.split):
            yield (
                f"{twins} of the test rows that you chose share their inputs or group with a "
                "training row, which flatters the scores."
            )
        if unused := len(study.table.inputs) - sum(map(len, study.split)):
            yield f"{unused} rows were not used, as their groups go on into the test period."
        if failures := [trial for trial in self.tried if trial.outcome.failed]:
            first = f"{failures[0].candidate}, as {failures[0].error}"
            yield f"{len(failures)} of the trials failed, among them {first}."
        if self.search and self.search.stop == "time":
            yield "The time limit ended the search."
        if study.settings.running.device == "cuda" and best.device != "cuda":
            yield "torch could not use a GPU, so a CPU did the training."

    def _lost_contests(self) -> Iterator[str]:
        metric = self.study.problem.metric
        sign = -1 if metric in HIGHER_IS_BETTER else 1
        rivals = [name for name in self.scores if name not in self.models]
        for at, target in enumerate(self.study.table.targets if rivals else ()):
            losses = {name: sign * scores[metric][at] for name, scores in self.scores.items()}
            if winners := [name for name in rivals if losses[name] < losses[self.delivered]]:
                winner = min(winners, key=losses.__getitem__)
                yield f"For {target}, the {winner} baseline beats the {self.delivered} in the test."
