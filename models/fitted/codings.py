"""How a table's columns become a network's numbers and back, learnt from training rows alone.

Methods that take a `Block` are part of the prediction's steps, so every export follows them.
"""

from collections.abc import Sequence
from typing import Any, Literal, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from pydantic import BaseModel, Field, PositiveFloat

from mlpfit.models.fitted.steps import Block, stack, where
from mlpfit.models.options import Scaling

Link = Literal["identity", "tanh", "positive"]
SKEWED = 1.0  # beyond this skewness, an input is straightened
SILENCING_SCALE = 1e100
ROUNDING = 1e-14  # values this close, for their size, differ by rounding alone
USUAL, UNUSUAL, EMPTY = 0, 1, 2  # what a cell is to the model


class Record(BaseModel, frozen=True, extra="forbid", allow_inf_nan=False):
    """A checked piece of a saved model."""


class Bend(Record, frozen=True):
    """asinh((x - origin) / width): a logarithm that is defined everywhere."""

    origin: float
    width: float

    def __call__(self, values: Block) -> Block:
        return np.arcsinh((values - self.origin) / self.width)

    @classmethod
    def fit(cls, values: np.ndarray) -> Self | None:
        skew = _skewness(values)
        if abs(skew) <= SKEWED or len(np.unique(values)) <= 2:
            return None
        origin = values.min() if skew > 0 else values.max()
        bends = [cls(origin=origin, width=values.std() / 2**power) for power in range(-1, 5)]
        return min(bends, key=lambda bend: abs(_skewness(bend(values))))


class Input(Record, frozen=True):
    """A column on its way into a network: it is read, filled and encoded."""

    name: str

    def encode(self: Any, column: pd.Series) -> np.ndarray:
        return self.encoded(self.filled(self.read(column))).T


class Number(Input, frozen=True):
    """A numeric input: (bend(x) - centre) / scale, softly clipped, then a ramp between knots."""

    low: float
    high: float
    fill: float  # for an empty cell
    bend: Bend | None
    centre: float
    scale: float
    soft_clip: PositiveFloat | None = None  # the size that the scaled value approaches
    knots: list[float] = Field(default=[])  # rising, in the column's own units
    whole: bool = False  # whether training saw only whole numbers

    @property
    def width(self) -> int:
        """How many of a network's inputs it takes."""
        return len(self.knots) or 1

    @classmethod
    def fit(
        cls,
        column: pd.Series,
        scaling: Scaling,
        soft_clip: float | None = None,
        ramps: int = 0,
    ) -> Self:
        values = column.to_numpy(float, na_value=np.nan)
        known = np.zeros(1) if np.isnan(values).all() else np.sort(values[~np.isnan(values)])
        low, fill, high = _quantiles(known, [0, 0.5, 1])
        if high - low <= ROUNDING * abs(high):  # nothing can be learnt, so nothing has an effect
            bend, centre, scale = None, low, SILENCING_SCALE
        else:
            bend = Bend.fit(known) if scaling == "auto" else None
            centre, scale = _centre_and_scale(bend(known) if bend else known, scaling)
        seen = {"low": low, "high": high, "fill": fill, "whole": not (known % 1).any()}
        scaled = {"bend": bend, "centre": centre, "scale": scale, "soft_clip": soft_clip}
        return cls(name=column.name, knots=_knots(known, ramps), **seen, **scaled)

    def read(self, column: pd.Series) -> np.ndarray:
        """The cells as a block, with NaN for an empty one."""
        return column.to_numpy(float, na_value=np.nan)[None]

    def filled(self, given: Block) -> Block:
        return where(np.isnan(given), self.fill, given)

    def state(self, given: Block) -> Block:
        outside = where(given < self.low, UNUSUAL, where(given > self.high, UNUSUAL, USUAL))
        return where(np.isnan(given), EMPTY, outside)

    def encoded(self, filled: Block) -> Block:
        """The network's inputs for filled values."""
        scaled = ((self.bend(filled) if self.bend else filled) - self.centre) / self.scale
        if self.soft_clip:
            ratio = scaled / self.soft_clip
            scaled = scaled / np.sqrt(1 + ratio * ratio)
        if len(self.knots) < 2:
            return scaled
        knots = np.array(self.knots)[:, None]
        ramps = (filled - knots[:-1]) / np.diff(knots, axis=0)
        return stack(scaled, np.minimum(np.maximum(ramps, 0), 1) * 2 - 1)


class Category(Input, frozen=True):
    """A text input: one 0/1 input a level, all 0 for an unseen one, `fill` for an empty cell."""

    levels: list[str]
    fill: str

    @property
    def width(self) -> int:
        return len(self.levels)

    @classmethod
    def fit(cls, column: pd.Series) -> Self:
        # Every fold takes the levels of all training rows, so that their networks have one shape.
        levels = list(column.cat.categories)
        fill = column.value_counts(sort=False).idxmax() if levels else ""
        return cls(name=column.name, levels=levels, fill=fill)

    def read(self, column: pd.Series) -> np.ndarray:
        """Each cell's place among the levels as a block: -1 if unseen, and NaN if empty."""
        return np.where(column.isna(), np.nan, pd.Index(self.levels).get_indexer(column))[None]

    def filled(self, given: Block) -> Block:
        return where(np.isnan(given), self.levels.index(self.fill) if self.levels else -1, given)

    def state(self, given: Block) -> Block:
        return where(np.isnan(given), EMPTY, where(given < 0, UNUSUAL, USUAL))

    def encoded(self, filled: Block) -> Block:
        return where(filled == np.arange(self.width)[:, None], 1.0, 0.0)


class Target(Record, frozen=True):
    """A numeric target: offset + scale * link(output), and the exp of that if `log`."""

    name: str
    offset: float
    scale: float
    link: Link
    log: bool
    lower: float | None  # limits that the link keeps to
    upper: float | None
    floor: float | None = None  # limits that only clip
    ceiling: float | None = None

    @classmethod
    def fit(
        cls,
        column: pd.Series,
        scaled: bool,
        log: bool,
        lower: float | None,
        upper: float | None,
        floor: float | None = None,
        ceiling: float | None = None,
    ) -> Self:
        unbend = np.log if log else np.asarray
        values = unbend(column.to_numpy())
        low = None if lower is None or (log and lower <= 0) else float(unbend(lower))
        high = None if upper is None else float(unbend(upper))
        link: Link
        if low is not None and high is not None:
            link, offset, scale = "tanh", (low + high) / 2, (high - low) / 2
        elif low is not None:
            link, offset, scale = "positive", low, values.mean() - low or 1
        elif high is not None:
            link, offset, scale = "positive", high, values.mean() - high or -1
        else:
            link = "identity"
            offset, scale = _centre_and_scale(values, "standard" if scaled else "none")
        limits = {"lower": lower, "upper": upper, "floor": floor, "ceiling": ceiling}
        return cls(name=column.name, offset=offset, scale=scale, link=link, log=log, **limits)

    def encode(self, column: pd.Series) -> np.ndarray:
        values = np.log(column.to_numpy()) if self.log else column.to_numpy()
        return (values[:, None] - self.offset) / self.scale

    def decode(self, outputs: Block) -> Block:
        values = self.offset + self.scale * apply_link(self.link, outputs)
        return clip(np.exp(values) if self.log else values, self.floor, self.ceiling)


def apply_link(link: Link, outputs: Block, xp: Any = np) -> Block:
    """The function that holds outputs within limits, in `xp`, which is numpy or torch."""
    if link == "positive":
        rising = outputs + xp.sqrt(outputs * outputs + 1)
        return (where if xp is np else xp.where)(outputs < 0, xp.exp(0 - abs(outputs)), rising)
    return xp.tanh(outputs) if link == "tanh" else outputs


def clip(values: Block, low: float | None, high: float | None) -> Block:
    values = values if low is None else np.maximum(values, low)
    return values if high is None else np.minimum(values, high)


def encode(columns: Sequence[Number | Category | Target], rows: pd.DataFrame) -> np.ndarray:
    """These columns as a network's inputs or outputs [row, quantity]."""
    return np.hstack([column.encode(rows[column.name]) for column in columns], dtype=float)


def _centre_and_scale(values: np.ndarray, scaling: str) -> tuple[float, float]:
    low, high = values.min(), values.max()
    if scaling == "none":
        return 0, 1
    if low == high:
        return low, abs(low) or 1
    return {
        "range": ((low + high) / 2, (high - low) / 2),
        "unit": (low, high - low),
        "magnitude": (0, max(-low, high)),
    }.get(scaling, (values.mean(), values.std()))


def _knots(ordered: np.ndarray, ramps: int) -> list[float]:
    """Quantiles, drawn slightly towards those of the distinct values so that no two are equal."""
    if not ramps:
        return []
    shares = np.linspace(0, 1, ramps + 1)
    knots = 0.9 * _quantiles(ordered, shares) + 0.1 * _quantiles(np.unique(ordered), shares)
    if (np.diff(knots) <= ROUNDING * abs(knots[1:])).any():
        knots = ordered[0] + shares * (np.ptp(ordered) + abs(ordered[0]) or 1)
    return knots.tolist()


def _quantiles(ordered: np.ndarray, shares: ArrayLike) -> np.ndarray:
    """Of sorted values. On a small table, numpy.quantile takes twenty times as long."""
    return np.interp(np.multiply(shares, len(ordered) - 1), np.arange(len(ordered)), ordered)


def _skewness(values: np.ndarray) -> float:
    if values.min() == values.max():
        return 0
    scores = (values - values.mean()) / values.std()
    return float(np.mean(scores * scores * scores))
