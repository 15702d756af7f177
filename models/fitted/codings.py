"""How a table's columns become a network's numbers and back, learnt from training rows alone."""

from collections.abc import Sequence
from typing import Any, ClassVar, Literal, Self

import numpy as np
import pandas as pd
from pydantic import BaseModel

from mlpfit.models.options import Scaling

Link = Literal["identity", "tanh", "positive"]
SKEWED = 1.0  # beyond this skewness, an input is straightened
SILENCING_SCALE = 1e100


class Record(BaseModel, frozen=True, extra="forbid", allow_inf_nan=False):
    """A checked piece of a saved model."""


class Bend(Record, frozen=True):
    """asinh((x - origin) / width): a logarithm that is defined everywhere."""

    origin: float
    width: float

    def __call__(self, values: np.ndarray) -> np.ndarray:
        return np.arcsinh((values - self.origin) / self.width)

    @classmethod
    def fit(cls, values: np.ndarray) -> Self | None:
        skew = _skewness(values)
        if abs(skew) <= SKEWED or len(np.unique(values)) <= 2:
            return None
        origin = values.min() if skew > 0 else values.max()
        bends = [cls(origin=origin, width=values.std() / 2**power) for power in range(-1, 5)]
        return min(bends, key=lambda bend: abs(_skewness(bend(values))))


class Number(Record, frozen=True):
    """A numeric input: (bend(x) - centre) / scale, with `fill` for an empty cell."""

    name: str
    low: float
    high: float
    fill: float
    bend: Bend | None
    centre: float
    scale: float
    width: ClassVar[int] = 1  # among a network's inputs

    @classmethod
    def fit(cls, column: pd.Series, scaling: Scaling) -> Self:
        known = column.dropna().to_numpy() if column.count() else np.zeros(1)
        bend = Bend.fit(known) if scaling == "auto" else None
        centre, scale = _centre_and_scale(bend(known) if bend else known, scaling)
        low, fill, high = np.quantile(known, [0, 0.5, 1])
        if low == high:  # nothing can be learnt from it, so later values must have no effect
            centre, scale = low, SILENCING_SCALE
        return cls(
            name=column.name, low=low, high=high, fill=fill, bend=bend, centre=centre, scale=scale
        )

    def encode(self, column: pd.Series) -> np.ndarray:
        values = column.to_numpy(float, na_value=self.fill)
        return ((self.bend(values) if self.bend else values)[:, None] - self.centre) / self.scale

    def is_new(self, column: pd.Series) -> pd.Series:
        return (column < self.low) | (column > self.high)

    def widened(self, column: pd.Series) -> Self:
        ends = pd.concat([column, pd.Series([self.low, self.high])])
        return self.model_copy(update={"low": float(ends.min()), "high": float(ends.max())})


class Category(Record, frozen=True):
    """A text input: one 0/1 input a level, all 0 for an unseen one, `fill` for an empty cell."""

    name: str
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

    def encode(self, column: pd.Series) -> np.ndarray:
        filled = column.astype(object).fillna(self.fill)
        return pd.Index(self.levels).get_indexer(filled)[:, None] == np.arange(len(self.levels))

    def is_new(self, column: pd.Series) -> pd.Series:
        return column.notna() & ~column.isin(self.levels)

    def widened(self, column: pd.Series) -> Self:
        return self  # a new level would need new weights


class Target(Record, frozen=True):
    """A numeric target: offset + scale * link(output), and the exp of that if `log`."""

    name: str
    offset: float
    scale: float
    link: Link
    log: bool
    lower: float | None
    upper: float | None

    @classmethod
    def fit(
        cls, column: pd.Series, scaled: bool, log: bool, lower: float | None, upper: float | None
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
        return cls(
            name=column.name,
            offset=offset,
            scale=scale,
            link=link,
            log=log,
            lower=lower,
            upper=upper,
        )

    def encode(self, column: pd.Series) -> np.ndarray:
        values = np.log(column.to_numpy()) if self.log else column.to_numpy()
        return (values[:, None] - self.offset) / self.scale

    def decode(self, outputs: np.ndarray) -> np.ndarray:
        values = self.offset + self.scale * apply_link(self.link, outputs, np)
        return np.exp(values) if self.log else values


def apply_link(link: Link, outputs: Any, xp: Any) -> Any:
    """The function that holds outputs within limits, in `xp`, which is numpy or torch."""
    if link == "positive":
        return xp.where(outputs < 0, xp.exp(-abs(outputs)), outputs + xp.sqrt(outputs**2 + 1))
    return xp.tanh(outputs) if link == "tanh" else outputs


def encode(columns: Sequence[Number | Category | Target], rows: pd.DataFrame) -> np.ndarray:
    return np.hstack([column.encode(rows[column.name]) for column in columns], dtype=float)


def _centre_and_scale(values: np.ndarray, scaling: Scaling) -> tuple[float, float]:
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


def _skewness(values: np.ndarray) -> float:
    if values.min() == values.max():
        return 0
    scores = (values - values.mean()) / values.std()
    return float(np.mean(scores * scores * scores))
