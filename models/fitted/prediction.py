"""The whole prediction: answers, bounds and warnings. NumPy and every export follow this."""

from typing import NamedTuple, Self

import numpy as np
from pydantic import Field, model_validator

from mlpfit.models.fitted import steps
from mlpfit.models.fitted.codings import EMPTY, UNUSUAL, Category, Number, Target, clip
from mlpfit.models.fitted.distance import Extent
from mlpfit.models.fitted.intervals import ErrorScale, Evidence, centre_and_spread
from mlpfit.models.fitted.networks import Ensemble
from mlpfit.models.fitted.steps import Block, stack, step, take, unstack, where

FAR_OUT = [1.5, 2, 3, 5, 10, 30, 100, 1000]  # distances that the warning tells apart


class Note(NamedTuple):
    """A part of the warning: `texts` at the place `code`, which is 0 in a row without it."""

    code: Block
    texts: list[str]


class Predictor(Ensemble, frozen=True):
    """An ensemble that also says how sure it is. `given` has a block for each input."""

    margins: dict[int, list[float]] = Field(default={})  # by percent covered, for each target
    scales: list[ErrorScale] = Field(default=[])  # without them, a margin is a half-width
    extent: Extent | None = None
    na: list[str] = Field(default=[])  # values that mean an empty cell
    threshold: float | None = Field(default=None, gt=0, lt=1)  # for the second of two classes

    @model_validator(mode="after")
    def _check_targets(self) -> Self:
        if self.scales and not (self.extent and len(self.scales) == len(self.numeric_targets)):
            raise ValueError("the intervals do not fit the targets")
        if self.threshold and len(self.classes) != 2:
            raise ValueError("a threshold needs two classes")
        return self

    def prediction(self, given: Block, margins: Block) -> tuple[dict[str, Block], list[Note]]:
        """The columns of a prediction, with bounds unless `margins` [target, 1] is None.

        The warning's parts are one for each input, and then one for the row's distance.
        """
        notes, filled = list(map(note_on, self.inputs, given)), self._filled(given)
        encoded = self._encoded(filled)
        answers = self._answers(encoded)
        means, columns = self._means(answers), {}
        is_filled = self._is_filled(notes) if self.scales else None
        if self.extent:
            distance = self._distance(filled, encoded[0])
            notes.append(note_on_distance(distance))
        if self.classes:
            name = self.targets[0].name
            chosen = steps.pick(self.decide(stack(*means)), self.classes)
            columns[f"{name}_predicted"] = step(chosen, "predicted class", "predicted")
            for level, mean in zip(self.classes, means, strict=True):
                columns[f"{name}_probability_{level}"] = mean
        for at, target in enumerate(self.numeric_targets):
            columns[f"{target.name}_predicted"] = means[at]
            if margins is None:
                continue
            gaps = [take(margins, at)] * 2
            if self.scales:
                own = stack(*(unstack(answer, len(means))[at] for answer in answers))
                clues = centre_and_spread(target, means[at], own, len(answers))
                rows = Evidence(*clues, encoded[0], is_filled, distance)
                gaps = [gaps[0] * size for size in unstack(self.scales[at](rows, target.name), 2)]
            for end, bound in _bounds(target, means[at], *gaps).items():
                columns[f"{target.name}_{end}"] = step(bound, f"{target.name}, {end}", end)
        return columns, notes

    def decide(self, probabilities: Block) -> Block:
        """The number of the predicted class, for probabilities [class, row]."""
        if self.threshold is None:
            return steps.argmax(probabilities)
        second = take(step(probabilities, "chance of", "chances", self.classes), 1)
        return where(second >= self.threshold, 1, 0)

    def _distance(self, filled: list[Block], encoded: Block) -> Block:
        """The extent's distance, which a bend or clip would cap, plus how far numbers overshoot.

        An overshoot counts in half-ranges, from a quarter of the range beyond either end.
        """
        assert self.extent
        overshoots = [
            np.maximum(abs(cells - (c.low + c.high) / 2) / ((c.high - c.low) / 2) - 1.5, 0)
            for c, cells in zip(self.inputs, filled, strict=True)
            if isinstance(c, Number) and c.low < c.high
        ]
        distance = steps.total(stack(self.extent.distance(encoded), *overshoots))
        return step(distance, "distance from the training data", "distance")

    def _is_filled(self, notes: list[Note]) -> Block:
        """1 for each input of which the networks know nothing: it is empty or an unseen level."""
        least = [UNUSUAL if is_text else EMPTY for is_text in self.kinds.values()]
        states = stack(*(note.code for note in notes[: len(least)]))
        is_filled = where(states >= np.c_[least], 1.0, 0.0)
        return step(is_filled, "unknown:", "unknown", list(self.kinds))


def note_on(column: Number | Category, given: Block) -> Note:
    is_text = isinstance(column, Category)
    unusual = "is an unseen category" if is_text else "is outside the training range"
    texts = ["", f"{column.name} {unusual}", f"{column.name} is empty and was filled"]
    return Note(step(column.state(given), f"{column.name}, fault", "fault"), texts)


def note_on_distance(distance: Block) -> Note:
    band = steps.total(where(distance > np.c_[FAR_OUT], 1, 0))
    texts = [f"row is over {far} times as far out as the training data" for far in FAR_OUT]
    return Note(step(band, "how far out", "fault"), ["", *texts])


def _bounds(target: Target, mean: Block, below: Block, above: Block) -> dict[str, Block]:
    """For a log target, the gaps are the logs of factors."""
    if target.log:
        lower, upper = mean * np.exp(0 - below), mean * np.exp(np.minimum(above, 100))
    else:
        lower, upper = mean - below, mean + above
    lower, upper = clip(lower, target.lower, None), clip(upper, None, target.upper)
    return {"lower": clip(lower, target.floor, None), "upper": clip(upper, None, target.ceiling)}
