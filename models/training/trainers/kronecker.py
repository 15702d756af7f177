"""K-FAC: the curvature of each layer, approximated by a Kronecker product of two matrices."""

from collections.abc import Iterable
from typing import NamedTuple

import torch
from torch import Tensor

from mlpfit.models.training.objective import Objective, Point

BLOCK = 64  # inputs further apart count as uncorrelated, or the work would grow with their cube
DAMPING_PER_OBSERVATION = 0.003
LEAST_DECAY = 1e-3


class Layer(NamedTuple):
    """The eigenvectors of both factors, and what a solve and the evidence rule make of them."""

    output_axes: Tensor
    input_axes: Tensor
    inverse: Tensor  # of each damped eigenvalue [network, unit, input]
    effective: Tensor  # for each weight, with the biases as the last input


class Kronecker:
    """The approximate Gauss-Newton matrix at a point, with the decay and some damping added."""

    def __init__(self, objective: Objective, point: Point, decay: Tensor) -> None:
        self._objective, self._layers = objective, []
        used, observations = (
            objective.row_weights[:, :1] != 0,
            objective.observations[:, None, None],
        )
        deltas = objective.jacobian_deltas(point, objective.random_probe(seed=0))
        decays = self._matrices(decay.clamp(min=LEAST_DECAY))
        for activation, delta, own in zip(point.activations, deltas, decays, strict=True):
            spread = own[:, :1].mT.rsqrt()  # in these units, every weight's decay is 1
            input_values, input_axes = _spectrum(
                torch.cat([activation, used], 1).mul_(used).mul_(spread)
            )
            output_values, output_axes = _spectrum(delta)
            eigenvalues = output_values[..., None] * (input_values / used.sum(2))[:, None]
            effective = (
                output_axes.square() @ (eigenvalues / (eigenvalues + 1)) @ input_axes.square().mT
            )
            input_axes = input_axes * spread
            damping = (
                DAMPING_PER_OBSERVATION * observations * input_axes.square().sum(1, keepdim=True)
            )
            self._layers.append(
                Layer(output_axes, input_axes, 1 / (eigenvalues + 1 + damping), effective)
            )

    def solve(self, vectors: Tensor) -> Tensor:
        """The inverse of the matrix times each network's vector."""
        each = zip(self._layers, self._matrices(vectors), strict=True)
        return _flat(
            output_axes @ (output_axes.mT @ matrix @ input_axes * inverse) @ input_axes.mT
            for (output_axes, input_axes, inverse, _), matrix in each
        )

    def effective_weights(self) -> Tensor:
        """MacKay's γ for each weight: from 0 to 1, how far the data determine it."""
        shares = _flat(layer.effective for layer in self._layers)
        # The factors overcount when weights outnumber the rows, which can never all be spent.
        return shares / (1 + shares.sum(1) / self._objective.observations)[:, None]

    def _matrices(self, vectors: Tensor) -> list[Tensor]:
        return [torch.cat(layer, 2) for layer in self._objective.shape.layers(vectors)]


def _flat(matrices: Iterable[Tensor]) -> Tensor:
    return torch.cat([part for m in matrices for part in (m[..., :-1].flatten(1), m[..., -1])], 1)


def _spectrum(vectors: Tensor) -> tuple[Tensor, Tensor]:
    """The eigenvalues and eigenvectors of the vectors' summed outer products."""
    networks, size, _ = vectors.shape
    values, axes = vectors.new_empty(networks, size), vectors.new_zeros(networks, size, size)
    for start in range(0, size, BLOCK):
        block = slice(start, start + BLOCK)
        products = (vectors[:, block] @ vectors[:, block].mT).nan_to_num(0, 0, 0).double()
        values[:, block], axes[:, block, block] = torch.linalg.eigh(products)
    return values.clamp(min=0), axes
