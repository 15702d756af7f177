"""A model of the loss over layer widths, learnt from the score tables of many data sets.

The surface is taken to be one of the stored shapes, on any scale, plus a Gaussian process and
noise. Each shape is weighed by how well it explains the losses so far. Round bowls, and flat shapes
with a strong process, stand for surfaces like no table's. `benchmarks/shapes.py` makes the file.
"""

from collections.abc import Container, Iterator, Sequence
from functools import lru_cache
from pathlib import Path
from random import Random
from typing import NamedTuple

import numpy as np

from mlpfit.searchers.gaussian import Kernel
from mlpfit.space import WIDTHS, Axis, Candidate, Space, Topologies

FILE = Path(__file__).with_name("shapes.npz")
LARGEST_GRID = 2600
LENGTHS = np.array([1.7, 3.1, 1.0])  # along `features`
OFFSET = 10.0  # the variance of a constant, as the level of the losses says nothing
TEMPER = 0.7  # no shape is quite right, so likelihoods are raised to this power
TAIL = 4.0  # the odds of being among the best four rise by e^TAIL for each unit of score
CURIOSITY = 2.4  # and fall by e^CURIOSITY for each unit of variance that tried cells explain
SPREAD = 8  # how far one pick steers the next towards other shapes

# Where the first networks lie along l1 and l2, as ranges of shares of each axis.
OPENING = (
    ((0.9, 1), (0.9, 1)),  # about the largest
    ((0.85, 1), (0, 0)),  # wide and shallow
    ((0, 0.05), (0.55, 1)),  # a bottleneck, which suits nearly linear data
    ((0.1, 0.15), (0.2, 0.5)),  # small
)


def describes(space: Space) -> bool:
    """Whether the space is a grid of two layers' widths, and small enough to list."""
    if not {*space.free_axes} <= {"l1", "l2"} <= {*space.axes} or space.size > LARGEST_GRID:
        return False
    plain = all(type(space.scales[axis]) is Axis for axis in ("l1", "l2"))
    # A user's l1 that starts at 0 may hold the places of other values, such as penalties.
    least = 0 if isinstance(space, Topologies) else 1
    return plain and min(space.axes["l1"]) >= least and min(space.axes["l2"]) >= 0


def opening(space: Space, rng: Random) -> list[Candidate]:
    """Four very different networks, from the regions that most often hold the best ones."""
    l1, l2, first = space.scales["l1"], space.scales["l2"], next(iter(space))
    shares = [[rng.uniform(*span) for span in spans] for spans in OPENING]
    return [space.cell(first | {"l1": l1.value_at(a), "l2": l2.value_at(b)}) for a, b in shares]


def promising(
    space: Space,
    tried: Sequence[Candidate],
    y: np.ndarray,
    pending: Sequence[Candidate],
    taken: Container[Candidate],
    rng: Random,
    smoothness: float,
    noise: float,
) -> Iterator[Candidate]:
    """Cells by their chance of being among the best four, given the scores `y` of those tried.

    Shapes under which a pending or yielded cell would succeed count less for the next one.
    """
    prior = _prior(space)
    at, noises = [prior.places[cell] for cell in tried], prior.noises * noise / 0.15
    across = Kernel(LENGTHS * smoothness, 1, 0)(prior.points[at], prior.points) + OFFSET

    # In the eigenvectors' basis, one decomposition serves every shape.
    spectrum, basis = np.linalg.eigh(across[:, at])
    precision = 1 / (prior.variances * spectrum + noises)  # [shape, eigenvector]
    y, expected, across = y @ basis, prior.means[:, at] @ basis, basis.T @ across
    # The scale of the scores that is likeliest under each shape solves a quadratic.
    square, cross, freedom = precision @ y**2 + 1e-9, (precision * expected) @ y, len(at) - 1
    scale = (cross + np.sqrt(cross**2 + 4 * square * freedom)) / (2 * square) + 1e-9
    residuals = scale[:, None] * y - expected
    misfit = (precision * residuals**2 - np.log(precision)).sum(1) / 2
    weights = prior.weights * _softmax(TEMPER * (freedom * np.log(scale) - misfit))

    mean = prior.means + prior.variances * precision * residuals @ across
    explained = prior.variances**2 * precision @ across**2  # the fall in variance
    chances = -np.expm1(-4 * _softmax(-TAIL * mean - CURIOSITY * explained))  # [shape, cell]
    misses = (1 - chances) ** SPREAD
    weights = weights * misses[:, [prior.places[cell] for cell in pending]].prod(1)
    cells, left = list(prior.places), np.array([cell not in taken for cell in prior.places])
    while left.any():
        best = np.where(left, weights @ chances, -1).argmax()
        yield cells[best]
        weights, left[best] = weights * misses[:, best], False


def features(l1: np.ndarray, l2: np.ndarray) -> np.ndarray:
    """One more neuron matters most to a narrow layer. No second layer is like a middling one."""
    widths = np.column_stack([l1, np.where(l2, l2, 8)])
    return np.column_stack([np.sqrt(widths) - 4 / np.maximum(widths, 1), l2 == 0])


class Prior(NamedTuple):
    places: dict[Candidate, int]
    points: np.ndarray  # [cell, feature]
    means: np.ndarray  # [shape, cell]
    variances: np.ndarray  # [shape, 1], of the process around it
    noises: np.ndarray  # [shape, 1]
    weights: np.ndarray  # [shape]


@lru_cache(4)
def _prior(space: Space) -> Prior:
    """The stored shapes on this grid, which is shrunk to fit theirs if it is wider."""
    places = {cell: place for place, cell in enumerate(space)}
    widths = (np.array([cell[axis] for cell in places]) for axis in ("l1", "l2"))
    l1, l2 = (n * WIDTHS[-1] / max(n.max(), WIDTHS[-1]) for n in widths)
    with np.load(FILE) as stored:
        means = stored["means"][:, np.ceil(l1).astype(int).clip(1) - 1, np.ceil(l2).astype(int)]
        variances, noises, weights = stored["variances"], stored["noises"], stored["weights"]
    means = means.astype(float)
    return Prior(places, features(l1, l2), means, variances[:, None], noises[:, None], weights)


def _softmax(logits: np.ndarray) -> np.ndarray:
    odds = np.exp(logits - logits.max(-1, keepdims=True))
    return odds / odds.sum(-1, keepdims=True)
