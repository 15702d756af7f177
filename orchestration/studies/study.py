"""What every study starts from: a table, split once, and the problem that its trials solve."""

import hashlib
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import pandas as pd

from mlpfit.models.data.limits import check_limit
from mlpfit.models.data.names import listing
from mlpfit.models.data.splits import Split, make_folds
from mlpfit.models.data.table import Table
from mlpfit.models.fitted.model import Model, load_model, model_file
from mlpfit.models.training.problem import Problem
from mlpfit.options import require
from mlpfit.orchestration.options import Settings
from mlpfit.orchestration.records.result import Result
from mlpfit.orchestration.studies.screening import Screening, screen
from mlpfit.orchestration.studies.start import check_nothing_is_lost, settings_for, table_for
from mlpfit.space import Topologies

LARGEST = 1e150  # the squares of larger numbers overflow


@dataclass(frozen=True)
class Study:
    table: Table
    settings: Settings
    split: Split  # the training rows and the test rows
    problem: Problem  # made of the training rows alone
    screening: Screening
    start: Model | None = None  # a saved model whose topologies are fitted again
    quick_baselines: bool = False  # only those that cost next to nothing

    @classmethod
    def of(cls, table: Table, settings: Settings) -> Self:
        """Set the test rows aside and cut the rest into folds, or refuse what cannot work."""
        start = load_model(path) if (path := getattr(settings.task, "start", None)) else None
        if start:
            table, settings = table_for(start, table), settings_for(start, settings)
            if not settings.running.resume:  # a finished run is shown again in any case
                check_nothing_is_lost(start, table, settings)
        largest = (f.select_dtypes("number").abs().max() for f in (table.inputs, table.targets))
        huge = [name for column in largest for name in column.index[column > LARGEST]]
        require(not huge, f"The numbers in {listing(huge)} pass {LARGEST:g}: use a larger unit")
        seed, splitting = settings.running.seed, settings.splitting
        screening = screen(table, settings, start)
        table, split = screening.table, screening.split
        inputs = table.inputs.iloc[split.train].reset_index(drop=True)
        for name in inputs.select_dtypes("category"):  # a level of test rows alone is unseen
            inputs[name] = inputs[name].cat.remove_unused_categories()
        problem = Problem(
            inputs,
            table.targets.iloc[split.train].reset_index(drop=True),
            make_folds(table, split.train, splitting, seed),
            settings.training,
            seed,
            measure_signal="snrf" in settings.task.strategies(),
            weights=None if table.weights is None else table.weights[split.train],
            logs=screening.logs,
            floors=screening.floors,
        )
        check_limit("encoded inputs", problem.coding.widths[0])
        two_classes = len(problem.coding.classes) == 2
        require(
            two_classes or not getattr(settings.task, "threshold", None),
            "--threshold needs two classes",
        )
        return cls(table, settings, split, problem, screening, start)

    @cached_property
    def space(self) -> Topologies:
        return self.settings.grid.space()

    @property
    def seed(self) -> int:
        return self.settings.running.seed

    @property
    def is_scored_by_folds(self) -> bool:
        """Whether cross-validation stands in for a test, which a size of 0 declines."""
        wanted = self.settings.splitting.test_size != 0
        has_others = len(self.problem.folds) > 1  # a lone fold would score what it chose itself
        return wanted and has_others and not len(self.split.held)

    def result(self, **parts: Any) -> Result:
        """The record of this study, with what it found."""
        rows = "validation" if self.problem.validates else "training"
        return Result(
            table=self.table.name,
            searchers=list(self.settings.task.strategies()),
            budget=self.settings.task.budget,
            axes={axis: list(values) for axis, values in self.space.axes.items()},
            loss=f"{rows} {self.problem.loss_label}",
            **parts,
        )

    @property
    def data_hash(self) -> str:
        table, start = self.table, getattr(self.settings.task, "start", None)
        roles = {"group": table.groups, "time": table.times, "test": table.is_test}
        roles |= {} if table.weights is None else {"weight": table.weights}
        rows = table.inputs, table.targets, pd.DataFrame(roles, index=table.inputs.index)
        digest = hashlib.sha256(model_file(start).read_bytes().strip() if start else b"")
        for frame in rows:
            for name, column in frame.items():
                is_number = column.dtype.kind in "biuf"
                cells = column.to_numpy("<f8").tobytes() if is_number else column.to_json().encode()
                digest.update(str(name).encode() + cells)
        return digest.hexdigest()

    @property
    def split_hash(self) -> str:
        held = [self.split.held, *(fold.held for fold in self.problem.folds)]
        return hashlib.sha256(str([rows.tolist() for rows in held]).encode()).hexdigest()
