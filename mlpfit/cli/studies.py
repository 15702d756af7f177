"""The commands that run a study, and the one that shows it again."""

import json
from pathlib import Path
from typing import Any

from mlpfit.cli.terminal import print_json, say_what_was_read, show
from mlpfit.errors import InputError
from mlpfit.models.data.reader import EXAMPLE, read_table
from mlpfit.models.fitted.model import load_model
from mlpfit.options import require
from mlpfit.orchestration.options import Comparing, Fitting, Settings
from mlpfit.orchestration.records.folder import RunFolder
from mlpfit.orchestration.records.result import Result
from mlpfit.orchestration.session import (
    carry_out,
    manifest_of,
    manifest_of_replay,
    open_run,
    settings_of,
)
from mlpfit.orchestration.studies.compare import replay
from mlpfit.orchestration.studies.score_tables import read_scores
from mlpfit.orchestration.studies.start import reading_for
from mlpfit.orchestration.studies.study import Study
from mlpfit.report import ensure_report, write_report
from mlpfit.report.progress import progress_bar, tracking_bar
from mlpfit.report.summary import summarise


def study(given: dict[str, Any]) -> None:
    """Run `fit`, `compare` or `calibrate`."""
    command, data, as_json = given.pop("command"), given.pop("data", ""), given.pop("json", False)
    name = Path(data.removeprefix(EXAMPLE)).stem
    settings, resumed = settings_of(command, _stored_in(given.pop("settings", None)) | given, name)
    data = data or (resumed.source if resumed else "")
    require(data, f"Name the data: mlpfit {command} DATA")
    task = settings.task
    if isinstance(task, Comparing) and task.replay:
        _replay(Path(data), settings, task, as_json)
        return
    if isinstance(task, Fitting) and task.start:
        settings = reading_for(load_model(task.start), settings)
    study = Study.of(read_table(data, settings.dialect, settings.roles), settings)
    source = data if data.startswith(EXAMPLE) else str(Path(data).resolve())
    with tracking_bar() as bar, open_run(settings, manifest_of(study, source), bar) as folder:
        if not (answer := folder.answer()):
            say_what_was_read(study.table)
            with progress_bar(study) as watch:
                answer = carry_out(study, folder, watch)
        _show(folder, answer.result, as_json)


def report(given: dict[str, Any]) -> None:
    folder = RunFolder(Path(given["run"]))
    result = folder.result()
    if not result:
        raise InputError(f"{folder.path} has no result yet: finish the run with --resume.")
    if result.finished:  # an earlier release's report shows more than its record holds
        write_report(result, folder.path)
    _show(folder, result, given.get("json", False))


def _replay(scores: Path, settings: Settings, task: Comparing, as_json: bool) -> None:
    surfaces = read_scores(str(scores), settings.dialect, task.table)
    answer = replay(surfaces, task, settings.running.seed)
    with open_run(settings, manifest_of_replay(settings, scores)) as folder:
        folder.save(answer)
        _show(folder, answer.result, as_json)


def _show(folder: RunFolder, result: Result, as_json: bool) -> None:
    if not as_json:
        show(*summarise(result))  # to be read while the report is drawn
    ensure_report(result, folder.path)
    if as_json:
        print_json(folder.summary(result))
    else:
        paths = folder.paths(result)
        saved = (str(paths[key]) for key in ("model", "settings", "report") if key in paths)
        show(f"Saved {' and '.join(saved)}. `mlpfit ui` shows the runs.")


def _stored_in(path: str | None) -> dict[str, Any]:
    """The options of a --settings file."""
    try:
        return dict(json.loads(Path(path).read_bytes())) if path else {}
    except (OSError, TypeError, ValueError) as error:
        raise InputError(f"Cannot read the settings in {path}: {error}.") from None
