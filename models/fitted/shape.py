"""The sizes of a network, and where each layer lies in its flat vector of weights."""

from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np


@dataclass(frozen=True)
class Shape:
    sizes: tuple[int, ...]  # inputs, hidden layers, outputs

    @property
    def weight_count(self) -> int:
        return sum((fan_in + 1) * units for fan_in, units in pairwise(self.sizes))

    def layers(self, weights: Any) -> list[tuple[Any, Any]]:
        """Views of each layer's matrix [..., units, fan_in] and biases [..., units, 1]."""
        layers, start, batch = [], 0, weights.shape[:-1]
        for fan_in, units in pairwise(self.sizes):
            middle = start + units * fan_in
            matrix = weights[..., start:middle].reshape(*batch, units, fan_in)
            layers.append((matrix, weights[..., middle : middle + units, None]))
            start = middle + units
        return layers

    def draw(self, rng: np.random.Generator, scale: float | None = None) -> np.ndarray:
        """Initial weights: uniform on ±scale, or else normal with variance 1 / (fan-in + 1)."""
        if scale:
            return rng.uniform(-scale, scale, self.weight_count)
        return np.concatenate(
            [rng.normal(0, (n + 1) ** -0.5, (n + 1) * units) for n, units in pairwise(self.sizes)]
        )

    def padded(self, multiple: int) -> "Shape":
        """With each hidden layer widened to the next multiple."""
        inputs, *hidden, outputs = self.sizes
        return Shape((inputs, *(units + -units % multiple for units in hidden), outputs))
