"""The saved model: one network or a committee, predicting with NumPy alone."""

import json
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property
from pathlib import Path
from typing import Literal, Self

import numpy as np
import pandas as pd
from pydantic import Field, ValidationError, model_validator
from threadpoolctl import threadpool_limits

from mlpfit.errors import InputError
from mlpfit.models.data.frames import as_columns
from mlpfit.models.data.names import find_name
from mlpfit.models.fitted.codings import Category, Number, Record, Target, encode
from mlpfit.models.fitted.shape import Shape
from mlpfit.models.options import COVERAGE
from mlpfit.options import require

BLOCK_ROWS = 4096  # small enough for a layer's values to stay in the processor's cache
OUTSIDE = "is outside the training range"
UNSEEN = "is an unseen category"
FILLED = "is empty and was filled"
TRIMMED_SHARE = 0.2  # of a committee's predictions, at each end


class Network(Record, frozen=True):
    """Hidden units are tanh. Layer by layer, `weights` lists each unit's weights, then biases."""

    sizes: tuple[int, ...] = Field(min_length=2)
    weights: list[float]

    @property
    def layers(self) -> list[tuple[np.ndarray, np.ndarray]]:
        """Each layer's matrix [units, fan_in] and biases [units, 1]."""
        return Shape(self.sizes).layers(np.array(self.weights))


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

    @cached_property
    def kinds(self) -> dict[str, bool]:
        """For each input, whether it is categorical."""
        return {column.name: isinstance(column, Category) for column in self.inputs}

    @property
    def widths(self) -> tuple[int, int]:
        """The number of a network's inputs and outputs."""
        return sum(column.width for column in self.inputs), len(self.classes or self.targets)

    def decode(self, outputs: np.ndarray) -> np.ndarray:
        """Outputs [..., output, row] as values in the user's units, or as class probabilities."""
        if self.classes:
            odds = np.exp(outputs - outputs.max(axis=-2, keepdims=True))
            return odds / odds.sum(axis=-2, keepdims=True)
        each = enumerate(self.numeric_targets)
        return np.stack([target.decode(outputs[..., at, :]) for at, target in each], axis=-2)


class Model(Coding, frozen=True):
    format: Literal["mlpfit-model"] = "mlpfit-model"
    version: Literal[1] = 1
    networks: list[Network] = Field(min_length=1)
    margins: dict[int, list[float]] = Field({})  # percent covered -> half-width for each target
    rows_seen: str = ""  # hashes of the training rows: no later test may use them

    @model_validator(mode="after")
    def _check_sizes(self) -> Self:
        for network in self.networks:
            ends = network.sizes[0], network.sizes[-1]
            if ends != self.widths or len(network.weights) != Shape(network.sizes).weight_count:
                raise ValueError("a network does not fit the model's columns")
        return self

    @property
    def trim(self) -> int:
        """How many of the lowest and of the highest predictions the average leaves out."""
        return 0 if self.classes else int(TRIMMED_SHARE * len(self.networks))

    def predict(self, rows: pd.DataFrame, coverage: int | None = None) -> pd.DataFrame:
        """`<target>_predicted` with its interval or the class probabilities, and `warning`."""
        rows = self.match(rows)
        values, answers = self.values(rows), {}
        if self.classes:
            name = self.targets[0].name
            answers[f"{name}_predicted"] = np.array(self.classes, object)[values.argmax(axis=1)]
            for level, column in zip(self.classes, values.T, strict=True):
                answers[f"{name}_probability_{level}"] = column
        else:
            bounds = self.interval(values, coverage) if coverage or COVERAGE in self.margins else ()
            for at, target in enumerate(self.numeric_targets):
                columns = zip(("predicted", "lower", "upper"), (values, *bounds), strict=False)
                answers |= {f"{target.name}_{kind}": column[:, at] for kind, column in columns}
        return pd.DataFrame(answers | {"warning": self.warnings(rows)}, index=rows.index)

    def match(self, rows: pd.DataFrame) -> pd.DataFrame:
        """The model's inputs among these columns, typed as they were in training."""
        given = rows.rename(columns=str)
        found = pd.DataFrame({name: given[find_name(name, list(given))] for name in self.kinds})
        return as_columns(found, self.kinds).set_axis(rows.index)

    def values(self, rows: pd.DataFrame) -> np.ndarray:
        """Predictions or class probabilities [row, output] for matched rows."""
        inputs = encode(self.inputs, rows)
        if len(inputs) <= BLOCK_ROWS:
            return self.average(inputs)
        blocks = np.split(inputs, range(BLOCK_ROWS, len(inputs), BLOCK_ROWS))
        with threadpool_limits(1), ThreadPoolExecutor() as pool:
            return np.concatenate(list(pool.map(self.average, blocks)))

    def average(self, inputs: np.ndarray) -> np.ndarray:
        """The committee's answer [row, output] to encoded inputs."""
        answers = self.answers(inputs)
        if self.trim:
            answers = np.sort(answers, axis=0)[self.trim : -self.trim]
        return answers.mean(axis=0).T

    def answers(self, inputs: np.ndarray) -> np.ndarray:
        """Each network's answer [network, output, row] to encoded inputs."""
        outputs = []
        for *hidden, (output_matrix, output_biases) in self._layers:
            signal = inputs.T
            for matrix, biases in hidden:
                signal = _tanh(matrix @ signal + biases)
            outputs.append(output_matrix @ signal + output_biases)
        return self.decode(np.stack(outputs))

    def interval(
        self, values: np.ndarray, coverage: int | None = None
    ) -> tuple[np.ndarray, np.ndarray]:
        """Conformal bounds around predictions. For a log target the margin is a factor's log."""
        coverage = coverage or COVERAGE
        require(self.margins, "This model has no interval, as no rows or too few validated it")
        offered = ", ".join(map(str, self.margins))
        require(coverage in self.margins, f"This model's intervals cover, in percent: {offered}")
        targets = self.numeric_targets
        margins, log = np.array(self.margins[coverage]), np.array([t.log for t in targets])
        lower, upper = (
            np.where(log, values * np.exp(step * log), values + step)
            for step in (-margins, margins)
        )
        floor = np.array([target.lower for target in targets], float)
        ceiling = np.array([target.upper for target in targets], float)
        return np.fmax(lower, floor), np.fmin(upper, ceiling)

    def warnings(self, rows: pd.DataFrame) -> np.ndarray:
        """For each row, the inputs that are unlike any in training."""
        notes = np.full(len(rows), "", object)
        for column in self.inputs:
            cells, new = rows[column.name], UNSEEN if self.kinds[column.name] else OUTSIDE
            for found, text in ((column.is_new(cells), new), (cells.isna(), FILLED)):
                at = np.flatnonzero(found)
                # The opening word keeps a spreadsheet from taking a name like =1+1 for a formula.
                notes[at] += np.where(notes[at] == "", "input ", "; ").astype(object)
                notes[at] += f"{column.name} {text}"
        return notes

    @cached_property
    def _layers(self) -> list[list[tuple[np.ndarray, np.ndarray]]]:
        return [network.layers for network in self.networks]


def _tanh(values: np.ndarray) -> np.ndarray:
    """NumPy's own takes two to three times as long. The absolute error stays near 1e-16."""
    with np.errstate(over="ignore"):
        return 1 - 2 / (np.exp(2 * values) + 1)


def load_model(path: str | Path) -> Model:
    """Read a model file, or the model of a run folder."""
    path = Path(path) / "model.json" if Path(path).is_dir() else Path(path)
    try:
        fields = json.loads(path.read_bytes())
        if isinstance(fields, dict) and fields.get("format") == "mlpfit-model":
            return Model.model_validate(fields)
    except OSError as error:
        raise InputError(f"Cannot read the model {path}: {error.strerror}.") from None
    except ValidationError as error:
        first = error.errors()[0]
        fault = f"{'.'.join(map(str, first['loc']))} {first['msg']}".strip()
        raise InputError(f"{path} is damaged or from a newer mlpfit ({fault}).") from None
    except ValueError:
        pass
    raise InputError(f"{path} is not an mlpfit model file.")
