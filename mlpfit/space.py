"""What is searched: candidates, the spaces they come from, and their outcomes."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from random import Random
from typing import Any

from mlpfit.errors import InputError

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
        self.free_axes = [axis for axis, values in axes.items() if len(values) > 1]
        for axis, values in axes.items():
            if not values or (not isinstance(values, range) and len(set(values)) < len(values)):
                raise InputError(f"The axis {axis} needs at least one value, and none twice.")

    @property
    def size(self) -> int:
        return math.prod(map(len, self.axes.values()))

    def __iter__(self) -> Iterator[Candidate]:
        return self._varied({}, self.axes)

    def cell(self, values: Mapping[str, Any]) -> Candidate:
        """The candidate that these values, one for each axis, stand for."""
        return Candidate({axis: values[axis] for axis in self.axes})

    def draw(self, rng: Random) -> Candidate:
        return self.cell({axis: rng.choice(values) for axis, values in self.axes.items()})

    def positions(self, cell: Candidate) -> dict[str, int]:
        return {axis: values.index(cell[axis]) for axis, values in self.axes.items()}

    def neighbours(self, centre: Candidate) -> list[Candidate]:
        """The cells one step away: up to eight on a plane.

        With more axes diagonal steps are left out, as their number triples with each axis.
        """
        nearby = {
            axis: self.axes[axis][max(at - 1, 0) : at + 2]
            for axis, at in self.positions(centre).items()
        }
        moves = [nearby] if len(self.free_axes) <= 2 else [{axis: nearby[axis]} for axis in nearby]
        return [cell for axes in moves for cell in self._varied(centre, axes) if cell != centre]

    def _varied(
        self, fixed: Mapping[str, Any], axes: Mapping[str, Sequence[Any]]
    ) -> Iterator[Candidate]:
        """Every cell along these axes. Unlike itertools.product, it never lists a long axis."""
        if axes:
            (axis, values), *others = axes.items()
            for value in values:
                yield from self._varied({**fixed, axis: value}, dict(others))
        elif (cell := self.cell(fixed)) == fixed:
            yield cell


class Topologies(Space):
    """Layer widths, where 0 leaves a layer out, and any training settings searched with them."""

    def __init__(
        self, l1: Sequence[int] = WIDTHS, l2: Sequence[int] = (0, *WIDTHS), **others: Sequence[Any]
    ) -> None:
        if 0 in l1 and 0 not in l2:
            raise InputError("l1 may include 0, for no hidden layer, only if l2 includes 0 too.")
        super().__init__({"l1": l1, "l2": l2, **others})

    @property
    def size(self) -> int:
        l1, l2 = self.axes["l1"], self.axes["l2"]
        shapes = len(l1) * len(l2)
        return super().size // shapes * (shapes - (0 in l1) * (len(l2) - 1))

    def cell(self, values: Mapping[str, Any]) -> Candidate:
        # Without a first layer there is no second one.
        return super().cell(values if values["l1"] else {**values, "l2": 0})
