"""Honest scores: on the test rows, or else on every row while it was held out of its fold."""

from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np
import pandas as pd

from mlpfit.models.data.splits import Units
from mlpfit.models.fitted.model import Model
from mlpfit.models.metrics import Scores, class_scores, confusion, full_score, row_losses, truth_of
from mlpfit.models.options import COVERAGE, Metric
from mlpfit.models.uncertainty import Intervals, Sample
from mlpfit.orchestration.records.result import ByClass, HeldOut
from mlpfit.orchestration.studies.study import Study

MOST_ROWS = 2000  # that are kept for the figures
CLEAR_LEAD = 2  # standard errors: chance seldom gives that, even to one of several baselines
CLEAR_GAIN = 0.6  # of the mean's loss: below it a model has learnt, even if few rows say so


@dataclass(frozen=True)
class Scored:
    """Predictions for rows that neither trained nor chose what made them."""

    study: Study
    is_test: bool  # or else out of fold
    rows: np.ndarray  # in the table
    models: dict[str, np.ndarray]  # [row, output], by name
    baselines: dict[str, np.ndarray]  # the first knows nothing of the inputs
    delivered: str
    threshold: float | None

    @cached_property
    def sample(self) -> Sample:
        return sample_of(self.study, self.rows, not self.is_test)

    @property
    def predicted(self) -> np.ndarray:
        return self.models[self.delivered]

    def scores(self) -> dict[str, Scores]:
        truth, weights = self.sample.truth, self.sample.weights
        everyone = (self.models | self.baselines).items()
        return {
            name: full_score(truth, values, weights, self.threshold) for name, values in everyone
        }

    def intervals(self) -> dict[str, Intervals]:
        measure = partial(full_score, threshold=self.threshold)
        everyone = (self.models | self.baselines).items()
        return {name: self.sample.intervals(measure, values) for name, values in everyone}

    def by_class(self) -> ByClass:
        measure, sample = partial(class_scores, threshold=self.threshold), self.sample
        intervals = sample.intervals(measure, self.predicted)
        named = {f"{metric}_interval": ends for metric, ends in intervals.items()}
        return ByClass.model_validate(measure(sample.truth, self.predicted, sample.weights) | named)

    def learnt(self) -> np.ndarray:
        """For each target, whether the model beats a guess that ignores the inputs."""
        metric, guess = self.study.problem.metrics[0], next(iter(self.baselines.values()))
        clear_gain = self._loss(self.predicted, metric) < CLEAR_GAIN * self._loss(guess, metric)
        learnt = clear_gain | (self.sample.lead(self.predicted, guess, metric) > CLEAR_LEAD)
        if self.study.table.is_classification:  # a rare class can be ranked well on too few rows
            truth, weights = self.sample.truth, self.sample.weights
            [area] = full_score(truth, self.predicted, weights)["roc_auc"]
            rarest = np.bincount(truth)[np.unique(truth)].min()
            by_chance = (12 * rarest * (1 - rarest / len(truth)) + 1e-9) ** -0.5  # Mann and Whitney
            learnt |= area - 0.5 > CLEAR_LEAD * by_chance
        return learnt

    def winners(self) -> list[str | None]:
        """For each target, the best baseline that beats the model by more than chance."""
        metric, names = self.study.problem.metric, list(self.baselines)
        losses = np.array([self._loss(values, metric) for values in self.baselines.values()])
        leads = np.array(
            [self.sample.lead(p, self.predicted, metric) for p in self.baselines.values()]
        )
        return [
            names[np.where(wins, loss, np.inf).argmin()] if wins.any() else None
            for wins, loss in zip(leads.T > CLEAR_LEAD, losses.T, strict=True)
        ]

    def held_out(self, model: Model) -> HeldOut:
        """The numbers for the figures of accuracy."""
        truth, predicted, table = self.sample.truth, self.predicted, self.study.table
        shown = np.sort(np.random.default_rng(self.study.seed).permutation(len(truth))[:MOST_ROWS])
        bounds, covered = None, []
        # The interval was sized on the out-of-fold errors, so only test rows can judge it.
        if self.is_test and COVERAGE in model.margins:
            lower, upper = model.interval(table.inputs.iloc[self.rows])
            bounds = np.stack([lower[shown], upper[shown]])
            covered = ((lower <= truth) & (truth <= upper)).mean(axis=0).tolist()
        counts = confusion(truth, predicted, self.threshold) if table.is_classification else None
        return HeldOut(
            is_test=self.is_test,
            count=len(truth),
            rows=(self.rows[shown] + 1).tolist(),
            actual=truth[shown],
            predicted=predicted[shown],
            bounds=bounds,
            covered=covered,
            confusion=None if counts is None else counts.tolist(),
        )

    def _loss(self, predicted: np.ndarray, metric: Metric) -> np.ndarray:
        return self.sample.weights @ row_losses(self.sample.truth, predicted, metric)


def sample_of(study: Study, rows: np.ndarray, cross_validated: bool = False) -> Sample:
    table = study.table
    weights = np.ones(len(rows)) if table.weights is None else table.weights[rows]
    units = Units.of(table, rows)
    labels = pd.factorize(units.labels if units.groups is None else units.groups, sort=True)[0]
    if units.timed:  # neighbours in time err alike, so runs of them count as one
        labels //= max(round((labels.max() + 1) ** 0.5 / 2), 1)
    return Sample(truth_of(table.targets)[rows], weights, labels, cross_validated)
