"""A cheap likeness of the curvature: for each layer, a Kronecker product of two small matrices."""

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

    units: Tensor
    sources: Tensor
    inverse: Tensor  # of each damped eigenvalue [network, unit, source]
    effective: Tensor  # for each weight, with the biases as the last source


class Kronecker:
    def __init__(self, objective: Objective, point: Point, decay: Tensor) -> None:
        self._objective, self._layers = objective, []
        used, observations = objective.gain[:, :1] != 0, objective.observations[:, None, None]
        deltas = objective.root_deltas(point, objective.signs(seed=0))
        decays = self._matrices(decay.clamp(min=LEAST_DECAY))
        for signal, delta, own in zip(point.signals, deltas, decays, strict=True):
            spread = own[:, :1].mT.rsqrt()  # in these units, every weight's decay is 1
            entering, sources = _spectrum(torch.cat([signal, used], 1).mul_(used).mul_(spread))
            leaving, units = _spectrum(delta)
            eigenvalues = leaving[..., None] * (entering / used.sum(2))[:, None]
            effective = units.square() @ (eigenvalues / (eigenvalues + 1)) @ sources.square().mT
            sources = sources * spread
            damping = DAMPING_PER_OBSERVATION * observations * sources.square().sum(1, keepdim=True)
            self._layers.append(Layer(units, sources, 1 / (eigenvalues + 1 + damping), effective))

    def solve(self, vectors: Tensor) -> Tensor:
        each = zip(self._layers, self._matrices(vectors), strict=True)
        return _flat(
            units @ (units.mT @ matrix @ sources * inverse) @ sources.mT
            for (units, sources, inverse, _), matrix in each
        )

    def effective_weights(self) -> Tensor:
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
