"""Reading what earlier releases wrote into a run folder.

Version 1 stored one decay a network, which a final training spreads over the network's weights.
Versions 1 and 2 did not store the budget, and their only result was the summary in result.json.
"""

import json
import math
from pathlib import Path
from typing import Any

from mlpfit.options import pick
from mlpfit.orchestration.options import Grid
from mlpfit.orchestration.records.journal import read_trials
from mlpfit.orchestration.records.result import Result, Tried
from mlpfit.space import Candidate

CUT_SHORT = "The time limit ended the search."


def manifest_of_version_2(fields: dict[str, Any], folder: Path) -> dict[str, Any]:
    """With the budget that a finished fit spent, or else the default of its time."""
    summary, options = _summary(folder), fields["options"]
    for axis, limit in {"l1": 500, "l2": 500, "decay": 100}.items():  # a stepped range was cut here
        if len(parts := str(options.get(axis)).split(":")) == 3:
            options[axis] = f"{parts[0]}:{min(int(parts[1]), limit)}:{parts[2]}"
    if fields["command"] == "compare":
        budget = None
    elif "trials" in summary and CUT_SHORT not in summary["notes"]:
        budget = len(summary["trials"])
    else:
        budget = 200 if options["searcher"] == "autofit" else 40
    return fields | {"options": options | {"budget": budget, "as_is": True}}


def result_of_version_2(table: str, options: dict[str, Any], folder: Path) -> Result | None:
    """The summary as a record, with the little evidence that the journal and the model hold."""
    if not (summary := _summary(folder)):
        return None
    parts: dict[str, Any] = {}
    if "best" in summary:
        parts["fit"] = _fit(summary, bool(options.get("start")), folder)
        parts["loss"] = f"{'validation' if summary['validation'] else 'training'} {summary['loss']}"
    if "searchers" in summary:
        parts["comparison"] = summary | {"searchers": _without_null(summary["searchers"], math.inf)}
    if "analysis" in summary:
        p = summary.get("p", 1.0)
        parts["calibration"] = summary | {"p": p, "more_than_chance": p < 0.05}
    return Result(
        table=table,
        searchers=list(summary.get("searchers", [options["searcher"]])),
        budget=options["budget"],
        axes={axis: list(values) for axis, values in pick(Grid, options).space().axes.items()},
        cut_short=summary.get("cut_short") or CUT_SHORT in summary.get("notes", ()),
        finished=None,
        **parts,
    )


def _fit(summary: dict[str, Any], trained_further: bool, folder: Path) -> dict[str, Any]:
    trials = {trial.candidate: trial for trial in read_trials(folder) if not trial.refit}
    model, tried = json.loads((folder / "model.json").read_bytes()), []
    for fields in summary["trials"]:
        cell = Candidate({axis: value for axis, value in fields.items() if axis != "loss"})
        tried.append(Tried.of(trials[cell]))
    best = Candidate(summary["best"])
    return summary | {
        "validation": _without_null(summary["validation"], math.nan),
        "test": _without_null(summary["test"], math.nan),
        "trials": tried,
        "evidence": {
            "inputs": [column["name"] for column in model["inputs"]],
            "networks": len(model["networks"]),
            "trained_further": trained_further,
            "ties": list(dict.fromkeys([Candidate(summary["smallest_as_good"]), best])),
            "curve": trials[best].curve,
        },
    }


def _summary(folder: Path) -> dict[str, Any]:
    path = folder / "result.json"
    return json.loads(path.read_bytes()) if path.exists() else {}


def _without_null(part: Any, number: float) -> Any:
    if isinstance(part, dict):
        return {key: _without_null(value, number) for key, value in part.items()}
    if isinstance(part, list):
        return [_without_null(value, number) for value in part]
    return number if part is None else part
