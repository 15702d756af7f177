"""The commands, with their options generated from the settings' dataclasses."""

from argparse import SUPPRESS, ArgumentParser
from dataclasses import Field, fields
from types import NoneType, UnionType
from typing import Any, Literal, NoReturn, Union, get_args, get_origin

import mlpfit
from mlpfit.errors import InputError
from mlpfit.models.data.options import Dialect, Roles
from mlpfit.models.options import COVERAGE, COVERAGES, Splitting, Training
from mlpfit.options import flag
from mlpfit.orchestration.options import TASKS, Grid, Running

READING = {"the file": Dialect, "its columns": Roles}
STUDY = {"the grid": Grid, "splits": Splitting, "training": Training, "running": Running}
STUDIES = {
    "fit": "search, train, test and report",
    "compare": "searchers side by side over many seeds",
    "calibrate": "Taguchi calibration of a searcher's settings",
}
USUAL = "target ignore group out searcher budget l1 l2 test_size seed jobs resume"
DATA = "a CSV, text, Excel or Parquet file, or example:NAME such as example:diabetes"
MODEL = "a model.json, or its run folder"


class Parser(ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise InputError(f"{message} (see {self.prog} --help)")


def build_parser() -> Parser:
    parser = Parser(prog="mlpfit", description="Find a small neural network for your table.")
    parser.add_argument("--version", action="version", version=mlpfit.__version__)
    commands = parser.add_subparsers(required=True, metavar="COMMAND")

    def command(name: str, handler: str, help: str, groups: dict[str, type]) -> Parser:
        sub = commands.add_parser(name, help=help, description=help, argument_default=SUPPRESS)
        sub.set_defaults(handler=f"mlpfit.cli.{handler}")
        _add_options(sub, groups, first=USUAL.split() if name in STUDIES else [])
        return sub

    inspect = command("inspect", "tables:inspect", "show how a file is read", READING)
    inspect.add_argument("data", metavar="DATA", help=DATA)
    inspect.usage = "%(prog)s DATA [options]"
    reporting = [inspect]
    for name, help in STUDIES.items():
        study = command(name, "studies:study", help, {name: TASKS[name], **READING, **STUDY})
        study.set_defaults(command=name)
        study.add_argument("data", metavar="DATA", help=DATA, nargs="?")
        study.add_argument("--settings", metavar="FILE", help="options stored as JSON")
        study.usage = inspect.usage
        reporting.append(study)
    report = command("report", "studies:report", "show a run's result, and draw its report", {})
    report.add_argument("run", metavar="RUN", help="the run folder")
    help = "say whether a model still holds on newly measured rows"
    check = command("check", "tables:check", help, {"the file": Dialect})
    check.add_argument("model", metavar="MODEL", help=MODEL)
    check.add_argument("data", metavar="DATA", help="rows with the model's inputs and targets")
    reporting.append(check)
    for sub in (*reporting, report):
        sub.add_argument("--json", action="store_true", help="print the result as one JSON object")

    predict = command(
        "predict", "tables:predict", "add a model's predictions to rows", {"the file": Dialect}
    )
    predict.add_argument("model", metavar="MODEL", help=MODEL)
    predict.add_argument("data", metavar="DATA", help=DATA)
    predict.add_argument("--out", metavar="FILE.csv", help="(default: standard output)")
    predict.add_argument(
        "--coverage", type=int, help=f"the interval's percent, of {COVERAGES} (default: {COVERAGE})"
    )

    recommend = command(
        "recommend", "recommend:main", "find the settings to use or try", {"the file": Dialect}
    )
    recommend.usage, add = "%(prog)s MODEL [options]", recommend.add_argument
    add("model", metavar="MODEL", help=MODEL)
    add("--max", action="append", metavar="T", help="raise a target or a sum; repeatable")
    add("--min", action="append", metavar="T", help="lower one")
    add("--aim", action="append", metavar="T=VALUE", help="bring one to a value, or to a class")
    add("--keep", action="append", metavar="LIMIT", help="such as 'a + 2*b <= 40'; repeatable")
    add("--count", type=int, help="the number of distinct settings (default: 5)")
    add("--explore", action="store_true", help="give the experiments that are best to run next")
    add("--among", metavar="FILE", help="pick from the rows of this file")
    add("--out", metavar="FILE.csv", help="also save the settings")
    add("--plot", metavar="FILE.png", help="for several goals (default: trade-off.png)")
    add("--json", action="store_true", help="print the result as one JSON object")

    export = command("export", "tables:export", "write a model for use without mlpfit", {})
    export.add_argument("model", metavar="MODEL", help=MODEL)
    export.add_argument(
        "--out",
        required=True,
        metavar="FILE",
        help="ending in .html, .xlsx, .py, .m, .onnx, .tex or .md",
    )

    ui = command("ui", "ui:ui", "serve the MLflow UI on this folder's runs", {})
    ui.add_argument("--port", type=int, default=5000, help="(default: %(default)s)")
    return parser


def _add_options(parser: Parser, groups: dict[str, type], first: list[str]) -> None:
    """An option for each field of each group, after those that most people need."""
    options = {field.name: field for kind in groups.values() for field in fields(kind)}
    titled = {title: [field.name for field in fields(kind)] for title, kind in groups.items()}
    for title, names in ({"the usual options": first} | titled).items():
        group = parser.add_argument_group(title)
        for field in filter(None, (options.pop(name, None) for name in names)):
            group.add_argument(flag(field.name), **_argument(field))


def _argument(field: Field) -> dict[str, Any]:
    settings, kind = dict(field.metadata), field.type
    if field.default:
        shown = ",".join(field.default) if isinstance(field.default, tuple) else field.default
        settings["help"] += f" (default: {shown})"
    settings["help"] = settings["help"].replace("%", "%%")
    if get_origin(kind) in (Union, UnionType):
        kind, *others = set(get_args(kind)) - {NoneType}
        kind = str if others else kind  # the option's own check reads it
    if kind is bool:
        return settings | {"action": "store_true"}
    if get_origin(kind) is Literal:
        return settings | {"choices": get_args(kind)}
    if get_origin(kind) is tuple:
        settings["help"] += "; repeatable"
        return settings | {"action": "append", "type": get_args(kind)[0]}
    return settings | {"type": kind}
