"""Stored score tables: a loss for every cell of a grid, for `compare --replay`."""

from dataclasses import fields, replace
from pathlib import Path
from typing import TYPE_CHECKING

import pandas as pd

from mlpfit.errors import InputError
from mlpfit.models.data.options import Dialect
from mlpfit.models.data.reader import read_rows
from mlpfit.options import require
from mlpfit.orchestration.options import Grid
from mlpfit.orchestration.studies.convergence import Surface
from mlpfit.searchers.axes import Nominal
from mlpfit.space import Candidate, Outcome, Space, Topologies

if TYPE_CHECKING:
    from mlpfit.searchers.domains import Domains


def read_scores(path: str, dialect: Dialect, only: str | None = None) -> list[Surface]:
    """The surfaces in a file of topologies' losses, or the one of this name."""
    axes = [axis.name for axis in fields(Grid)]
    needed = dict.fromkeys(("l1", "l2", "loss"), False)
    text, rows = read_rows(path, dialect, needed, extras=[*axes, "weights"])
    if "table" in text:
        rows["table"] = text["table"]
    names = list(rows["table"].unique()) if "table" in rows else [Path(path).stem]
    require(only in (None, *names), f"There is no table {only!r}: {path} has {', '.join(names)}")
    chosen = rows[rows["table"] == only] if only and "table" in rows else rows
    return surfaces_in(Path(path).stem, chosen, "loss", "min")


def surfaces_in(name: str, rows: pd.DataFrame, metric: str, mode: str) -> list[Surface]:
    """One surface for each value in the column `table`, if there is one. An empty score failed.

    The column `weights` breaks ties, and every other column is an axis.
    """
    require(metric in rows and len(rows), f"The table {name!r} has no scores under {metric!r}")
    axes = [column for column in rows if column not in (metric, "table", "weights")]
    require(axes, f"The table {name!r} needs a column for each axis, beside {metric!r}")
    require(rows[axes].notna().all(axis=None), f"{name} has an empty cell in {', '.join(axes)}")
    rows = rows.assign(**{axis: rows[axis].convert_dtypes() for axis in axes})
    tables = rows.groupby("table", sort=False) if "table" in rows else [(name, rows)]
    return [_surface(str(name), axes, part, metric, mode) for name, part in tables]


def within(surface: Surface, domains: "Domains") -> Surface:
    """The part of a surface that a user's space covers."""
    outcomes = {}
    for cell in domains.space:
        config = domains.config(cell)
        found = surface.outcomes.get(Candidate({a: config.get(a) for a in surface.space.axes}))
        if found is None:
            raise InputError(f"The table {surface.name!r} has no row for {config}.")
        outcomes[cell] = found
    return Surface(surface.name, domains.space, outcomes)


def _surface(name: str, axes: list[str], rows: pd.DataFrame, metric: str, mode: str) -> Surface:
    values = {axis: sorted(set(rows[axis].tolist())) for axis in axes}
    if all(axis in rows and rows[axis].dtype.kind == "i" for axis in ("l1", "l2")):
        space: Space = Topologies(**values)
    else:
        space = Space(
            {a: v if rows[a].dtype.kind in "iuf" else Nominal(v) for a, v in values.items()}
        )
    outcomes = {
        space.cell(row): replace(Outcome.of(row[metric], mode, {}), weights=row.get("weights", 0))
        for row in rows.fillna({"weights": 0}).to_dict("records")
    }
    require(len(outcomes) == len(rows), f"The table {name!r} scores a cell more than once")
    require(
        len(outcomes) == space.size,
        f"The table {name!r} has {len(outcomes)} of its grid's {space.size} cells. A replay needs "
        "them all, as in the scores.csv of a `compare`",
    )
    require(not min(outcomes.values()).failed, f"The table {name!r} has no {metric}")
    return Surface(name, space, outcomes)
