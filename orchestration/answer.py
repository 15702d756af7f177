"""What a study found: its models, their one test, and what the user should know of them."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from mlpfit.models.data.splits import twins_across
from mlpfit.models.fitted.codings import encode
from mlpfit.models.fitted.model import Model
from mlpfit.models.metrics import HIGHER_IS_BETTER, Scores, confusion, score, truth_of
from mlpfit.models.training.baselines import baseline_predictions
from mlpfit.models.training.problem import Trial
from mlpfit.orchestration.options import Fitting
from mlpfit.orchestration.study import Study
from mlpfit.searchers.engine import Search


@dataclass(frozen=True)
class Fit:
    """A study's answer."""

    study: Study
    search: Search  # the one that found the best topology
    trials: list[Trial]  # in search order
    members: list[Trial]  # the committee's topologies as validated, best first
    committee: Model
    single: Model

    @property
    def best(self) -> Trial:
        return self.members[0]

    @property
    def delivered(self) -> str:
        goal = self.study.settings.goal
        wants_single = isinstance(goal, Fitting) and goal.single
        return "single network" if wants_single or "committee" not in self.models else "committee"

    @property
    def models(self) -> dict[str, Model]:
        committee = {"committee": self.committee} if len(self.committee.networks) > 1 else {}
        return committee | {"single network": self.single}

    @property
    def model(self) -> Model:
        return self.models[self.delivered]

    @property
    def ties(self) -> list[Trial]:
        """The topologies within one standard error of the best, fewest weights first."""
        if not self.study.problem.validates:
            return [self.best]
        limit = self.best.outcome.loss + self.best.standard_error
        close = (trial for trial in self.trials if trial.outcome.loss <= limit)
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
    def test_inputs(self) -> pd.DataFrame:
        return self.study.table.inputs.iloc[self.study.split.held]

    @cached_property
    def test_truth(self) -> np.ndarray:
        return truth_of(self.study.table.targets)[self.study.split.held]

    @cached_property
    def test_predictions(self) -> dict[str, np.ndarray]:
        """By each model and each baseline; none without test rows."""
        if self.test_inputs.empty:
            return {}
        ours = {name: model.values(self.test_inputs) for name, model in self.models.items()}
        inputs = encode(self.model.inputs, self.test_inputs)
        return ours | baseline_predictions(self.study.problem, inputs)

    @cached_property
    def test_scores(self) -> dict[str, Scores]:
        return {name: score(self.test_truth, p) for name, p in self.test_predictions.items()}

    @property
    def confusion(self) -> np.ndarray:
        return confusion(self.test_truth, self.test_predictions[self.delivered])

    @property
    def notes(self) -> list[str]:
        """What the user should know besides the scores."""
        notes = []
        if (smallest := self.ties[0]) is not self.best:
            notes.append(
                f"The smallest topology that is statistically as good is {smallest.candidate} "
                f"({smallest.outcome.weights} weights against {self.best.outcome.weights})."
            )
        if self.edges:
            axes = " and ".join(self.edges)
            advice = "try a wider range" if smallest is self.best else "a wider one may gain little"
            notes.append(f"The best topology lies on the grid's edge in {axes}: {advice}.")
        notes += self._lost_contests()
        if not self.test_scores:
            notes.append("No rows were set aside, so the model has no test score.")
        if not (self.study.problem.validates or self.model.classes):
            notes.append("No rows validated the model, so its predictions have no interval.")
        if twins := twins_across(self.study.table, self.study.split):
            notes.append(
                f"{twins} of the test rows that you chose share their inputs or group with a "
                "training row, which flatters the scores."
            )
        if unused := len(self.study.table.inputs) - sum(map(len, self.study.split)):
            notes.append(
                f"{unused} rows were not used, as their groups go on into the test period."
            )
        if failures := [trial for trial in self.trials if trial.outcome.failed]:
            first = f"{failures[0].candidate}, as {failures[0].error}"
            notes.append(f"{len(failures)} of the trials failed, among them {first}.")
        if self.search.stop == "time":
            notes.append("The time limit ended the search.")
        if self.study.settings.running.device == "cuda" and self.best.device != "cuda":
            notes.append("torch could not use the GPU that Ray offered, so a CPU did the training.")
        return notes

    def _lost_contests(self) -> Iterator[str]:
        metric = self.study.problem.metric
        sign = -1 if metric in HIGHER_IS_BETTER else 1
        rivals = [name for name in self.test_scores if name not in self.models]
        for at, target in enumerate(self.study.table.targets if rivals else ()):
            losses = {name: sign * scores[metric][at] for name, scores in self.test_scores.items()}
            if winners := [name for name in rivals if losses[name] < losses[self.delivered]]:
                winner = min(winners, key=losses.__getitem__)
                yield f"For {target}, the {winner} baseline beats the {self.delivered} in the test."

    def summary(self) -> dict[str, Any]:
        has_confusion = self.model.classes and self.test_scores
        return {
            "best": self.best.candidate,
            "smallest_as_good": self.ties[0].candidate,
            "on_edge": self.edges,
            "committee": [trial.candidate for trial in self.members],
            "delivered": self.delivered,
            "loss": self.study.problem.loss_label,
            "targets": list(self.study.table.targets),
            "rows": {"train": len(self.study.split.train), "test": len(self.study.split.held)},
            "validation": self.best.scores if self.study.problem.validates else {},
            "test": self.test_scores,
            **({"classes": self.model.classes} if self.model.classes else {}),
            **({"confusion": self.confusion.tolist()} if has_confusion else {}),
            "notes": self.notes,
            "trials": [trial.candidate | {"loss": trial.outcome.loss} for trial in self.trials],
        }
