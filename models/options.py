"""How rows are split and networks are trained. Each field is a command-line option."""

from dataclasses import dataclass
from typing import Literal

from mlpfit.models.data.options import AS_IS
from mlpfit.options import option, require

Metric = Literal["rmse", "mae", "rae", "r", "r2", "log_loss", "accuracy"]
Scaling = Literal["auto", "standard", "range", "unit", "magnitude", "none"]
COVERAGES, COVERAGE = (50, 80, 90, 95, 99), 90  # in percent: a model's intervals, and the usual one


@dataclass(frozen=True)
class Splitting:
    """Which rows test the model, and which choose it."""

    test_size: float | None = option(
        None, "the share set aside for the test; 0 for no test (default: 0.1, or folds if few rows)"
    )
    test_split: Literal["random", "first", "last", "folds"] = option(
        "random",
        "which rows those are; folds scores all rows by cross-validation, and trains on all",
    )
    validation: Literal["kfold", "montecarlo", "holdout", "none"] = option(
        "kfold", "how topologies are scored; none means by their training error"
    )
    folds: int = option(5, "the number of folds or Monte Carlo splits")
    validation_size: float = option(0.2, "the share validated by montecarlo and holdout")
    subsample: float = option(1.0, "search on this share of the training rows; refit on all")
    subsample_rows: int | None = option(None, "search on at most this many rows; refit on all")
    as_is: bool = option(False, AS_IS)  # one option with the reader's

    def __post_init__(self) -> None:
        require(0 <= (self.test_size or 0) < 1, "--test-size must be at least 0 and below 1")
        require(
            not (self.test_size and self.test_split == "folds"),
            "--test-split folds takes no --test-size",
        )
        require(2 <= self.folds <= 100, "--folds must be between 2 and 100")
        require(0 < self.validation_size < 1, "--validation-size must be between 0 and 1")
        require(0 < self.subsample <= 1, "--subsample must be above 0 and at most 1")
        require(
            self.subsample_rows is None or self.subsample_rows > 1,
            "--subsample-rows must be at least 2",
        )


@dataclass(frozen=True)
class Training:
    """How one topology is trained and scored."""

    metric: Metric | None = option(None, "the objective (default: rmse, or log_loss for classes)")
    trainer: str = option(
        "auto", "lm, lbfgs, scg or momentum; auto is lbfgs, and also lm for nearly exact data"
    )
    steps: int | None = option(None, "the most training steps (default: set by the trainer)")
    restarts: int = option(1, "random starts in each fold; the lowest training error is kept")
    min_change: float = option(0.0, "stop once a step changes the weights by less than this share")
    min_error: float = option(0.0, "stop once the training RMSE, in scaled units, is below this")
    snrf_stop: bool = option(False, "stop once the training residuals look like white noise")
    scaling: Scaling = option("auto", "auto standardises, after straightening skewed inputs")
    log_target: bool = option(False, "train on the logarithm of the targets")
    lower: tuple[float, ...] = option(
        (), "predictions stay above this, or -inf; one, or one a target"
    )
    upper: tuple[float, ...] = option((), "predictions stay below this; one, or one a target")

    def __post_init__(self) -> None:
        require(self.steps is None or 1 <= self.steps <= 10**6, "--steps must be 1 to a million")
        require(1 <= self.restarts <= 100, "--restarts must be between 1 and 100")
        require(self.min_change >= 0, "--min-change must be at least 0")
        require(self.min_error >= 0, "--min-error must be at least 0")
