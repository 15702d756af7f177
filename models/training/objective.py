"""The training error of a batch of networks, each on its own rows, and its derivatives.

Arrays are [network, unit, row], and weights and their decays [network, weight]. Every layer's
input ends with a unit that is always 1, so a bias is the last weight of its unit. Derivatives are
those of half the error.
"""

from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple, Self

import numpy as np

from mlpfit.models.fitted.codings import Link, apply_link
from mlpfit.models.fitted.shape import Shape
from mlpfit.models.training.arrays import Array, dot, empty, library_of, like


class Point(NamedTuple):
    """A batch of weights, with what a forward pass found there."""

    weights: Array
    activations: list[Array]  # the input of each layer
    outputs: Array
    output_gradient: Array  # of half the error, with respect to the outputs
    error: Array

    def cost(self, decay: Array) -> Array:
        """The error plus the weight decay's penalty."""
        return self.error + dot(decay * self.weights, self.weights)

    def revert(self, refused: Array, earlier: "Point") -> "Point":
        """Put the networks where `refused` is true back to the earlier point, in place."""
        if refused.any():
            pairs = zip(self._varying, earlier._varying, strict=True)
            for mine, theirs in pairs:
                mine[refused] = theirs[refused]
        return self

    @property
    def _varying(self) -> list[Array]:
        return [self.weights, *self.activations[1:], self.outputs, self.output_gradient, self.error]


@dataclass(frozen=True)
class Squares:
    """The sum of squared errors, for numeric targets."""

    link: Link

    def error_and_gradient(
        self, outputs: Array, y: Array, row_weights: Array
    ) -> tuple[Array, Array]:
        residuals = self.residuals(outputs, y, row_weights)
        return dot(residuals, residuals).sum(1), self.hessian_root(outputs, row_weights, residuals)

    def residuals(self, outputs: Array, y: Array, row_weights: Array) -> Array:
        return (apply_link(self.link, outputs, library_of(y)) - y) * row_weights

    def hessian_root(self, outputs: Array, row_weights: Array, probe: Array) -> Array:
        """A square root of the Gauss-Newton Hessian in the outputs, times `probe`."""
        xp, root = library_of(outputs), probe * row_weights
        if self.link == "positive":
            positive_side = 1 + outputs / xp.sqrt(outputs**2 + 1)
            return root * xp.where(outputs < 0, xp.exp(-abs(outputs)), positive_side)
        return root * (1 - xp.tanh(outputs) ** 2) if self.link == "tanh" else root

    def noise_variance(self, error: Array, degrees_of_freedom: Array) -> Array:
        """The variance of the targets around the truth."""
        return error / degrees_of_freedom


class Softmax:
    """Twice the negative log likelihood, for classes: the counterpart of a sum of squares."""

    def error_and_gradient(
        self, outputs: Array, y: Array, row_weights: Array
    ) -> tuple[Array, Array]:
        logs, weights = _log_softmax(outputs), row_weights**2
        return -2 * dot(logs, y * weights).sum(1), (library_of(y).exp(logs) - y) * weights

    def residuals(self, outputs: Array, y: Array, row_weights: Array) -> Array:
        return (library_of(y).exp(_log_softmax(outputs)) - y) * row_weights

    def hessian_root(self, outputs: Array, row_weights: Array, probe: Array) -> Array:
        roots = library_of(outputs).exp(_log_softmax(outputs) / 2)
        weighted = probe * roots
        return (weighted - roots**2 * weighted.sum(1)[:, None]) * row_weights

    def noise_variance(self, error: Array, degrees_of_freedom: Array) -> Array:
        return library_of(error).ones_like(error)


@dataclass(frozen=True)
class Objective:
    """A batch of networks of one shape, each with its own inputs `x` and targets `y`."""

    shape: Shape
    x: Array
    y: Array
    row_weights: Array  # the root of each row's weight; 0 on the rows that only pad a short fold
    head: Squares | Softmax

    @cached_property
    def observations(self) -> Array:
        return like(self.y, (self.row_weights != 0).sum((1, 2)))

    def at(self, weights: Array) -> Point:
        """The forward pass and the error at these weights."""
        activations, outputs = forward(self.shape, weights, self.x)
        error, output_gradient = self.head.error_and_gradient(outputs, self.y, self.row_weights)
        return Point(weights, activations, outputs, output_gradient, error)

    def gradient(self, point: Point, decay: Array) -> Array:
        """The gradient of half the cost [network, weight]."""
        each = zip(point.activations, self.deltas(point, point.output_gradient), strict=True)
        return (
            flatten([delta @ activation.mT for activation, delta in each]) + decay * point.weights
        )

    def deltas(self, point: Point, output_gradient: Array) -> list[Array]:
        """Back-propagate a gradient in the outputs to each layer's pre-activations."""
        xp, deltas = library_of(output_gradient), [output_gradient]
        layers = matrices(self.shape, point.weights)
        for matrix, activation in zip(layers[:0:-1], point.activations[:0:-1], strict=True):
            back = matrix[..., :-1].mT
            # NumPy's matrix product is slow when it is only an outer product.
            delta = back * deltas[0] if back.shape[2] == 1 else back @ deltas[0]
            squares = xp.square(activation[:, :-1])
            squares *= delta
            delta -= squares  # tanh' = 1 - tanh²
            deltas.insert(0, delta)
        return deltas

    def jacobian_deltas(self, point: Point, probe: Array) -> list[Array]:
        """Deltas for JᵀJ: exact when summed over unit probes, unbiased for a random probe."""
        return self.deltas(point, self.head.hessian_root(point.outputs, self.row_weights, probe))

    def random_probe(self, seed: int) -> Array:
        """A random ±1 for each output and row (Hutchinson), so one pass serves all outputs."""
        # Drawn row by row, so that a row's signs do not depend on how many rows follow it.
        bits = np.random.default_rng(seed).random(tuple(self.y.shape[:0:-1])).T < 0.5
        return like(self.y, 2.0 * bits - 1)

    def on_rows(self, point: Point, rows: Array, factor: Array) -> tuple[Self, Point]:
        """This objective and point on each network's chosen rows, which count factor² times."""

        def take(values: Array) -> Array:
            each = zip(values, rows, strict=True)
            return library_of(values).stack([own[:, chosen] for own, chosen in each])

        row_weights = take(self.row_weights) * factor[:, None]
        sample = type(self)(self.shape, take(self.x), take(self.y), row_weights, self.head)
        return sample, sample.at(point.weights)


def forward(shape: Shape, weights: Array, x: Array) -> tuple[list[Array], Array]:
    """The input of each layer, and the network's outputs."""
    *hidden, output_matrix = matrices(shape, weights)
    xp, activations = library_of(x), [x]
    for matrix in hidden:
        activation = empty(x, len(x), matrix.shape[1] + 1, x.shape[2])
        units = xp.matmul(matrix, activations[-1], out=activation[:, :-1])
        xp.tanh(units, out=units)
        activation[:, -1] = 1
        activations.append(activation)
    return activations, output_matrix @ activations[-1]


def matrices(shape: Shape, weights: Array) -> list[Array]:
    """Views of each layer's weights [network, unit, input], with the bias as the last input."""
    layers, start = [], 0
    for fan_in, units in pairwise(shape.sizes):
        end = start + units * (fan_in + 1)
        layers.append(weights[:, start:end].reshape(-1, units, fan_in + 1))
        start = end
    return layers


def flatten(layers: list[Array]) -> Array:
    """The inverse of `matrices`."""
    return library_of(layers[0]).concatenate([m.reshape(len(m), -1) for m in layers], axis=1)


def places(shape: Shape, padded: Shape) -> np.ndarray:
    """Where a saved network's weights lie among those of one in training, which may be wider."""
    slots = matrices(padded, np.arange(padded.weight_count)[None])
    each = zip(pairwise(shape.sizes), slots, strict=True)
    return np.concatenate(
        [
            np.r_[slot[0, :units, :fan_in].ravel(), slot[0, :units, -1]]
            for (fan_in, units), slot in each
        ]
    )


def _log_softmax(outputs: Array) -> Array:
    xp = library_of(outputs)
    shifted = outputs - xp.amax(outputs, 1)[:, None]
    return shifted - xp.log(xp.exp(shifted).sum(1))[:, None]
