"""The kinds of axis that a user's own space can have, beside evenly weighted values."""

import math
from collections.abc import Sequence
from random import Random
from typing import Any

import numpy as np

from mlpfit.space import Axis

STEPS = 20  # a local search crosses a continuous or logarithmic axis in so many
DIGITS = 9  # of a share, so that a step there and back meets the same value
SIGMAS = 4  # how far a normal axis reaches on either side


class Nominal(Axis):
    """Choices such as names, whose order says nothing about their losses."""


class Logarithmic(Axis):
    """Evenly spaced numbers, drawn and stepped by their logarithms.

    Args:
        values: The numbers, or what stands for them.
        first: The lowest number over the spacing.
    """

    def __init__(self, values: Sequence[Any], first: float) -> None:
        super().__init__(values)
        self._first, self._span = first, math.log1p(len(values) / first)

    def place(self, share: Any) -> Any:
        return self._first * np.expm1(share * self._span) // 1

    def share(self, place: Any) -> Any:
        return np.log1p((place + 0.5) / self._first) / self._span

    def draw(self, rng: Random) -> Any:
        return self.value_at(rng.random())

    def around(self, value: Any) -> Sequence[Any]:
        below, above = (self.value_at(self.share_of(value) + way / STEPS) for way in (-1, 1))
        adjacent = super().around(value)
        return sorted({min(below, adjacent[0]), value, max(above, adjacent[-1])})


class Continuous(Axis):
    """Any number between two bounds. Its `values` are even steps, for searches that need a list."""

    def __init__(self, lower: float, upper: float, log: bool = False) -> None:
        self.lower, self.upper, self._log = lower, upper, log
        super().__init__([self.value_at(step / STEPS) for step in range(STEPS + 1)])
        self.size = 10**DIGITS

    def value_at(self, share: float) -> float:
        low, high, share = self.lower, self.upper, round(float(share), DIGITS)
        value = low * (high / low) ** share if self._log else low + (high - low) * share
        return float(min(max(value, low), high))

    def share_of(self, value: float) -> float:
        if self._log:
            return round(math.log(value / self.lower, self.upper / self.lower), DIGITS)
        return round((value - self.lower) / (self.upper - self.lower), DIGITS)

    def draw(self, rng: Random) -> float:
        return self.value_at(rng.random())

    def around(self, value: float) -> Sequence[float]:
        return sorted({value, *(self.value_at(self.share_of(value) + w / STEPS) for w in (-1, 1))})


class Normal(Axis):
    """Values that span `SIGMAS` on either side of a mean, drawn from a normal distribution."""

    def draw(self, rng: Random) -> Any:
        return self.value_at(rng.gauss(0.5, 0.5 / SIGMAS))


class ContinuousNormal(Normal, Continuous):
    """Any number, drawn from a normal distribution."""
