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
    signals: list[Tensor]  # what enters each layer
    outputs: Tensor
    slope: Tensor  # of the error, by the outputs
    error: Tensor

    def cost(self, decay: Tensor) -> Tensor:
        return self.error + dot(decay * self.weights, self.weights)

    def where(self, taken: Tensor, other: "Point") -> "Point":
        """This point for the networks that take it, and the other for the rest."""
        if taken.all():
            return self

        def pick(mine: Tensor, theirs: Tensor) -> Tensor:
            return torch.where(taken.view(-1, *[1] * (mine.dim() - 1)), mine, theirs)

        hidden = map(pick, self.signals[1:], other.signals[1:])
        rest = map(pick, self[2:], other[2:])
        return Point(pick(self.weights, other.weights), [self.signals[0], *hidden], *rest)


@dataclass(frozen=True)
class Squares:
    """The sum of squared errors, for numeric targets."""

    link: Link

    def error_and_slope(self, outputs: Tensor, y: Tensor, gain: Tensor) -> tuple[Tensor, Tensor]:
        residuals = self.residuals(outputs, y, gain)
        return residuals.square().sum((1, 2)), residuals * self._steepness(outputs, gain)

    def residuals(self, outputs: Tensor, y: Tensor, gain: Tensor) -> Tensor:
        return (apply_link(self.link, outputs, torch) - y) * gain

    def root(self, outputs: Tensor, gain: Tensor, mix: Tensor) -> Tensor:
        """A square root of the error's curvature by the outputs, times the vector `mix`."""
        return mix * self._steepness(outputs, gain)

    def noise(self, error: Tensor, freedom: Tensor) -> Tensor:
        """The variance of the targets around the truth."""
        return error / freedom

    def _steepness(self, outputs: Tensor, gain: Tensor) -> Tensor:
        if self.link == "positive":
            rising = 1 + outputs / (outputs.square() + 1).sqrt()
            return gain * torch.where(outputs < 0, outputs.exp(), rising)
        return gain * (1 - outputs.tanh().square()) if self.link == "tanh" else gain


class Softmax:
    """Twice the negative log likelihood, for classes: the counterpart of a sum of squares."""

    def error_and_slope(self, outputs: Tensor, y: Tensor, gain: Tensor) -> tuple[Tensor, Tensor]:
        error = -2 * (outputs.log_softmax(1) * y * gain).sum((1, 2))
        return error, self.residuals(outputs, y, gain)

    def residuals(self, outputs: Tensor, y: Tensor, gain: Tensor) -> Tensor:
        return (outputs.softmax(1) - y) * gain

    def root(self, outputs: Tensor, gain: Tensor, mix: Tensor) -> Tensor:
        chances = outputs.softmax(1)
        weighted = mix * chances.sqrt()
        return (weighted - chances * weighted.sum(1, keepdim=True)) * gain

    def noise(self, error: Tensor, freedom: Tensor) -> Tensor:
        return torch.ones_like(error)


@dataclass(frozen=True)
class Objective:
    shape: Shape
    x: Tensor
    y: Tensor
    gain: Tensor  # multiplies each residual; 0 on the rows that only pad a short fold
    head: Squares | Softmax

    @property
    def observations(self) -> Tensor:
        return self.gain.count_nonzero((1, 2))

    def at(self, weights: Tensor) -> Point:
        signals, outputs = forward(self.shape, weights, self.x)
        error, slope = self.head.error_and_slope(outputs, self.y, self.gain)
        return Point(weights, signals, outputs, slope, error)

    def gradient(self, point: Point, decay: Tensor) -> Tensor:
        parts = []
        for signal, delta in zip(point.signals, self.deltas(point, point.slope), strict=True):
            parts += [(delta @ signal.mT).flatten(1), delta.sum(2)]
        return torch.cat(parts, 1).addcmul_(decay, point.weights)

    def deltas(self, point: Point, slope: Tensor) -> list[Tensor]:
        """Back-propagation: a slope by the outputs becomes one by each layer's weighted sums."""
        deltas = [slope]
        layers = self.shape.layers(point.weights)
        for (matrix, _), signal in zip(layers[:0:-1], point.signals[:0:-1], strict=True):
            deltas.insert(0, torch.ops.aten.tanh_backward(matrix.mT @ deltas[0], signal))
        return deltas

    def root_deltas(self, point: Point, mix: Tensor) -> list[Tensor]:
        """The deltas of JᵀJ: exactly when summed over unit mixes, and on average for `signs`."""
        return self.deltas(point, self.head.root(point.outputs, self.gain, mix))

    def signs(self, seed: int) -> Tensor:
        """A random ±1 for each output and row, with which one pass serves all outputs."""
        bits = torch.randint(2, self.y.shape[1:], generator=torch.Generator().manual_seed(seed))
        return (2 * bits - 1).to(self.y)

    def on_rows(self, point: Point, rows: Tensor, factor: Tensor) -> tuple[Self, Point]:
        """This objective and point on each network's chosen rows, which count factor² times."""

        def take(values: Tensor) -> Tensor:
            return values.gather(2, rows[:, None].expand(-1, values.shape[1], -1))

        gain = take(self.gain) * factor[:, None]
        sample = type(self)(self.shape, take(self.x), take(self.y), gain, self.head)
        return sample, sample.at(point.weights)


def forward(shape: Shape, weights: Tensor, x: Tensor) -> tuple[list[Tensor], Tensor]:
    """What enters each layer, and the outputs."""
    *hidden, (output_matrix, output_biases) = shape.layers(weights)
    signals = [x]
    for matrix, biases in hidden:
        # tanh(z) = 2 sigmoid(2z) - 1, and torch's sigmoid is three times as fast.
        doubled = torch.baddbmm(biases, matrix, signals[-1], beta=2, alpha=2)
        signals.append(doubled.sigmoid_().mul_(2).sub_(1))
    return signals, torch.baddbmm(output_biases, output_matrix, signals[-1])


def dot(first: Tensor, second: Tensor) -> Tensor:
    return torch.linalg.vecdot(first, second)
