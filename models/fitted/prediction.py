"""The prediction, from the cells of a row to its answers. NumPy and every export follow this."""

from collections.abc import Iterable
from typing import NamedTuple, Self

import numpy as np
from pydantic import Field, NonNegativeInt, PositiveFloat, model_validator

from mlpfit.models.fitted import steps
from mlpfit.models.fitted.codings import Category, Number, Record, Target, clip
from mlpfit.models.fitted.shape import Shape
from mlpfit.models.fitted.steps import Block, stack, step, take, unstack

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


class Note(NamedTuple):
    """A part of the warning: `texts` at the place `code`, which is 0 in a row without it."""

    code: Block
    texts: list[str]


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


class Predictor(Coding, frozen=True):
    """A committee, and the steps by which it answers.

    `given` is a block for each input, as its `read` gives it.
    """

    networks: list[Network] = Field(min_length=1)
    codings: list[list[Number | Category]] = Field(default=[])  # of the same columns as `inputs`
    shares: list[PositiveFloat] = Field(default=[1.0])  # of each member in the answer
    margins: dict[int, list[float]] = Field(
        default={}
    )  # percent covered -> half-width for each target
    na: list[str] = Field(default=[])  # values that mean an empty cell
    threshold: float | None = Field(
        default=None, gt=0, lt=1
    )  # the probability that picks the second class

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
        if self.threshold and len(self.classes) != 2:
            raise ValueError("a threshold needs two classes")
        return self

    def trim_of(self, networks: int) -> int:
        """How many of a member's lowest and of its highest predictions the mean leaves out."""
        return 0 if self.classes else int(TRIMMED_SHARE * networks)

    def columns(self, given: Iterable[Block], margins: Block | None) -> dict[str, Block]:
        """The columns of a prediction, with bounds if there are `margins` [target, 1]."""
        means, columns = self._means(self._answers(self._encoded(given))), {}
        if self.classes:
            name = self.targets[0].name
            chosen = steps.pick(self.decide(stack(*means)), self.classes)
            columns[f"{name}_predicted"] = step(chosen, "predicted class", "predicted")
            for level, mean in zip(self.classes, means, strict=True):
                columns[f"{name}_probability_{level}"] = mean
        for at, target in enumerate(self.numeric_targets):
            columns[f"{target.name}_predicted"] = means[at]
            if margins is not None:
                bounds = self._bounds(target, means[at], take(margins, at))
                for end, bound in zip(("lower", "upper"), bounds, strict=True):
                    columns[f"{target.name}_{end}"] = step(bound, f"{target.name}, {end}", end)
        return columns

    def notes(self, given: Iterable[Block]) -> list[Note]:
        """For each input, whether it is unlike any in training."""
        notes = []
        for column, cells in zip(self.inputs, given, strict=True):
            is_text = isinstance(column, Category)
            unusual = "is an unseen category" if is_text else "is outside the training range"
            texts = ["", f"{column.name} {unusual}", f"{column.name} is empty and was filled"]
            notes.append(Note(step(column.state(cells), f"{column.name}, fault", "fault"), texts))
        return notes

    def decide(self, probabilities: Block) -> Block:
        """The number of the predicted class, for probabilities [class, row]."""
        if self.threshold is None:
            return steps.argmax(probabilities)
        second = take(step(probabilities, "chance of", "chances", self.classes), 1)
        return steps.where(second >= self.threshold, 1, 0)

    def _encoded(self, given: Iterable[Block]) -> dict[int, Block]:
        """The networks' inputs in each coding that is used."""
        filled = [
            step(column.filled(cells), f"{column.name}, filled", "filled")
            for column, cells in zip(self.inputs, given, strict=True)
        ]
        encoded = {}
        for at in sorted({network.coding for network in self.networks}):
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

    def _bounds(self, target: Target, mean: Block, margin: Block) -> list[Block]:
        """Conformal bounds around a prediction. For a log target the margin is a factor's log."""
        bounds = [mean * np.exp(gap) if target.log else mean + gap for gap in (0 - margin, margin)]
        lower, upper = clip(bounds[0], target.lower, None), clip(bounds[1], None, target.upper)
        return [clip(lower, target.floor, None), clip(upper, None, target.ceiling)]
