"""The training error of a batch of networks, each on its own rows, and its derivatives.

Tensors are [network, unit, row], and weights and their decays [network, weight]. Derivatives
are those of half the error.
"""

from dataclasses import dataclass
from typing import NamedTuple, Self

import torch
from torch import Tensor

from mlpfit.models.fitted.codings import Link, apply_link
from mlpfit.models.fitted.shape import Shape


class Point(NamedTuple):
    """A batch of weights, with what a forward pass found there."""

    weights: Tensor
    activations: list[Tensor]  # the input of each layer
    outputs: Tensor
    output_gradient: Tensor  # of half the error, with respect to the outputs
    error: Tensor

    def cost(self, decay: Tensor) -> Tensor:
        """The error plus the weight decay's penalty."""
        return self.error + dot(decay * self.weights, self.weights)

    def where(self, taken: Tensor, other: "Point") -> "Point":
        """This point for the networks where `taken` is true, and `other` for the rest."""
        if taken.all():
            return self

        def pick(mine: Tensor, theirs: Tensor) -> Tensor:
            return torch.where(taken.view(-1, *[1] * (mine.dim() - 1)), mine, theirs)

        hidden = map(pick, self.activations[1:], other.activations[1:])
        rest = map(pick, self[2:], other[2:])
        return Point(pick(self.weights, other.weights), [self.activations[0], *hidden], *rest)


@dataclass(frozen=True)
class Squares:
    """The sum of squared errors, for numeric targets."""

    link: Link

    def error_and_gradient(
        self, outputs: Tensor, y: Tensor, row_weights: Tensor
    ) -> tuple[Tensor, Tensor]:
        residuals = self.residuals(outputs, y, row_weights)
        return residuals.square().sum((1, 2)), residuals * self._link_derivative(
            outputs, row_weights
        )

    def residuals(self, outputs: Tensor, y: Tensor, row_weights: Tensor) -> Tensor:
        return (apply_link(self.link, outputs, torch) - y) * row_weights

    def hessian_root(self, outputs: Tensor, row_weights: Tensor, probe: Tensor) -> Tensor:
        """A square root of the Gauss-Newton Hessian in the outputs, times `probe`."""
        return probe * self._link_derivative(outputs, row_weights)

    def noise_variance(self, error: Tensor, degrees_of_freedom: Tensor) -> Tensor:
        """The variance of the targets around the truth."""
        return error / degrees_of_freedom

    def _link_derivative(self, outputs: Tensor, row_weights: Tensor) -> Tensor:
        if self.link == "positive":
            positive_side = 1 + outputs / (outputs.square() + 1).sqrt()
            return row_weights * torch.where(outputs < 0, outputs.exp(), positive_side)
        return row_weights * (1 - outputs.tanh().square()) if self.link == "tanh" else row_weights


class Softmax:
    """Twice the negative log likelihood, for classes: the counterpart of a sum of squares."""

    def error_and_gradient(
        self, outputs: Tensor, y: Tensor, row_weights: Tensor
    ) -> tuple[Tensor, Tensor]:
        error = -2 * (outputs.log_softmax(1) * y * row_weights.square()).sum((1, 2))
        return error, self.residuals(outputs, y, row_weights) * row_weights

    def residuals(self, outputs: Tensor, y: Tensor, row_weights: Tensor) -> Tensor:
        return (outputs.softmax(1) - y) * row_weights

    def hessian_root(self, outputs: Tensor, row_weights: Tensor, probe: Tensor) -> Tensor:
        probabilities = outputs.softmax(1)
        weighted = probe * probabilities.sqrt()
        return (weighted - probabilities * weighted.sum(1, keepdim=True)) * row_weights

    def noise_variance(self, error: Tensor, degrees_of_freedom: Tensor) -> Tensor:
        return torch.ones_like(error)


@dataclass(frozen=True)
class Objective:
    """A batch of networks of one shape, each with its own inputs `x` and targets `y`."""

    shape: Shape
    x: Tensor
    y: Tensor
    row_weights: Tensor  # the root of each row's weight; 0 on the rows that only pad a short fold
    head: Squares | Softmax

    @property
    def observations(self) -> Tensor:
        return self.row_weights.count_nonzero((1, 2))

    def at(self, weights: Tensor) -> Point:
        """The forward pass and the error at these weights."""
        activations, outputs = forward(self.shape, weights, self.x)
        error, output_gradient = self.head.error_and_gradient(outputs, self.y, self.row_weights)
        return Point(weights, activations, outputs, output_gradient, error)

    def gradient(self, point: Point, decay: Tensor) -> Tensor:
        """The gradient of half the cost [network, weight]."""
        parts = []
        for activation, delta in zip(
            point.activations, self.deltas(point, point.output_gradient), strict=True
        ):
            parts += [(delta @ activation.mT).flatten(1), delta.sum(2)]
        return torch.cat(parts, 1).addcmul_(decay, point.weights)

    def deltas(self, point: Point, output_gradient: Tensor) -> list[Tensor]:
        """Back-propagate a gradient in the outputs to each layer's pre-activations."""
        deltas = [output_gradient]
        layers = self.shape.layers(point.weights)
        for (matrix, _), activation in zip(layers[:0:-1], point.activations[:0:-1], strict=True):
            deltas.insert(0, torch.ops.aten.tanh_backward(matrix.mT @ deltas[0], activation))
        return deltas

    def jacobian_deltas(self, point: Point, probe: Tensor) -> list[Tensor]:
        """Deltas for JᵀJ: exact when summed over unit probes, unbiased for a random probe."""
        return self.deltas(point, self.head.hessian_root(point.outputs, self.row_weights, probe))

    def random_probe(self, seed: int) -> Tensor:
        """A random ±1 for each output and row (Hutchinson), so one pass serves all outputs."""
        bits = torch.randint(2, self.y.shape[1:], generator=torch.Generator().manual_seed(seed))
        return (2 * bits - 1).to(self.y)

    def on_rows(self, point: Point, rows: Tensor, factor: Tensor) -> tuple[Self, Point]:
        """This objective and point on each network's chosen rows, which count factor² times."""

        def take(values: Tensor) -> Tensor:
            return values.gather(2, rows[:, None].expand(-1, values.shape[1], -1))

        row_weights = take(self.row_weights) * factor[:, None]
        sample = type(self)(self.shape, take(self.x), take(self.y), row_weights, self.head)
        return sample, sample.at(point.weights)


def forward(shape: Shape, weights: Tensor, x: Tensor) -> tuple[list[Tensor], Tensor]:
    """The input of each layer, and the network's outputs."""
    *hidden, (output_matrix, output_biases) = shape.layers(weights)
    activations = [x]
    for matrix, biases in hidden:
        # tanh(z) = 2 sigmoid(2z) - 1, and torch's sigmoid is three times as fast.
        doubled = torch.baddbmm(biases, matrix, activations[-1], beta=2, alpha=2)
        activations.append(doubled.sigmoid_().mul_(2).sub_(1))
    return activations, torch.baddbmm(output_biases, output_matrix, activations[-1])


def dot(first: Tensor, second: Tensor) -> Tensor:
    return torch.linalg.vecdot(first, second)
