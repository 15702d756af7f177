"""The settings of a study. Each field is a command-line option, and a Python one by that name."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field, fields
from typing import Any, Literal, Self

from mlpfit.errors import InputError
from mlpfit.models.data.options import Dialect, Roles
from mlpfit.models.options import Splitting, Training
from mlpfit.models.training.trainers.catalogue import MOMENTUM, RATE
from mlpfit.options import flag, option, pick, require
from mlpfit.searchers.catalogue import LEVELS, STRATEGIES, configure
from mlpfit.searchers.engine import Search, Strategy
from mlpfit.space import WIDTHS, Topologies

BUDGET = 40
WIDEST = 500
LARGEST_WHOLE_GRID = 10_000
SEARCHERS = ", ".join(STRATEGIES)


@dataclass(frozen=True)
class Grid:
    """What is searched: one value, a list (4,8,16) or a range (1:20, or 0:100:5 with a step)."""

    l1: str = option(f"1:{WIDTHS[-1]}", "neurons in the first hidden layer; 0 for a linear model")
    l2: str = option(f"0:{WIDTHS[-1]}", "neurons in the second; 0 for none")
    decay: str | None = option(None, "weight decay from 0 to 100 (default: set from the data)")
    rate: str | None = option(None, f"for the momentum trainer (default: {RATE} / rows / outputs)")
    momentum: str | None = option(None, f"for the same (default: {MOMENTUM})")
    init_scale: str | None = option(None, "draw initial weights from ± this (default: by fan-in)")

    def space(self) -> Topologies:
        given = {axis: text for axis, text in asdict(self).items() if text is not None}
        return Topologies(**{axis: _values(axis, text) for axis, text in given.items()})


@dataclass(frozen=True)
class Fitting:
    """The search, and the model that it delivers."""

    searcher: str = option("surrogate", "the search strategy: " + SEARCHERS)
    set: tuple[str, ...] = option((), "one of its settings, like tenure=5", metavar="NAME=VALUE")
    budget: int | None = option(
        None,
        f"topologies to train (default: until the committee stops improving, at most {BUDGET})",
    )
    single: bool = option(False, "deliver the smallest network that is as good, not a committee")
    start: str | None = option(
        None, "fit this saved model's topologies to all rows, old and new", metavar="MODEL"
    )
    threshold: float | Literal["balanced"] | None = option(
        None, "the probability from which the second of two classes is predicted, or balanced"
    )

    def __post_init__(self) -> None:
        is_share = isinstance(self.threshold, float) and 0 < self.threshold < 1
        require(is_share or self.threshold in (None, "balanced"), "--threshold is between 0 and 1")

    def strategies(self) -> dict[str, Strategy]:
        require(all("=" in pair for pair in self.set), "--set takes NAME=VALUE")
        given: dict[str, Any] = dict(pair.split("=", 1) for pair in self.set)
        if self.budget and self.searcher in ("grid", "random"):  # they need no score to go on
            given.setdefault("batch", self.budget)
        return {self.searcher: configure(self.searcher, given)}


@dataclass(frozen=True)
class Comparing:
    """The searchers that are compared, and what counts as converged."""

    searcher: tuple[str, ...] = option(
        ("surrogate", "tabu", "hill", "random"), "a contestant: " + SEARCHERS
    )
    seeds: int = option(30, "runs of each searcher")
    tolerance: float = option(0.01, "converged means within this share of the best loss")
    goal: float | None = option(None, "converged means at this loss instead", metavar="LOSS")
    budget: int | None = option(None, "the most topologies in one run (default: the whole grid)")
    replay: bool = option(False, "DATA holds scores (columns l1, l2, loss); train nothing")
    table: str | None = option(None, "replay only the rows with this in their 'table' column")

    def __post_init__(self) -> None:
        require(1 <= self.seeds <= 1000, "--seeds must be between 1 and 1000")
        require(0 <= self.tolerance < 1e6, "--tolerance must be a share of 0 or more")
        require(self.goal is None or abs(self.goal) < 1e300, "--goal must be a finite number")
        require(self.budget is None or self.budget >= 1, "--budget must be at least 1")
        require(self.replay or not self.table, "--table needs --replay")

    def strategies(self) -> dict[str, Strategy]:
        names = ",".join(self.searcher).replace(" ", "").split(",")
        return {name: configure(name, {}) for name in names}


@dataclass(frozen=True)
class Calibrating:
    """The searcher whose settings are calibrated, and the experiment."""

    searcher: str = option("genetic", ", ".join(LEVELS))
    array: Literal["L9", "L18"] = option("L9", "the orthogonal array")
    repeats: int = option(3, "seeds for each of its rows")
    seeds: int = option(10, "fresh seeds that confirm the chosen levels against the defaults")
    budget: int = option(BUDGET, "the most topologies in one run")

    def __post_init__(self) -> None:
        require(self.searcher in LEVELS, f"These searchers can be calibrated: {', '.join(LEVELS)}")
        require(1 <= self.repeats <= 1000, "--repeats must be between 1 and 1000")
        require(1 <= self.seeds <= 1000, "--seeds must be between 1 and 1000")

    def strategies(self) -> dict[str, Strategy]:
        return {self.searcher: configure(self.searcher, {})}


TASKS = {"fit": Fitting, "compare": Comparing, "calibrate": Calibrating}


@dataclass(frozen=True)
class Running:
    """Where the work is done and kept. Only the seed and the time limit can change its result."""

    seed: int = option(0, "decides the splits, the initial weights and the search")
    time_limit: float | None = option(None, "end the search after this long", metavar="SECONDS")
    jobs: int | None = option(None, "trials at once on Ray; 1 needs no Ray (default: if it pays)")
    device: Literal["auto", "cpu", "cuda"] = option("auto", "auto uses any GPUs that Ray has")
    address: str | None = option(None, "a running Ray cluster, or auto (default: this machine)")
    out: str | None = option(None, "the run folder (default: a new one in runs/)", metavar="DIR")
    resume: bool = option(False, "go on with the run in that folder, with the options it had")

    def __post_init__(self) -> None:
        require(0 <= self.seed < 2**32, "--seed must be between 0 and 4294967295")
        require(self.time_limit is None or self.time_limit > 0, "--time-limit must be above 0")
        require(self.jobs is None or 1 <= self.jobs <= 4096, "--jobs must be between 1 and 4096")


@dataclass(frozen=True)
class Settings:
    """All the settings of one study."""

    task: Fitting | Comparing | Calibrating = field(default_factory=Fitting)
    dialect: Dialect = field(default_factory=Dialect)
    roles: Roles = field(default_factory=Roles)
    grid: Grid = field(default_factory=Grid)
    splitting: Splitting = field(default_factory=Splitting)
    training: Training = field(default_factory=Training)
    running: Running = field(default_factory=Running)

    def __post_init__(self) -> None:
        budget, space = self.task.budget, self.grid.space()
        require(budget is None or budget >= 1, "--budget must be at least 1")
        if isinstance(self.task, Comparing):
            fits = budget or space.size <= LARGEST_WHOLE_GRID
            require(fits, f"{space.size:,} topologies need a --budget")
        uses_rate = self.grid.rate is not None or self.grid.momentum is not None
        require(
            not uses_rate or self.training.trainer == "momentum",
            "--rate and --momentum need --trainer momentum",
        )
        for strategy in self.task.strategies().values():
            Search(strategy, space, budget=1)  # one that cannot search this grid says so now

    @classmethod
    def of(cls, command: str, given: Mapping[str, Any]) -> Self:
        """From options by name; those not given take the searcher's preset, or the default."""
        kinds = TASKS[command], Dialect, Roles, Grid, Splitting, Training, Running
        unknown = set(given) - {option.name for kind in kinds for option in fields(kind)}
        require(not unknown, f"There is no option {', '.join(sorted(unknown))}")
        chosen = {**_preset(given), **given}
        return cls(*(pick(kind, chosen) for kind in kinds))

    @property
    def command(self) -> str:
        return next(name for name, kind in TASKS.items() if isinstance(self.task, kind))

    def stored(self) -> dict[str, Any]:
        """The options that a run folder remembers: all but where and how long it runs."""
        groups = self.task, self.dialect, self.roles, self.grid, self.splitting, self.training
        options = {name: value for group in groups for name, value in asdict(group).items()}
        return json.loads(json.dumps(options | {"seed": self.running.seed}), parse_constant=str)


def _preset(given: Mapping[str, Any]) -> dict[str, Any]:
    """What a searcher is meant to work with, unless the user says otherwise."""
    if given.get("searcher") == "autofit":
        may_be_linear = 0 in _values("l2", str(given.get("l2", Grid.l2)))
        return {"l1": Grid.l2 if may_be_linear else Grid.l1, "decay": "0:100:5", "budget": 200}
    return {"validation": "none"} if given.get("searcher") == "snrf" else {}


def _values(axis: str, text: str) -> Sequence[Any]:
    given = f"{flag(axis)} {text}"
    limit = {"l1": WIDEST, "l2": WIDEST, "decay": 100, "momentum": 1}.get(axis, 1000)
    try:
        if ":" in text:
            first, last, *step = map(int, text.split(":"))
            values: Sequence[Any] = range(first, last + 1, *step)
        else:
            number = int if axis in ("l1", "l2", "decay") else float
            values = sorted({number(part) for part in text.split(",")})
    except (TypeError, ValueError):
        raise InputError(f"Cannot read {given}: write it like 8, 4,8,16 or 1:20.") from None
    require(values, f"{given} is an empty range")
    require(all(0 <= value <= limit for value in values), f"{given} must lie within 0 to {limit}")
    return values
