"""Accumulated local effects (Apley and Zhu, 2020): how a model's answer moves with its inputs.

A row is moved only across its own bin, so the model is not asked about rows unlike any real one.
"""

from collections.abc import Sequence
from itertools import combinations, product

import numpy as np
import pandas as pd

from mlpfit.models.fitted.codings import Category, Number
from mlpfit.models.fitted.model import Model
from mlpfit.orchestration.records.result import Axis, Importance, Interaction, Response

CURVES = 4  # for each of several targets, and twice as many for a lone one
ROWS, BINS, MOST_LEVELS = 500, 20, 8
PAIRED, SCREENING_ROWS = 5, 100  # the leading inputs whose pairs are tried, and on how many rows
ROWS_A_CELL = 6  # of a pair's grid, on average


class Bins:
    """An input cut at its quantiles among some rows, or at each of its commonest levels."""

    def __init__(self, column: Number | Category, rows: pd.DataFrame, count: int) -> None:
        cells, deciles, levels = rows[column.name], [], 0
        if isinstance(column, Category):
            common = cells.value_counts().loc[lambda counts: counts > 0].index[:MOST_LEVELS]
            edges = np.array([level for level in column.levels if level in common] or [""], object)
            places, levels = pd.Index(edges).get_indexer(cells).clip(0), column.width
        else:
            cells = cells.fillna(column.fill)
            if len(edges := np.unique(cells)) > count + 1:
                edges = np.unique(np.quantile(cells, np.linspace(0, 1, count + 1), method="lower"))
            places = np.interp(cells, edges, range(len(edges)))
            deciles = np.quantile(cells, np.linspace(0, 1, 11)).tolist()
        self.axis = Axis(input=column.name, values=edges.tolist(), deciles=deciles, levels=levels)
        self.edges, order = edges, np.arange(len(edges))[:, None]
        upper = np.ceil(places).astype(int).clip(1, len(edges) - 1)
        self.ends = np.stack([(upper - 1).clip(0), upper])  # each row's two edges
        self.members = upper == order  # [edge, row]: the rows of the bin that ends there
        self.interpolation = (1 - abs(places - order)).clip(0)  # [edge, row]

    def accumulate(self, changes: np.ndarray) -> np.ndarray:
        """The centred effect [..., edge, output] of each row's change across its bin."""
        means = self.members / self.members.sum(axis=1, keepdims=True).clip(1)
        sums = means.cumsum(axis=0)
        return (sums - self.interpolation.mean(axis=1) @ sums) @ changes


def effects(model: Model, inputs: pd.DataFrame, ranking: Importance | None) -> dict:
    """For each target the `responses` to its leading inputs, and the strongest `interaction`."""
    leading = ranking.order if ranking else lambda *_: np.arange(len(model.inputs))
    count = CURVES if model.targets[1:] else 2 * CURVES
    orders = [leading(target)[:count] for target in range(len(model.targets))]
    columns = {at: model.inputs[at] for order in [*orders, leading()[:PAIRED]] for at in order}
    numbers = [inputs[c.name].fillna(c.fill) for c in columns.values() if isinstance(c, Number)]
    extremes = [at for cells in numbers for at in (cells.argmin(), cells.argmax())]
    drawn = np.random.default_rng(0).permutation(len(inputs))[:ROWS]
    rows = inputs.iloc[list(dict.fromkeys([*drawn, *extremes]))]

    curves = {at: response(model, column, rows) for at, column in columns.items()}
    varied = [columns[at] for at in leading()[:PAIRED] if curves[at].axis.values[1:]]
    pairs = combinations(sorted(varied, key=lambda column: isinstance(column, Category)), 2)
    few = rows[:SCREENING_ROWS]
    pair = max(pairs, key=lambda pair: interaction(model, pair, few).share, default=None)
    return {
        "responses": [[curves[at] for at in order] for order in orders],
        "interaction": interaction(model, pair, rows) if pair else None,
    }


def response(model: Model, column: Number | Category, rows: pd.DataFrame) -> Response:
    """One input's effect on the committee, and the outer deciles of that on its networks."""
    bins = Bins(column, rows, BINS)
    each = model.network_values(_at_corners(rows, bins))
    lower, upper = np.split(np.concatenate([model.mean_of(each)[None], each]), 2, axis=1)
    curves = bins.accumulate(upper - lower)
    low, high = np.quantile(curves[1:], [0.1, 0.9], axis=0)
    return Response(axis=bins.axis, effect=curves[0], low=low, high=high)


def interaction(model: Model, pair: Sequence[Number | Category], rows: pd.DataFrame) -> Interaction:
    """Two inputs' joint effect on the output in which they interact most."""
    x, y = (Bins(c, rows, max(2, int((len(rows) / ROWS_A_CELL) ** 0.5))) for c in pair)
    corners = model.values(_at_corners(rows, x, y)).reshape(2, 2, len(rows), -1)

    def main_effects(corners: np.ndarray) -> np.ndarray:
        along_x, along_y = (np.diff(corners, axis=at).mean(axis=(0, 1)) for at in (0, 1))
        return x.accumulate(along_x)[:, None] + y.accumulate(along_y)

    mixed = corners[1, 1] - corners[1, 0] - corners[0, 1] + corners[0, 0]
    members = x.members[:, None] & y.members  # [x, y, row]
    counts = members.sum(axis=2, keepdims=True)
    pure = (members @ mixed / counts.clip(1)).cumsum(axis=0).cumsum(axis=1)
    pure -= main_effects(pure[x.ends[:, None], y.ends])
    at_rows = np.einsum("xr,yr,xyo->ro", x.interpolation, y.interpolation, pure)
    variances = corners.mean(axis=(0, 1)).var(axis=0) + 1e-300
    # Probabilities share a unit, and a class that is never predicted must not lead by its noise.
    shares = (at_rows.var(axis=0) / (variances.max() if model.classes else variances)).clip(0, 1)
    joint, at = pure - at_rows.mean(axis=0) + main_effects(corners), int(shares.argmax())
    found = {"effect": joint[..., at], "rows": counts[1:, 1:, 0], "share": shares[at]}
    return Interaction(axes=(x.axis, y.axis), output=at, **found)


def _at_corners(rows: pd.DataFrame, *bins: Bins) -> pd.DataFrame:
    """All the rows at each corner of their own cell in turn."""
    corners = np.array(list(product(*(own.ends for own in bins))))  # [corner, input, row]
    moved = rows.iloc[np.tile(np.arange(len(rows)), len(corners))].copy()
    for at, own in enumerate(bins):
        moved[own.axis.input] = own.edges[corners[:, at].ravel()]
    return moved
