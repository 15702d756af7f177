"""What is searched: candidates, the spaces they come from, and their outcomes."""

import itertools
import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from random import Random
from typing import Any

WIDTHS = tuple(range(1, 21))


class Candidate(dict[str, Any]):
    """One value for each axis of a space. It serves as a key, so it is never changed."""

    def __hash__(self) -> int:  # type: ignore[override]
        return hash(frozenset(self.items()))

    def __str__(self) -> str:
        others = [f"{axis}={value}" for axis, value in self.items() if axis not in ("l1", "l2")]
        return " ".join([f"{self.get('l1')}:{self.get('l2')}", *others])


@dataclass(frozen=True, order=True)
class Outcome:
    """How a candidate did. The lower one is the better one: by loss, then by fewer weights."""

    loss: float
    weights: int = 0
    metrics: Mapping[str, float] = field(default_factory=dict, compare=False)

    @property
    def failed(self) -> bool:
        return not math.isfinite(self.loss)


FAILED = Outcome(math.inf)


class Space:
    """Named, ordered, discrete axes. It may be far too large to list."""

    def __init__(self, axes: Mapping[str, Sequence[Any]]) -> None:
        self.axes = dict(axes)

    @property
    def size(self) -> int:
        return math.prod(map(len, self.axes.values()))

    def __iter__(self) -> Iterator[Candidate]:
        return self._product(self.axes)

    def cell(self, values: Mapping[str, Any]) -> Candidate:
        """The candidate that these values, one for each axis, stand for."""
        return Candidate({axis: values[axis] for axis in self.axes})

    def draw(self, rng: Random) -> Candidate:
        return self.cell({axis: rng.choice(values) for axis, values in self.axes.items()})

    def neighbours(self, centre: Candidate) -> list[Candidate]:
        """The cells at most one step away along every axis: up to eight on a plane."""
        nearby = {}
        for axis, values in self.axes.items():
            at = values.index(centre[axis])
            nearby[axis] = values[max(at - 1, 0) : at + 2]
        return [cell for cell in self._product(nearby) if cell != centre]

    def _product(self, axes: Mapping[str, Sequence[Any]]) -> Iterator[Candidate]:
        for values in itertools.product(*axes.values()):
            candidate = Candidate(zip(axes, values, strict=True))
            if self.cell(candidate) == candidate:
                yield candidate


class Topologies(Space):
    """Layer widths, where 0 leaves a layer out, and any training settings searched with them."""

    def __init__(
        self, l1: Sequence[int] = WIDTHS, l2: Sequence[int] = (0, *WIDTHS), **others: Sequence[Any]
    ) -> None:
        super().__init__({"l1": l1, "l2": l2, **others})

    @property
    def size(self) -> int:
        l1, l2 = self.axes["l1"], self.axes["l2"]
        shapes = len(l1) * len(l2)
        return super().size // shapes * (shapes - (0 in l1) * (len(l2) - 1))

    def cell(self, values: Mapping[str, Any]) -> Candidate:
        # Without a first layer there is no second one.
        return super().cell(values if values["l1"] else {**values, "l2": 0})
