"""The commands that run a study."""

import hashlib
import json
from collections.abc import Callable
from dataclasses import asdict
from pathlib import Path
from typing import Any

from mlpfit.cli.progress import progress_bar
from mlpfit.cli.terminal import print_json, say, show_result
from mlpfit.errors import InputError
from mlpfit.models.data.options import Dialect, Roles
from mlpfit.models.data.reader import read_table
from mlpfit.models.fitted.model import load_model
from mlpfit.options import pick, require
from mlpfit.orchestration import calibration, comparison, fitting
from mlpfit.orchestration.folder import Manifest
from mlpfit.orchestration.options import Calibrating, Comparing, Fitting, Settings
from mlpfit.orchestration.plan import Plan
from mlpfit.orchestration.result import Result
from mlpfit.orchestration.scores import read_scores
from mlpfit.orchestration.session import Session, open_session, session_for
from mlpfit.orchestration.start import roles_for
from mlpfit.orchestration.study import Study
from mlpfit.report import write_report


def fit(given: dict[str, Any]) -> None:
    _study("fit", Fitting, fitting.fit, _with_stored(given, Fitting))


def calibrate(given: dict[str, Any]) -> None:
    _study("calibrate", Calibrating, calibration.calibrate, _with_stored(given, Calibrating))


def compare(given: dict[str, Any]) -> None:
    given = _with_stored(given, Comparing)
    if not given.get("replay"):
        _study("compare", Comparing, comparison.compare, given)
        return
    goal, running = pick(Comparing, given), Settings.of(Comparing, given).running
    surfaces = read_scores(given["data"], pick(Dialect, given), goal.table)
    result = comparison.replay(surfaces, goal, running.seed)
    path, options = Path(given["data"]), asdict(goal) | asdict(running)
    data_hash = hashlib.sha256(path.read_bytes()).hexdigest()
    wanted = Manifest.of("compare", path.stem, data_hash, "", options)
    with open_session(wanted, running, goal.budget) as session:
        summary = session.finish(result, write_report)
    _show(result, summary, session, given)


def _study(
    command: str, goal: type, planner: Callable[[Study, Any], Plan[Result]], given: dict[str, Any]
) -> None:
    settings, dialect, roles = Settings.of(goal, given), pick(Dialect, given), pick(Roles, given)
    start = load_model(given["start"]) if given.get("start") else None
    roles = roles_for(start, roles) if start else roles
    study = Study(read_table(given["data"], dialect, roles), settings, start)
    plan = planner(study, settings.goal)
    with (
        session_for(command, study, **asdict(dialect), **asdict(roles)) as session,
        progress_bar(study),
    ):
        result, summary = session.run(study, plan, write_report)
    _show(result, summary, session, given)


def _show(result: Result, summary: dict[str, Any], session: Session, given: dict[str, Any]) -> None:
    if given.get("json"):
        print_json(summary)
    else:
        saved = (
            Path(summary[key]).name for key in ("model", "settings", "report") if key in summary
        )
        show_result(result, [session.folder / name for name in saved])
    if fault := session.tracker.fault:
        reason = str(fault).strip().partition("\n")[0][:200]
        say(f"MLflow is behind ({reason}). Run the same command with --resume to catch up.")


def _with_stored(given: dict[str, Any], goal: type) -> dict[str, Any]:
    """The options of the --settings file, overridden by those on the command line."""
    if not (path := given.get("settings")):
        return given
    try:
        stored = dict(json.loads(Path(path).read_bytes()))
    except (OSError, TypeError, ValueError) as error:
        raise InputError(f"Cannot read the settings in {path}: {error}.") from None
    known = {*Settings(goal()).flat(), *asdict(Dialect()), *asdict(Roles())}
    require(known >= set(stored), f"{path} has unknown options: {', '.join(set(stored) - known)}")
    return stored | given
