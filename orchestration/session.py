"""A study's surroundings: its executor, its run folder and its MLflow runs."""

import errno
import hashlib
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, nullcontext
from dataclasses import replace
from pathlib import Path
from typing import Any

from mlpfit.errors import MlpfitError
from mlpfit.orchestration.execution.choice import executor_for
from mlpfit.orchestration.execution.helper import shared_helper
from mlpfit.orchestration.options import Settings
from mlpfit.orchestration.records.folder import Manifest, RunFolder, latest_folder, new_folder
from mlpfit.orchestration.records.journal import Journal
from mlpfit.orchestration.records.result import Answer
from mlpfit.orchestration.studies.calibrate import calibrate
from mlpfit.orchestration.studies.committee import USUAL_JOBS
from mlpfit.orchestration.studies.compare import compare
from mlpfit.orchestration.studies.fit import fit
from mlpfit.orchestration.studies.study import Study
from mlpfit.orchestration.studies.trials import Trials, Watcher
from mlpfit.orchestration.tracking.tracker import Progress, tracked

STUDIES: dict[str, Callable[[Study, Trials], Answer]] = {
    "fit": fit,
    "compare": compare,
    "calibrate": calibrate,
}


def settings_of(
    command: str, given: Mapping[str, Any], table: str | None = None
) -> tuple[Settings, Manifest | None]:
    """The settings for these options and, when resuming, those that the run folder remembers.

    The folder's manifest comes with them. `table` finds the folder if `out` does not name it.
    """
    out = given.get("resume") and (given.get("out") or latest_folder(command, table))
    if not (out and RunFolder(Path(out)).holds_a_run):
        return Settings.of(command, given), None
    stored = RunFolder(Path(out)).manifest()
    remembered = stored.options if stored.command == command else {}
    return Settings.of(command, {**remembered, **given, "out": str(out)}), stored


def carry_out(
    study: Study, folder: RunFolder | None = None, watch: Watcher | None = None
) -> Answer:
    """Run the study. With a folder, it goes on from the journal there and saves its answer."""
    running, journal = study.settings.running, Journal(folder.path if folder else None)
    usual = USUAL_JOBS if study.settings.command == "fit" else study.space.size
    expected = min(study.settings.task.budget or usual, study.space.size)
    with (
        nullcontext() if running.jobs == 1 or study.quick_baselines else shared_helper(),
        executor_for(study.problem, running, expected - len(journal.trials)) as executor,
    ):
        trials = Trials(executor, journal, running.time_limit, watch)
        answer = STUDIES[study.settings.command](study, trials)
    if folder:
        folder.save(answer)
    return answer


@contextmanager
def open_run(
    settings: Settings, wanted: Manifest, watch: Progress | None = None
) -> Iterator[RunFolder]:
    """Hold the study's run folder, and keep MLflow up to date with it until the block ends."""
    running = settings.running
    folder = RunFolder(Path(running.out or new_folder(wanted.command, wanted.table)))
    try:
        with folder.claimed(wanted, running.resume), tracked(folder.path, watch) as wake:
            yield replace(folder, on_save=wake)
    except (KeyboardInterrupt, SystemExit):  # Ray turns SIGTERM into the latter
        raise KeyboardInterrupt(folder.path) from None
    except OSError as error:
        if error.errno not in (errno.ENOSPC, errno.EDQUOT):
            raise
        raise MlpfitError(
            f"Cannot write {error.filename or folder.path}: {error.strerror}. "
            "Make room, and run the same command with --resume."
        ) from None


def manifest_of(study: Study, source: str = "") -> Manifest:
    settings, hashes = study.settings, (study.data_hash, study.split_hash)
    return Manifest(study.table.name, settings.command, *hashes, settings.stored(), source)


def manifest_of_replay(settings: Settings, scores: Path) -> Manifest:
    data = hashlib.sha256(scores.read_bytes()).hexdigest()
    return Manifest(scores.stem, "compare", data, "", settings.stored(), str(scores.resolve()))
