"""What a worker is given and what it gives back. Test rows are in none of it."""

from collections.abc import Hashable
from dataclasses import dataclass, field
from functools import cached_property
from itertools import zip_longest
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from mlpfit.models.data.splits import Split
from mlpfit.models.fitted.codings import Category, Number, Target
from mlpfit.models.fitted.model import Coding
from mlpfit.models.fitted.shape import Shape
from mlpfit.models.metrics import (
    CLASSIFICATION,
    REGRESSION,
    Scores,
    loss_label,
    loss_of,
    score,
    truth_of,
)
from mlpfit.models.options import Metric, Training
from mlpfit.models.training.recipes import PLAIN, RECIPES, SOFT_CLIP
from mlpfit.models.training.trainers.catalogue import LM_WEIGHTS, TRAINERS, Trainer
from mlpfit.options import require
from mlpfit.space import Candidate, Outcome

if TYPE_CHECKING:
    from mlpfit.models.training.evaluator import Evaluator


@dataclass(frozen=True)
class Job:
    """Cross-validate a candidate or, as a refit, train its fold networks further on all rows."""

    candidate: Candidate
    refit: bool = False
    recipe: str = PLAIN
    weights: np.ndarray | None = field(default=None, compare=False, repr=False)
    decays: np.ndarray | None = field(default=None, compare=False, repr=False)
    unexplained: float = field(default=1, compare=False)  # as `Trial.unexplained`, for a refit

    @property
    def name(self) -> str:
        return str(self.candidate) if self.recipe == PLAIN else f"{self.candidate} {self.recipe}"


@dataclass(frozen=True)
class Trial:
    """A finished job."""

    candidate: Candidate
    refit: bool
    outcome: Outcome
    error: str = ""  # why it failed
    seconds: float = 0
    device: str = "cpu"
    node: str = ""
    scores: Scores = field(default_factory=dict)  # over all validation rows
    spreads: Scores = field(default_factory=dict)  # their standard deviation over folds
    standard_error: float = 0  # of the loss
    curve: list[float] = field(default_factory=list)  # training error by step, in scaled units
    # weights and decays [network, weight], validation predictions [row, output], and rows
    arrays: dict[str, np.ndarray] = field(default_factory=dict, repr=False)
    recipe: str = PLAIN

    @property
    def job(self) -> Job:
        return Job(self.candidate, self.refit, self.recipe)

    @property
    def unexplained(self) -> float:
        """The validation RMSE as a share of the targets' spread, at most 1, and 1 for classes."""
        return float(np.sqrt(np.fmin(1 - np.mean(self.scores.get("r2", 0)), 1)))

    def refit_job(self) -> Job:
        weights, decays = self.arrays["weights"], self.arrays["decays"]
        return Job(self.candidate, True, self.recipe, weights, decays, self.unexplained)


@dataclass(frozen=True)
class Problem:
    """Everything that decides a trial's result."""

    inputs: pd.DataFrame
    targets: pd.DataFrame
    folds: list[Split]
    training: Training
    seed: int
    measure_signal: bool = False
    weights: np.ndarray | None = None  # of the rows; only their ratios matter, and 0 leaves one out
    logs: tuple[bool, ...] = ()  # for each target, if the data chose: train on its logarithm
    floors: tuple[float | None, ...] = ()  # and predict nothing below this

    def __post_init__(self) -> None:
        training, offered = self.training, ", ".join(self.metrics)
        require(self.metric in self.metrics, f"For this target, --metric is one of {offered}")
        names = ["auto", *TRAINERS]
        require(training.trainer in names, f"--trainer is one of {', '.join(names)}")
        require(
            not (self.has_classes and (training.lower or training.upper or training.log_target)),
            "--lower, --upper and --log-target need numeric targets",
        )
        require(
            all(self.weights_of(fold.train).any() for fold in self.folds),
            "Too few rows have a weight above 0: a fold has none to train on",
        )
        for (name, column), (lower, upper) in zip(self.targets.items(), self._limits, strict=True):
            require(column.nunique() > 1, f"The target {name!r} is constant in the training rows")
            if not self.has_classes:
                low, high = column.min(), column.max()
                span = f"{name!r} runs from {low:g} to {high:g}"
                require(
                    low > 0 or not training.log_target, f"{span}: --log-target needs it above 0"
                )
                require(lower is None or lower <= low, f"{span}, below --lower {lower}")
                require(upper is None or upper >= high, f"{span}, above --upper {upper}")

        links = {target.link for target in self.coding.numeric_targets}
        require(len(links) < 2, "Limit every target or none; with --log-target, 0 is no limit")

    @cached_property
    def has_classes(self) -> bool:
        return self.targets.dtypes.iloc[0] == "category"

    @property
    def metrics(self) -> tuple[Metric, ...]:
        return CLASSIFICATION if self.has_classes else REGRESSION

    @property
    def metric(self) -> Metric:
        return self.training.metric or self.metrics[0]

    @property
    def loss_label(self) -> str:
        return loss_label(self.metric, self.targets.shape[1])

    @property
    def validates(self) -> bool:
        return not np.array_equal(*self.folds[0])

    @property
    def needs_refit(self) -> bool:
        return len(self.folds[0].train) < len(self.inputs)

    def folds_are_typical(self, recipe: str) -> bool:
        """Whether a fold's network is nearly right for all rows, in their coding."""
        large = all(len(fold.train) >= 0.75 * len(self.inputs) for fold in self.folds)
        return large and (recipe != PLAIN or self._folds_bend_alike)

    def other_recipes(self, unexplained: float) -> list[str]:
        """Besides the plain one, those that suit the table and differ from each other on it."""
        distinct: dict[tuple, str] = {}
        for name, recipe in RECIPES.items():
            if self.training.scaling == "auto" and unexplained < recipe.below:
                ramps = tuple(self._ramps(name).values())
                distinct.setdefault((recipe.sparse, recipe.one_decay, recipe.trainer, ramps), name)
        return list(distinct.values())[1:]

    @cached_property
    def coding(self) -> Coding:
        return self.coding_of(np.arange(len(self.inputs)))

    def coding_of(self, rows: np.ndarray, recipe: str = PLAIN) -> Coding:
        """Filling, scaling and knots as these rows alone suggest them."""
        rows = rows[self.weights_of(rows) > 0]
        scaling, ramps = self.training.scaling, self._ramps(recipe)
        clip = SOFT_CLIP if RECIPES[recipe].ramps else None
        inputs = [
            Number.fit(column, "standard" if clip else scaling, clip, ramps[name])
            if name in ramps
            else Category.fit(column)
            for name, column in self.inputs.iloc[rows].items()
        ]
        targets = [column for _, column in self.targets.iloc[rows].items()]
        if self.has_classes:
            return Coding(inputs=inputs, targets=[Category.fit(targets[0])])
        logs = [self.training.log_target or log for log in self.logs or [False] * len(targets)]
        each = zip_longest(targets, logs, self._limits, self.floors)
        fitted = [
            Target.fit(column, scaling != "none", log, low, high, floor)
            for column, log, (low, high), floor in each
        ]
        return Coding(inputs=inputs, targets=fitted)

    def weights_of(self, rows: np.ndarray) -> np.ndarray:
        """These rows' weights, scaled so that those above 0 average 1."""
        if self.weights is None:
            return np.ones(len(rows))
        weights = self.weights[rows]
        return weights / weights[weights > 0].mean() if weights.any() else weights

    def score(self, rows: np.ndarray, predictions: np.ndarray) -> Scores:
        """The weighted scores of predictions for these rows."""
        return score(self._truth[rows], predictions, self.weights_of(rows))

    def shape(self, job: Job) -> Shape:
        inputs, outputs = self.coding.widths
        hidden = filter(None, (job.candidate["l1"], job.candidate["l2"]))
        return Shape((inputs + sum(self._ramps(job.recipe).values()), *hidden, outputs))

    def trainer(self, job: Job) -> Trainer:
        if (name := self.training.trainer) == "auto":
            affordable = self.shape(job).weight_count <= LM_WEIGHTS
            name = RECIPES[job.recipe].trainer if affordable else "lbfgs"
        return TRAINERS[name]

    def network_count(self, job: Job) -> int:
        return len(self.folds) * self.training.restarts if job.weights is None else len(job.weights)

    def evaluator(self, device: str) -> "Evaluator":
        from mlpfit.models.training.evaluator import Evaluator  # it imports this module

        return Evaluator(self, device)

    def loss(self, scores: Scores) -> float:
        return loss_of(scores, self.metric, self.target_spreads)

    @cached_property
    def _truth(self) -> np.ndarray:
        return truth_of(self.targets)

    @cached_property
    def target_spreads(self) -> np.ndarray:
        return self._truth[self.weights_of(np.arange(len(self.inputs))) > 0].std(axis=0)

    def _ramps(self, recipe: str) -> dict[Hashable, int]:
        """How many each numeric input has. All folds agree, so their networks have one shape."""
        most = RECIPES[recipe].ramps_for(len(self.inputs), len(self._distinct_values))
        counts = {name: min(most, values - 1) for name, values in self._distinct_values.items()}
        return {name: count if count > 1 else 0 for name, count in counts.items()}

    @cached_property
    def _distinct_values(self) -> dict[Hashable, int]:
        return self.inputs.select_dtypes(exclude="category").nunique().to_dict()

    @cached_property
    def _folds_bend_alike(self) -> bool:
        def bent(coding: Coding) -> list[bool]:
            return [isinstance(column, Number) and bool(column.bend) for column in coding.inputs]

        return all(bent(self.coding_of(fold.train)) == bent(self.coding) for fold in self.folds)

    @property
    def _limits(self) -> list[tuple[float | None, float | None]]:
        count, ends = self.targets.shape[1], []
        for given in (self.training.lower, self.training.upper):
            require(len(given) in (0, 1, count), "Give --lower and --upper once, or once a target")
            finite = tuple(None if np.isinf(end) else end for end in given) or (None,)
            ends.append(finite if len(finite) == count else finite * count)
        return list(zip(*ends, strict=True))
