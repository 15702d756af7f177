"""From the cells of a row to a committee's mean answer, in the operations of `steps`."""

from collections.abc import Iterable
from typing import Self

import numpy as np
from pydantic import Field, NonNegativeInt, PositiveFloat, model_validator

from mlpfit.models.fitted import steps
from mlpfit.models.fitted.codings import Category, Number, Record, Target, clip
from mlpfit.models.fitted.shape import Shape
from mlpfit.models.fitted.steps import Block, stack, step, unstack

TRIMMED_SHARE = 0.2  # of a member's predictions, at each end


class Network(Record, frozen=True):
    """Hidden units are tanh. Layer by layer, `weights` lists each unit's weights, then biases."""

    sizes: tuple[int, ...] = Field(min_length=2)
    weights: list[float]
    coding: NonNegativeInt = 0  # 0 for the model's `inputs`, 1 for the first of its `codings`
    member: NonNegativeInt = 0  # which of the model's `shares` it draws on

    @property
    def layers(self) -> list[tuple[np.ndarray, np.ndarray]]:
        """Each layer's matrix [units, fan_in] and biases [units, 1]."""
        return Shape(self.sizes).layers(np.array(self.weights))

    def outputs(self, values: Block, label: str) -> Block:
        *hidden, last = self.layers
        for depth, layer in enumerate(hidden, 1):
            values = step(steps.tanh(steps.affine(values, *layer)), f"{label}, layer {depth}, unit")
        return step(steps.affine(values, *last), f"{label}, output", "outputs")


class Coding(Record, frozen=True):
    """The way from a table's columns to a network's inputs, and from its outputs to answers."""

    inputs: list[Number | Category] = Field(min_length=1)
    targets: list[Target] | list[Category] = Field(min_length=1)

    @property
    def classes(self) -> list[str]:
        """The class names, in the order of the outputs; none for regression."""
        return self.targets[0].levels if isinstance(self.targets[0], Category) else []

    @property
    def numeric_targets(self) -> list[Target]:
        return [target for target in self.targets if isinstance(target, Target)]

    @property
    def kinds(self) -> dict[str, bool]:
        """For each input, whether it is categorical."""
        return {column.name: isinstance(column, Category) for column in self.inputs}

    @property
    def widths(self) -> tuple[int, int]:
        """The number of a network's inputs and outputs."""
        return sum(column.width for column in self.inputs), len(self._outputs)

    @property
    def _outputs(self) -> list[str]:
        return self.classes or [target.name for target in self.targets]

    def decode(self, outputs: Block) -> Block:
        """Outputs [..., output, row] as values in the user's units, or as class probabilities."""
        if self.classes:
            odds = step(np.exp(outputs - steps.largest(outputs)), "odds of", "odds", self.classes)
            return odds / steps.total(odds)
        return stack(*map(Target.decode, self.numeric_targets, unstack(outputs, len(self.targets))))


class Ensemble(Coding, frozen=True):
    """Networks whose answers are averaged. `given` is a block for each input, from its `read`."""

    networks: list[Network] = Field(min_length=1)
    codings: list[list[Number | Category]] = Field(default=[])  # of the same columns as `inputs`
    shares: list[PositiveFloat] = Field(default=[1.0])  # of each member in the answer

    @model_validator(mode="after")
    def _check_parts(self) -> Self:
        codings = [self.inputs, *self.codings]
        if any([column.name for column in coding] != list(self.kinds) for coding in codings):
            raise ValueError("the codings are of different columns")
        widths = [(sum(column.width for column in coding), self.widths[1]) for coding in codings]
        for network in self.networks:
            ends, count = (network.sizes[0], network.sizes[-1]), Shape(network.sizes).weight_count
            if ends != dict(enumerate(widths)).get(network.coding) or len(network.weights) != count:
                raise ValueError("a network does not fit the model's columns")
        if {network.member for network in self.networks} != set(range(len(self.shares))):
            raise ValueError("the shares do not fit the networks")
        return self

    def trim_of(self, networks: int) -> int:
        """How many of a member's lowest and of its highest predictions the mean leaves out."""
        return 0 if self.classes else int(TRIMMED_SHARE * networks)

    def _values(self, given: np.ndarray) -> np.ndarray:
        return np.vstack(self._means(self._answers(self._encoded(self._filled(given)))))

    def _filled(self, given: Iterable[Block]) -> list[Block]:
        each = zip(self.inputs, given, strict=True)
        return [step(c.filled(cells), f"{c.name}, filled", "filled") for c, cells in each]

    def _encoded(self, filled: list[Block]) -> dict[int, Block]:
        """The networks' inputs in each coding that is used."""
        encoded = {}
        for at in sorted({0, *(network.coding for network in self.networks)}):
            blocks = [
                step(c.encoded(cells), f"{c.name}, coded", "coded", getattr(c, "levels", ()))
                for c, cells in zip([self.inputs, *self.codings][at], filled, strict=True)
                if c.width
            ]
            encoded[at] = step(stack(*blocks), "all inputs", "inputs")
        return encoded

    def _answers(self, encoded: dict[int, Block]) -> list[Block]:
        """Each network's answer [output, row]."""
        labels = [f"network {number}" for number in range(1, len(self.networks) + 1)]
        decoded = [
            self.decode(network.outputs(encoded[network.coding], label))
            for network, label in zip(self.networks, labels, strict=True)
        ]
        each = zip(decoded, labels, strict=True)
        return [step(answer, f"{label}:", "answer", self._outputs) for answer, label in each]

    def _means(self, answers: list[Block]) -> list[Block]:
        """For each output, the members' trimmed means, weighted by their shares."""
        means, members = [], [network.member for network in self.networks]
        each = [unstack(answer, len(self._outputs)) for answer in answers]
        for at, name in enumerate(self._outputs):
            parts = []
            for member, share in enumerate(self.shares):
                own = [answer[at] for answer, of in zip(each, members, strict=True) if of == member]
                trim = self.trim_of(len(own))
                mean = steps.trimmed_mean(stack(*own), trim, len(own) - trim)
                parts.append(mean * (share / sum(self.shares)) if self.shares[1:] else mean)
            mean = steps.total(stack(*parts)) if parts[1:] else parts[0]
            if isinstance(target := self.targets[0 if self.classes else at], Target):
                mean = clip(mean, target.floor, target.ceiling)
            means.append(step(mean, f"{name}, mean", "mean"))
        return means
