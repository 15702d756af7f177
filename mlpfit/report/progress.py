"""The progress bars, on stderr."""

import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeRemainingColumn

from mlpfit.models.training.problem import Trial
from mlpfit.orchestration.options import BUDGET, Fitting
from mlpfit.orchestration.studies.study import Study
from mlpfit.orchestration.studies.trials import Watcher

MANY_RUNS = 50


@contextmanager
def progress_bar(study: Study, shown: bool | None = True) -> Iterator[Watcher]:
    """A bar for the search. With `shown` None it only appears while someone watches."""
    task, console = study.settings.task, Console(stderr=True)
    is_watched = console.is_terminal or console.is_jupyter
    most = (task.budget or BUDGET) if isinstance(task, Fitting) else math.inf
    columns = BarColumn(), MofNCompleteColumn(), TextColumn("{task.description}", markup=False)
    progress = Progress(
        *columns,
        TimeRemainingColumn(compact=True, elapsed_when_finished=True),
        console=console,
        disable=not (is_watched if shown is None else shown),
        transient=shown is None,
        refresh_per_second=4,
        redirect_stdout=False,
    )
    bar, best = progress.add_task("starting", total=min(most, study.space.size)), math.inf

    def advance(trial: Trial) -> None:
        nonlocal best
        if trial.outcome.loss < best:
            best = trial.outcome.loss
            text = f"best {trial.candidate}, {study.problem.loss_label} {best:.4g}"
            progress.update(bar, description=text)
        progress.advance(bar)

    with nullcontext() if progress.disable else progress:  # or it would still print a line
        yield advance
        progress.update(bar, total=progress.tasks[0].completed)  # a search may end early


@contextmanager
def tracking_bar() -> Iterator[Callable[[int, int], None]]:
    """A bar for MLflow's catching up, which only appears if many runs are left."""
    columns = BarColumn(), MofNCompleteColumn(), TextColumn("runs written to MLflow")
    progress = Progress(*columns, console=Console(stderr=True), redirect_stdout=False)
    bar = progress.add_task("")

    def advance(done: int, total: int) -> None:
        progress.update(bar, completed=done, total=total)
        if total > MANY_RUNS:
            progress.start()

    try:
        yield advance
    finally:
        if progress.live.is_started:
            progress.stop()
