"""Automatic fitting in stages: depth, common width, decay, then a climb on all of them."""

import math
import re
from bisect import bisect_left
from collections.abc import Callable, Sequence
from functools import partial
from typing import Annotated, Any

from annotated_types import Ge

from mlpfit.errors import InputError
from mlpfit.searchers.engine import Search, Steps
from mlpfit.searchers.hill import climb
from mlpfit.searchers.settings import Share
from mlpfit.space import Candidate, Space

FIRST_WIDTH = 10  # the width at which depths are compared
GOLDEN = (3 - math.sqrt(5)) / 2  # 0.382


def autofit(
    search: Search,
    *,
    start: str = "",
    penalty: Share = 1e-8,
    stages: Annotated[int, Ge(0)] = 0,
) -> Steps:
    """Minimise loss × (1 + penalty)^neurons, and stop at zero error or after so many stages.

    A stage is one batch of cells, and 0 sets no limit. `start` is "l1:l2" or "l1:l2:decay", and
    what it gives is not searched before the climb.
    """

    def penalised(cell: Candidate) -> tuple[float, int]:
        outcome, neurons = search.seen[cell], cell.get("l1", 0) + cell.get("l2", 0)
        # A negative loss is a score to be maximised, so the penalty shrinks it instead.
        factor = (1 + penalty) ** math.copysign(neurons, outcome.loss)
        return outcome.loss * factor, outcome.weights

    search.rank = penalised
    for stage, batch in enumerate(_plan(search, _parse_start(start, search.space)), 1):
        outcomes = yield batch
        if stage == stages or min(outcomes).loss == 0:
            return


def _plan(search: Search, given: dict[str, int]) -> Steps:
    space = search.space
    here = space.cell((search.best if search.seen else next(iter(space))) | given)
    if not given and "l1" in space.axes:
        yield from _structure(search, here)
        here = search.best
    for axis in space.free_axes:
        if axis not in {"l1", "l2", *given}:
            yield from _golden_section(search, space.axes[axis], partial(_with, here, axis))
            here = search.best
    yield from climb(search, here)


def _structure(search: Search, base: Candidate) -> Steps:
    """Choose 0, 1 or 2 hidden layers, then one width for them all."""
    axes = search.space.axes

    def network(depth: int, width: int) -> Candidate:
        wanted = {"l1": width * (depth > 0), "l2": width * (depth > 1)}
        layers = {axis: _at_least(axes[axis], wanted[axis]) for axis in wanted if axis in axes}
        return search.space.cell(base | layers)

    linear = 0 in axes["l1"]
    depths = {network(depth, FIRST_WIDTH): depth for depth in ((2, 1, 0) if linear else (2, 1))}
    yield list(depths)
    widths = axes["l1"][1:] if linear else axes["l1"]
    if widths and (depth := depths[search.best]):
        yield from _golden_section(search, widths, partial(network, depth))


def _golden_section(
    search: Search, values: Sequence[Any], cell_at: Callable[[Any], Candidate]
) -> Steps:
    """Narrow a bracket of values round the best one. Each step keeps one probe and adds one."""
    low, high = 0, len(values) - 1
    kept = round(GOLDEN * high)
    while high - low > 2:
        inset = round(GOLDEN * (high - low))
        fresh = high - inset if kept - low < high - kept else low + inset
        left, right = sorted([kept, fresh if fresh != kept else kept + 1])
        probes = [cell_at(values[left]), cell_at(values[right])]
        yield probes
        if search.rank(probes[0]) <= search.rank(probes[1]):
            kept, high = left, right
        else:
            low, kept = left, right
    yield [cell_at(value) for value in values[low : high + 1]]


def _with(cell: Candidate, axis: str, value: Any) -> Candidate:
    return Candidate(cell | {axis: value})


def _at_least(widths: Sequence[int], wanted: int) -> int:
    """The first of these ascending widths that is wide enough, or else the widest."""
    return widths[min(bisect_left(widths, wanted), len(widths) - 1)]


def _parse_start(start: str, space: Space) -> dict[str, int]:
    if not start:
        return {}
    if not re.fullmatch(r"\d+:\d+(:\d+)?", start):
        raise InputError(f"start={start} is not l1:l2 or l1:l2:decay, such as 10:0 or 10:0:40.")
    given = dict(zip(("l1", "l2", "decay"), map(int, start.split(":")), strict=False))
    for axis, value in given.items():
        if value not in space.axes.get(axis, ()):
            raise InputError(f"start={start} is outside the search: let {axis} include {value}.")
    return given
