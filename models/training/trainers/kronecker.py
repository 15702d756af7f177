"""K-FAC: the curvature of each layer, approximated by a Kronecker product of two matrices."""

from typing import NamedTuple

from mlpfit.models.training.arrays import Array, empty, finite, library_of
from mlpfit.models.training.objective import Objective, Point, flatten, matrices

BLOCK = 64  # inputs further apart count as uncorrelated, or the work would grow with their cube
DAMPING_PER_OBSERVATION = 0.003
LEAST_DECAY = 1e-3


class Layer(NamedTuple):
    """The eigenvectors of both factors, and what a solve and the evidence rule make of them."""

    output_axes: Array
    input_axes: Array
    inverse: Array  # of each damped eigenvalue [network, unit, input]
    effective: Array  # for each weight


class Kronecker:
    """The approximate Gauss-Newton matrix at a point, with the decay and some damping added."""

    def __init__(self, objective: Objective, point: Point, decay: Array) -> None:
        self._objective, self._layers = objective, []
        observations = objective.observations[:, None, None]
        rows = observations / objective.shape.sizes[-1]
        deltas = objective.jacobian_deltas(point, objective.random_probe(seed=0))
        decays = matrices(objective.shape, decay.clip(min=LEAST_DECAY))
        used = objective.row_weights[:, :1] != 0
        for activation, delta, own in zip(point.activations, deltas, decays, strict=True):
            spread = own[:, :1].mT ** -0.5  # in these units, every weight's decay is 1
            input_values, input_axes = _spectrum(activation * used * spread)
            output_values, output_axes = _spectrum(delta)
            eigenvalues = output_values[..., None] * input_values[:, None] / rows
            effective = output_axes**2 @ (eigenvalues / (eigenvalues + 1)) @ (input_axes**2).mT
            input_axes = input_axes * spread
            damping = DAMPING_PER_OBSERVATION * observations * (input_axes**2).sum(1)[:, None]
            self._layers.append(
                Layer(output_axes, input_axes, 1 / (eigenvalues + 1 + damping), effective)
            )

    def solve(self, vectors: Array) -> Array:
        """The inverse of the matrix times each network's vector."""
        each = zip(self._layers, matrices(self._objective.shape, vectors), strict=True)
        return flatten(
            [
                output_axes @ (output_axes.mT @ matrix @ input_axes * inverse) @ input_axes.mT
                for (output_axes, input_axes, inverse, _), matrix in each
            ]
        )

    def effective_weights(self) -> Array:
        """MacKay's γ for each weight: from 0 to 1, how far the data determine it."""
        shares = flatten([layer.effective for layer in self._layers])
        # The factors overcount when weights outnumber the rows, which can never all be spent.
        return shares / (1 + shares.sum(1) / self._objective.observations)[:, None]


def _spectrum(vectors: Array) -> tuple[Array, Array]:
    """The eigenvalues and eigenvectors of the vectors' summed outer products."""
    xp, (networks, size, _) = library_of(vectors), vectors.shape
    values, axes = empty(vectors, networks, size), empty(vectors, networks, size, size)
    axes[:] = 0
    for start in range(0, size, BLOCK):
        block = slice(start, start + BLOCK)
        products = finite(vectors[:, block] @ vectors[:, block].mT)
        values[:, block], axes[:, block, block] = xp.linalg.eigh(
            xp.asarray(products, dtype=xp.float64)
        )
    return values.clip(min=0), axes
