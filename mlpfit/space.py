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

    @classmethod
    def of(cls, score: Any, mode: str | None, reported: Mapping[str, Any]) -> "Outcome":
        """From a user's score, to be minimised or maximised. Any but a finite number failed."""
        if not math.isfinite(loss := _number(score)):
            return FAILED
        metrics = {"signal": _number(reported["signal"])} if "signal" in reported else {}
        return cls(-loss if mode == "max" else loss, metrics=metrics)

    @property
    def failed(self) -> bool:
        return not math.isfinite(self.loss)


FAILED = Outcome(math.inf)


def _number(reported: Any) -> float:
    try:
        return float(reported)
    except (TypeError, ValueError):
        return math.nan


class Axis:
    """Values in order, each as likely as any other.

    A value has a place, counted from 0, and a share: how far along the axis it lies, from 0 to 1.
    `place` and `share` convert between the two, for single numbers or arrays.
    """

    def __init__(self, values: Sequence[Any]) -> None:
        self.values, self.size = values, len(values)

    def place(self, share: Any) -> Any:
        return share * self.size // 1

    def share(self, place: Any) -> Any:
        return (place + 0.5) / self.size

    def value_at(self, share: float) -> Any:
        return self.values[min(max(int(self.place(share)), 0), self.size - 1)]

    def share_of(self, value: Any) -> float:
        return self.share(self.values.index(value))

    def draw(self, rng: Random) -> Any:
        return rng.choice(self.values)

    def around(self, value: Any) -> Sequence[Any]:
        """The value and those one step away, in order."""
        place = self.values.index(value)
        return self.values[max(place - 1, 0) : place + 2]


class Space:
    """Named axes, each given as its values or as an `Axis`. It may be far too large to list."""

    def __init__(self, axes: Mapping[str, Sequence[Any] | Axis]) -> None:
        self.scales = {
            name: axis if isinstance(axis, Axis) else Axis(axis) for name, axis in axes.items()
        }
        self.axes = {axis: scale.values for axis, scale in self.scales.items()}
        self.free_axes = [axis for axis, values in self.axes.items() if len(values) > 1]
        for axis, values in self.axes.items():
            if not values or (not isinstance(values, range) and len(set(values)) < len(values)):
                raise InputError(f"The axis {axis} needs at least one value, and none twice.")

    @property
    def size(self) -> int:
        return math.prod(scale.size for scale in self.scales.values())

    def __iter__(self) -> Iterator[Candidate]:
        return self._varied({}, self.axes)

    def cell(self, values: Mapping[str, Any]) -> Candidate:
        """The candidate that these values, one for each axis, stand for."""
        return Candidate({axis: values[axis] for axis in self.axes})

    def draw(self, rng: Random) -> Candidate:
        return self.cell({axis: scale.draw(rng) for axis, scale in self.scales.items()})

    def neighbours(self, centre: Candidate) -> list[Candidate]:
        """The cells one step away: up to eight on a plane.

        With more axes diagonal steps are left out, as their number triples with each axis.
        """
        nearby = {axis: scale.around(centre[axis]) for axis, scale in self.scales.items()}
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
