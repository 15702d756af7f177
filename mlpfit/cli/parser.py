"""The commands, with their options generated from the settings' dataclasses."""

from argparse import SUPPRESS, ArgumentParser
from dataclasses import Field, fields
from importlib.metadata import version
from types import NoneType, UnionType
from typing import Any, Literal, NoReturn, Union, get_args, get_origin

from mlpfit.errors import InputError
from mlpfit.models.data.options import Dialect, Roles
from mlpfit.models.options import COVERAGE, COVERAGES, Splitting, Training
from mlpfit.options import flag
from mlpfit.orchestration.options import Calibrating, Comparing, Fitting, Grid, Running

READING = {"the file": Dialect, "its columns": Roles}
STUDY = {"the grid": Grid, "splits": Splitting, "training": Training, "running": Running}
STUDIES = {
    "fit": (Fitting, "search, train, test and report"),
    "compare": (Comparing, "searchers side by side over many seeds"),
    "calibrate": (Calibrating, "Taguchi calibration of a searcher's settings"),
}
DATA = "a CSV, text, Excel or Parquet file, or example:NAME such as example:diabetes"
MODEL = "a model.json, or its run folder"


class Parser(ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise InputError(f"{message} (see {self.prog} --help)")


def build_parser() -> Parser:
    parser = Parser(prog="mlpfit", description="Find a small neural network for your table.")
    parser.add_argument("--version", action="version", version=version("mlpfit"))
    commands = parser.add_subparsers(required=True, metavar="COMMAND")

    def command(name: str, module: str, help: str, groups: dict[str, type]) -> Parser:
        sub = commands.add_parser(name, help=help, description=help, argument_default=SUPPRESS)
        sub.set_defaults(handler=f"mlpfit.cli.{module}:{name}")
        for title, kind in groups.items():
            group = sub.add_argument_group(title)
            for field in fields(kind):
                group.add_argument(flag(field.name), **_argument(field))
        return sub

    reporting = [command("inspect", "tables", "show how a file is read", READING)]
    for name, (goal, help) in STUDIES.items():
        reporting.append(command(name, "studies", help, {name: goal, **READING, **STUDY}))
        reporting[-1].add_argument("--settings", metavar="FILE", help="options stored as JSON")
    for sub in reporting:
        sub.add_argument("data", metavar="DATA", help=DATA)
        sub.add_argument("--json", action="store_true", help="print the result as one JSON object")
        sub.usage = "%(prog)s DATA [options]"

    predict = command(
        "predict", "tables", "add a model's predictions to rows", {"the file": Dialect}
    )
    predict.add_argument("model", metavar="MODEL", help=MODEL)
    predict.add_argument("data", metavar="DATA", help=DATA)
    predict.add_argument("--out", metavar="FILE.csv", help="(default: standard output)")
    predict.add_argument(
        "--coverage", type=int, help=f"the interval's percent, of {COVERAGES} (default: {COVERAGE})"
    )

    export = command("export", "tables", "write a model for use without mlpfit", {})
    export.add_argument("model", metavar="MODEL", help=MODEL)
    export.add_argument(
        "--out", required=True, metavar="FILE.{xlsx,py,m,onnx}", help="its suffix picks the format"
    )

    ui = command("ui", "ui", "serve the MLflow UI on this folder's runs", {})
    ui.add_argument("--port", type=int, default=5000, help="(default: %(default)s)")
    return parser


def _argument(field: Field) -> dict[str, Any]:
    settings, kind = dict(field.metadata), field.type
    if field.default:
        shown = ",".join(field.default) if isinstance(field.default, tuple) else field.default
        settings["help"] += f" (default: {shown})"
    settings["help"] = settings["help"].replace("%", "%%")
    if get_origin(kind) in (Union, UnionType):
        [kind] = set(get_args(kind)) - {NoneType}
    if kind is bool:
        return settings | {"action": "store_true"}
    if get_origin(kind) is Literal:
        return settings | {"choices": get_args(kind)}
    if get_origin(kind) is tuple:
        settings["help"] += "; repeatable"
        return settings | {"action": "append", "type": get_args(kind)[0]}
    return settings | {"type": kind}
