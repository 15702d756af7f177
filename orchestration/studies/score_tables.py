"""Stored score tables: a loss for every cell of a grid, for `compare --replay`."""

import math
from dataclasses import fields
from pathlib import Path

import pandas as pd

from mlpfit.models.data.options import Dialect
from mlpfit.models.data.reader import read_rows
from mlpfit.options import require
from mlpfit.orchestration.options import Grid
from mlpfit.orchestration.studies.convergence import Surface
from mlpfit.space import Outcome, Topologies


def read_scores(path: str, dialect: Dialect, only: str | None = None) -> list[Surface]:
    """One surface for each value in the column `table`, if there is one. An empty loss failed."""
    axes = [axis.name for axis in fields(Grid)]
    needed = dict.fromkeys(("l1", "l2", "loss"), False)
    text, rows = read_rows(path, dialect, needed, extras=[*axes, "weights"])
    axes = [axis for axis in axes if axis in rows]
    require(rows[axes].notna().all(axis=None), f"{path} has an empty cell in {', '.join(axes)}")
    rows[axes] = rows[axes].convert_dtypes()
    tables = (
        dict(list(rows.groupby(text["table"], sort=False)))
        if "table" in text
        else {Path(path).stem: rows}
    )
    require(only in (None, *tables), f"There is no table {only!r}: {path} has {', '.join(tables)}")
    return [_surface(name, axes, part) for name, part in tables.items() if only in (None, name)]


def _surface(name: str, axes: list[str], rows: pd.DataFrame) -> Surface:
    space = Topologies(**{axis: sorted(set(rows[axis].tolist())) for axis in axes})
    rows = rows.fillna({"loss": math.inf, "weights": 0})
    outcomes = {
        space.cell(row): Outcome(row["loss"], int(row.get("weights", 0)))
        for row in rows.to_dict("records")
    }
    require(len(outcomes) == len(rows), f"The table {name!r} scores a topology more than once")
    require(
        len(outcomes) == space.size,
        f"The table {name!r} has {len(outcomes)} of its grid's {space.size} cells. A replay needs "
        "them all, as in the scores.csv of a `compare`",
    )
    require(rows["loss"].min() < math.inf, f"The table {name!r} has no loss")
    return Surface(name, space, outcomes)
