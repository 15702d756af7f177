"""The saved model: one network or a committee, predicting with NumPy alone."""

import json
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, Literal

import numpy as np
import pandas as pd
from pydantic import Field, ValidationError, field_validator
from threadpoolctl import threadpool_limits

from mlpfit.errors import InputError
from mlpfit.models.data.frames import as_columns
from mlpfit.models.data.names import select_columns
from mlpfit.models.fitted.codings import Record
from mlpfit.models.fitted.prediction import Coding, Network, Predictor
from mlpfit.models.options import COVERAGE
from mlpfit.options import require
from mlpfit.storage import json_of, write

__all__ = ["Coding", "Model", "Network", "Promise", "load_model"]

BLOCK_ROWS = 4096  # small enough for a layer's values to stay in the processor's cache


class Promise(Record, frozen=True):
    """The honest scores that were reported for a model: each metric's value for each target."""

    rows: int  # that were scored
    scores: dict[str, list[float | None]]
    intervals: dict[str, list[tuple[float | None, float | None]]] = Field(default={})  # at 90%
    coverage: list[float] = Field(default=[])  # the share of those rows within their 90% interval

    @field_validator("scores", "intervals", mode="before")
    @classmethod
    def _undefined_as_none(cls, figures: Any) -> Any:
        return json.loads(json_of(figures))


class Model(Predictor, frozen=True):
    """A fitted model, as its file holds it."""

    format: Literal["mlpfit-model"] = "mlpfit-model"
    version: Literal[2] = 2
    promise: Promise | None = None
    rows_seen: str = ""  # hashes of the training rows: no later test may use them

    @property
    def trim(self) -> int:
        """How many of the lowest and of the highest predictions the members leave out in all."""
        return sum(map(self.trim_of, np.bincount([network.member for network in self.networks])))

    def predict(self, rows: pd.DataFrame, coverage: int | None = None) -> pd.DataFrame:
        """`<target>_predicted` with its interval or the class probabilities, and `warning`."""
        given = self._read(self.match(rows))
        has_bounds = not self.classes and (coverage or COVERAGE in self.margins)
        margins = self._margins(coverage) if has_bounds else None
        blocks = _in_blocks(lambda block: self.columns(block, margins), given)
        columns = {name: np.hstack([block[name] for block in blocks])[0] for name in blocks[0]}
        return pd.DataFrame(columns | {"warning": self._warnings(given)}, index=rows.index)

    def match(self, rows: pd.DataFrame) -> pd.DataFrame:
        """The model's inputs among these columns, typed as they were in training."""
        found = select_columns(rows.rename(columns=str), self.kinds, "The table")
        return as_columns(found, self.kinds, self.na).set_axis(rows.index)

    def values(self, rows: pd.DataFrame) -> np.ndarray:
        """Predictions or class probabilities [row, output] for matched rows."""

        def means(given: np.ndarray) -> np.ndarray:
            return np.vstack(self._means(self._answers(self._encoded(given))))

        return np.hstack(_in_blocks(means, self._read(rows))).T

    def warnings(self, rows: pd.DataFrame) -> np.ndarray:
        """The `warning` of each of these matched rows."""
        return self._warnings(self._read(rows))

    def network_values(self, rows: pd.DataFrame) -> np.ndarray:
        """Each network's own predictions [network, row, output] for matched rows."""
        return np.stack(self._answers(self._encoded(self._read(rows)))).transpose(0, 2, 1)

    def average(self, inputs: np.ndarray) -> np.ndarray:
        """The answer [row, output] to encoded inputs, for a committee of one coding."""
        return np.vstack(self._means(self._answers({0: inputs.T}))).T

    def answers(self, inputs: np.ndarray) -> np.ndarray:
        """Each network's answer [network, output, row] to inputs in a committee's one coding."""
        return np.stack(self._answers({0: inputs.T}))

    def interval(self, values: np.ndarray, coverage: int | None = None) -> tuple[np.ndarray, ...]:
        """The lower and upper bounds [row, target] around predictions."""
        each = zip(self.numeric_targets, values.T, self._margins(coverage), strict=True)
        return tuple(np.transpose([self._bounds(*one) for one in each], (1, 2, 0)))

    def save(self, path: str | Path) -> None:
        """Write the model file, which `load_model` reads."""
        write(Path(path), self.model_dump_json().encode())

    def export(self, path: str | Path) -> None:
        """Write a file that predicts without mlpfit, in the format that its suffix names."""
        from mlpfit.models.exports import export

        write(Path(path), export(self, Path(path)))

    def _read(self, rows: pd.DataFrame) -> np.ndarray:
        return np.stack([column.read(rows[column.name]) for column in self.inputs])

    def _margins(self, coverage: int | None) -> np.ndarray:
        coverage, offered = coverage or COVERAGE, ", ".join(map(str, self.margins))
        require(self.margins, "This model has no interval, as no rows or too few validated it")
        require(coverage in self.margins, f"This model's intervals cover, in percent: {offered}")
        return np.array(self.margins[coverage])[:, None]

    def _warnings(self, given: np.ndarray) -> np.ndarray:
        warnings = np.full(given.shape[-1], "", object)
        for (codes,), texts in self.notes(given):
            at = np.flatnonzero(codes)
            # The opening word keeps a spreadsheet from taking a name like =1+1 for a formula.
            warnings[at] += np.where(warnings[at] == "", "input ", "; ").astype(object)
            warnings[at] += np.array(texts, object)[codes[at].astype(int)]
        return warnings


def _in_blocks(compute: Callable[[Any], Any], given: np.ndarray) -> list[Any]:
    """The results for successive blocks of rows, which lie along the last axis."""
    if given.shape[-1] <= BLOCK_ROWS:
        return [compute(given)]
    blocks = np.split(given, range(BLOCK_ROWS, given.shape[-1], BLOCK_ROWS), axis=-1)
    with threadpool_limits(1), ThreadPoolExecutor() as pool:
        return list(pool.map(compute, blocks))


def load_model(path: str | Path) -> Model:
    """Read a model file of any version, or the model of a run folder."""
    path = Path(path) / "model.json" if Path(path).is_dir() else Path(path)
    try:
        content = path.read_bytes()
        fields = json.loads(content)
        if isinstance(fields, dict) and fields.get("format") == "mlpfit-model":
            return Model.model_validate(_migrated(fields))
    except OSError as error:
        raise InputError(f"Cannot read the model {path}: {error.strerror}.") from None
    except ValidationError as error:
        first = error.errors()[0]
        fault = f"{'.'.join(map(str, first['loc']))} {first['msg']}".strip()
        raise InputError(f"{path} is damaged or from a newer mlpfit ({fault}).") from None
    except ValueError:
        is_ours = b'{"inputs":[{"name":'.startswith(b"".join(content[:200].split())[:19])
        require(not is_ours, f"{path} is damaged: it is cut off, or no longer valid JSON")
    raise InputError(f"{path} is not an mlpfit model file.")


def _migrated(fields: dict[str, Any]) -> dict[str, Any]:
    """Version 2 only added fields, whose defaults do what version 1 did."""
    return fields | {"version": 2} if fields.get("version") == 1 else fields
