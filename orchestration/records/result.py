"""What a study found, as a frozen record. The summary, the report and MLflow are made from it.

A part's `evidence` holds the numbers behind its figures. Its other fields are the keys of --json.
"""

import time
from dataclasses import dataclass
from typing import Annotated, Any, Self

import numpy as np
from pydantic import BaseModel, Field, PlainSerializer, PlainValidator

from mlpfit.models.fitted.model import Model
from mlpfit.models.metrics import Scores
from mlpfit.models.training.problem import Trial
from mlpfit.models.uncertainty import Intervals
from mlpfit.orchestration.taguchi import Analysis
from mlpfit.space import Candidate

Array = Annotated[
    np.ndarray,
    PlainValidator(lambda values: np.asarray(values, float)),
    PlainSerializer(np.ndarray.tolist, list),
]
Cell = Annotated[Candidate, PlainValidator(lambda cell: Candidate(cell)), PlainSerializer(dict)]


class Record(BaseModel, frozen=True, ser_json_inf_nan="strings", defer_build=True):
    def summary(self) -> dict[str, Any]:
        """Its part of --json."""
        return {k: v for k, v in self.model_dump(exclude={"evidence"}).items() if v is not None}


class Tried(Record, frozen=True):
    """A candidate with its loss, which is infinite if it failed."""

    candidate: Cell
    loss: float
    weights: int = 0
    standard_error: float = 0

    @classmethod
    def of(cls, trial: Trial) -> Self:
        loss, weights, error = trial.outcome.loss, trial.outcome.weights, trial.standard_error
        return cls(candidate=trial.candidate, loss=loss, weights=weights, standard_error=error)


class Course(Record, frozen=True):
    """How one searcher's runs went. A run that never converged costs infinitely much."""

    evaluations: list[float]  # for each run, until it converged
    moves: list[float]
    best_so_far: Array  # quartiles [3, evaluation] over the runs
    excess: Array  # the same, as a share above the best that is known
    trained: list[Cell]  # by the first run
    path: list[Cell]  # where it stood if it is `local`, or else each new best
    local: bool


class HeldOut(Record, frozen=True):
    """Predictions for rows that the networks which made them were not trained on."""

    is_test: bool  # or else out of fold
    count: int
    rows: list[int]  # a sample of them, counted from 1
    actual: Array  # [row, target], or the classes' numbers
    predicted: Array  # [row, output]
    bounds: Array | None = None  # [2, row, target]
    covered: list[float] = Field(default=[])  # for each target, the share within the bounds
    confusion: list[list[int]] | None = None

    def described(self, count: int | None = None) -> str:
        """So many of these rows, or the sample, in words."""
        count = count or len(self.rows)
        part = f"a random {count:,} of " if count < self.count else ""
        return f"{part}the {self.count:,} {'test' if self.is_test else 'out-of-fold'} rows"


class Importance(Record, frozen=True):
    """The rise in an error when one input is shuffled among held-out rows."""

    metric: str
    rows: int
    rises: Array  # [input, shuffle, target]

    def order(self, targets: int | slice = slice(None)) -> np.ndarray:
        """The inputs, first the one that matters most to any of these targets."""
        means = self.rises.mean(axis=1)[:, targets].reshape(len(self.rises), -1)
        shares = means / np.maximum(abs(means).max(axis=0), 1e-300)
        return np.lexsort((-shares.sum(axis=1), -shares.max(axis=1)))


class Axis(Record, frozen=True):
    """The values of an input at which its effect is known."""

    input: str
    values: list[str] | list[float]
    deciles: list[float] = Field(default=[])  # of a number
    levels: int = 0  # of a category, which may have more than `values`


class Response(Record, frozen=True):
    """An input's accumulated local effect [value, output], and the networks' outer deciles."""

    axis: Axis
    effect: Array
    low: Array
    high: Array


class Interaction(Record, frozen=True):
    """Two inputs' effect [first, second] on one output: their own, plus their interaction."""

    axes: tuple[Axis, Axis]  # a category comes after a number
    output: int
    effect: Array
    rows: Array  # in each cell between those values
    share: float  # of the predictions' variance that the interaction alone makes


class ByClass(Record, frozen=True):
    precision: list[float]
    recall: list[float]
    precision_interval: list[tuple[float, float]]
    recall_interval: list[tuple[float, float]]


class FitEvidence(Record, frozen=True):
    inputs: list[str]
    networks: int
    trained_further: bool
    ties: list[Cell]  # statistically as good as the best, fewest weights first
    curve: list[float]  # the best topology's training error by step
    learnt: bool = True  # if not, the first note says so
    intervals: dict[str, Intervals] = Field(default={})  # of each score in `test`
    search: Course | None = None
    held_out: HeldOut | None = None
    importance: Importance | None = None
    responses: list[list[Response]] = Field(default=[])  # for each target, of its leading inputs
    interaction: Interaction | None = None


class Fit(Record, frozen=True):
    best: Cell
    smallest_as_good: Cell
    on_edge: list[str]
    committee: list[Cell]
    delivered: str
    loss: str
    targets: list[str]
    rows: dict[str, int]
    validation: Scores
    test: dict[str, Scores]  # by model and baseline
    test_interval: Intervals = Field(default={})  # of the delivered model, at 90%
    classes: list[str] | None = None
    confusion: list[list[int]] | None = None
    by_class: ByClass | None = None
    threshold: float | None = None
    suspect_rows: list[int] = Field([])  # left out, by their lines in the user's file
    other_scores: dict[str, Scores] = Field({})  # with those rows, for a new family, and so on
    notes: list[str]
    trials: list[Tried]  # in search order
    evidence: FitEvidence

    def trial(self, candidate: Candidate) -> Tried:
        return next(trial for trial in self.trials if trial.candidate == candidate)

    def summary(self) -> dict[str, Any]:
        return super().summary() | {"trials": [t.candidate | {"loss": t.loss} for t in self.trials]}


class Standing(Record, frozen=True):
    median_evaluations: float
    interval: tuple[float, float]
    success_rate: float
    median_moves: float


class Difference(Record, frozen=True):
    faster: str
    slower: str
    p: float
    more_than_chance: bool


class Race(Record, frozen=True):
    tables: list[str]
    surface: list[Tried]  # of the first table
    courses: dict[str, Course]
    unit: str = "topologies"  # what was tried


class Comparison(Record, frozen=True):
    searchers: dict[str, Standing]
    differences: list[Difference]
    cut_short: bool  # by the time limit, so that the standings would be unfair
    tolerance: float
    goal: float | None = None  # the loss to reach, in place of the tolerance
    seeds: int
    topologies: int
    evidence: Race | None = None

    @property
    def criterion(self) -> str:
        """What converged means, in words."""
        if self.goal is None:
            return f"within {100 * self.tolerance:g}% of the best"
        return f"{self.goal:g} or less"


class Row(Record, frozen=True):
    """One choice of a searcher's settings, with the best loss that each seed found."""

    levels: dict[str, Any]
    losses: list[float]
    signal_to_noise: float


class Calibration(Record, frozen=True):
    searcher: str
    runs: list[Row]
    analysis: Analysis
    chosen: Row  # these two on fresh seeds
    default: Row
    p: float
    more_than_chance: bool

    @property
    def improves(self) -> bool:
        """Whether the chosen levels beat the defaults on the fresh seeds, by more than chance."""
        return self.more_than_chance and self.chosen.signal_to_noise > self.default.signal_to_noise


class Result(Record, frozen=True):
    table: str
    searchers: list[str]
    budget: int | None
    axes: dict[str, list[Any]]
    loss: str = "loss"  # what the search minimised, in words
    cut_short: bool = False  # by the time limit
    fit: Fit | None = None
    comparison: Comparison | None = None
    calibration: Calibration | None = None
    # Paragraphs by their heading. They are kept as written, as a later release may work otherwise.
    methods: dict[str, list[str]] = Field(default={})
    finished: float | None = Field(default_factory=time.time)  # unknown for a migrated record

    def summary(self) -> dict[str, Any]:
        parts = filter(None, (self.calibration, self.comparison, self.fit))
        return {key: value for part in parts for key, value in part.summary().items()}


@dataclass(frozen=True)
class Answer:
    """A result, with what is saved beside it, each in a file of that name."""

    result: Result
    model: Model | None = None
    single: Model | None = None
    settings: dict[str, Any] | None = None  # for `fit --settings`
