"""Results as text."""

import re
import sys
from typing import TYPE_CHECKING

import pandas as pd
from rich import box
from rich.console import Console
from rich.table import Column
from rich.table import Table as Grid

from mlpfit.models.data.table import Table
from mlpfit.models.metrics import LABELS
from mlpfit.models.options import COVERAGE
from mlpfit.storage import json_of

if TYPE_CHECKING:
    from mlpfit.models.fitted.check import Check
    from mlpfit.models.fitted.model import Model


def say(message: str) -> None:
    print(_plain(message), file=sys.stderr)


def print_json(content: object) -> None:
    sys.stdout.buffer.write(json_of(content, indent=None))
    sys.stdout.flush()


def say_what_was_read(table: Table) -> None:
    size = f"{table.name}: {len(table.inputs):,} rows, {table.inputs.shape[1]} inputs."
    say(" ".join([size, *table.notes]))
    if table.left_out:
        say(f"Left out: {'; '.join(f'{name} ({why})' for name, why in table.left_out.items())}.")


def show_table(table: Table) -> None:
    roles = [("input", table.inputs), ("target", table.targets)]
    described = [
        (name, role, _describe(column), column.isna().sum() or "")
        for role, frame in roles
        for name, column in frame.items()
    ]
    described += [(name, "left out", reason, "") for name, reason in table.left_out.items()]
    show(f"{table.name}: {len(table.inputs):,} usable rows", *table.notes)
    show(pd.DataFrame(described, columns=["column", "role", "values", "empty"]), justify="left")


def show_check(check: "Check", model: "Model") -> None:
    lines = []
    for at, name in enumerate(target.name for target in model.targets):
        for metric, values in check.scores.items():
            promised = check.promised[metric][at] if metric in check.promised else None
            shown = "" if promised is None else f"{promised:.4g}"
            lines.append((name, LABELS[metric], f"{values[at]:.4g}", shown))
        if check.bias:
            lines.append((name, "predicted − measured", f"{check.bias[at]:+.4g}", ""))
        if check.coverage:
            lines.append((name, "in their interval", f"{check.coverage[at]:.0%}", f"{COVERAGE}%"))
    verdict = "still holds" if check.holds else "does not hold"
    table = pd.DataFrame(lines, columns=["target", "measure", "new rows", "promised"])
    show(f"The model {verdict} on the new rows ({check.rows:,}).", table, *check.notes)


def show(*parts: str | pd.DataFrame, justify: str = "right") -> None:
    width = None if sys.stdout.isatty() else 160
    console = Console(markup=False, emoji=False, highlight=False, width=width)
    for part in parts:
        if isinstance(part, str):
            console.print(_plain(part), soft_wrap=True)
            continue
        first, *others = map(_plain, part.columns)
        aligned = [
            Column(name, justify="left" if justify == "left" else "right") for name in others
        ]
        grid = Grid(first, *aligned, box=box.SIMPLE_HEAD)
        for row in part.itertuples(index=False):
            grid.add_row(*map(_plain, row), style="dim" if str(row[0])[:1] == " " else None)
        console.print(grid)


def _describe(column: pd.Series) -> str:
    if column.dtype != "category":
        return f"{column.min():.6g} to {column.max():.6g}, mean {column.mean():.6g}"
    levels = list(column.cat.categories)
    return f"{len(levels)} levels: {', '.join(levels[:6])}{', ...' if levels[6:] else ''}"


def _plain(value: object) -> str:
    """Without control characters, which would let a column's name command the terminal."""
    return re.sub(r"[\x00-\x1f\x7f-\x9f]", " ", str(value))
