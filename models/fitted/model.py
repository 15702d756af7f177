"""The saved model: one network or a committee, predicting with NumPy alone."""

import json
from base64 import b64decode, b64encode
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, Self

import numpy as np
import pandas as pd
from pydantic import Field, ValidationError, field_validator
from threadpoolctl import threadpool_limits

from mlpfit.errors import InputError
from mlpfit.models.data.frames import as_columns
from mlpfit.models.data.names import select_columns
from mlpfit.models.data.splits import row_hashes
from mlpfit.models.fitted.codings import Record, encode
from mlpfit.models.fitted.distance import Extent
from mlpfit.models.fitted.intervals import ErrorScale, Evidence, centre_and_spread, margins_of
from mlpfit.models.fitted.networks import Coding, Network
from mlpfit.models.fitted.prediction import Note, Predictor, note_on, note_on_distance
from mlpfit.models.fitted.steps import pick
from mlpfit.models.fitted.totals import Total, totals_of
from mlpfit.models.options import COVERAGE
from mlpfit.options import require
from mlpfit.storage import json_of, write

if TYPE_CHECKING:
    from mlpfit.models.fitted.check import Check

__all__ = ["Coding", "Model", "Network", "Promise", "Validation", "load_model"]

BLOCK_ROWS = 4096  # small enough for a layer's values to stay in the processor's cache
FINAL_ERROR = 0.97  # of a committee's error in validation, where it had fewer rows and networks
PROBES = 6000  # predictions that show what filling each input does


class Promise(Record, frozen=True):
    """The honest scores that were reported for a model: each metric's value for each target."""

    rows: int  # that were scored
    scores: dict[str, list[float | None]]
    intervals: dict[str, list[tuple[float | None, float | None]]]  # at 90%
    coverage: list[float] = Field(default=[])  # the share of those rows within their 90% interval

    @field_validator("scores", "intervals", mode="before")
    @classmethod
    def _undefined_as_none(cls, figures: Any) -> Any:
        return json.loads(json_of(figures))


class Validation(NamedTuple):
    """Predictions for training rows, by networks that had not seen those rows."""

    rows: np.ndarray  # their numbers
    predicted: np.ndarray  # the committee's [row, target]
    members: np.ndarray  # [member, row, target]


class Model(Predictor, frozen=True):
    """A fitted model, as its file holds it."""

    format: Literal["mlpfit-model"] = "mlpfit-model"
    version: Literal[2] = 2
    promise: Promise | None = None
    rows_seen: str = ""  # hashes of the training rows' inputs: no later test may use them
    measurements: str = ""  # the same with their targets, which tells a copy from a replicate
    totals: list[Total] = Field(default=[])  # inputs that always add up to a constant

    @property
    def trained_rows(self) -> int:
        return max(len(b64decode(self.measurements or self.rows_seen)) // 4, 1)

    @property
    def trim(self) -> int:
        """How many of the lowest and of the highest predictions the members leave out in all."""
        return sum(map(self.trim_of, np.bincount([network.member for network in self.networks])))

    def predict(self, rows: pd.DataFrame, coverage: int | None = None) -> pd.DataFrame:
        """`<target>_predicted` with its interval or the class probabilities, and `warning`."""
        has_bounds = not self.classes and (coverage or COVERAGE in self.margins)
        return self._predict(self.match(rows), self._margins(coverage) if has_bounds else None)

    def match(self, rows: pd.DataFrame) -> pd.DataFrame:
        """The model's inputs among these columns, typed as they were in training."""
        found = select_columns(rows.rename(columns=str), self.kinds, "The table")
        return as_columns(found, self.kinds, self.na).set_axis(rows.index)

    def values(self, rows: pd.DataFrame) -> np.ndarray:
        """Predictions or class probabilities [row, output] for matched rows."""
        return np.hstack(_in_blocks(self._values, self._read(rows))).T

    def warnings(self, rows: pd.DataFrame) -> np.ndarray:
        """The `warning` of each of these matched rows."""
        notes = list(map(note_on, self.inputs, self._read(rows)))
        far = [note_on_distance(self.distance(rows)[None])] if self.extent else []
        return _joined(notes + far)[0]

    def network_values(self, rows: pd.DataFrame) -> np.ndarray:
        """Each network's own predictions [network, row, output] for matched rows."""
        encoded = self._encoded(self._filled(self._read(rows)))
        return np.stack(self._answers(encoded)).transpose(0, 2, 1)

    def mean_of(self, network_values: np.ndarray) -> np.ndarray:
        """The committee's answer [row, output], given its `network_values`."""
        return np.vstack(self._means(list(network_values.transpose(0, 2, 1)))).T

    def interval(self, rows: pd.DataFrame, coverage: int | None = None) -> tuple[np.ndarray, ...]:
        """The lower and upper bounds [row, target] for matched rows."""
        answers = self._predict(rows, self._margins(coverage))
        return tuple(answers.iloc[:, end:-1:3].to_numpy() for end in (1, 2))

    def distance(self, rows: pd.DataFrame) -> np.ndarray:
        """How far out each matched row is. 99% of rows like the training rows are within 1."""
        require(self.extent, "This model has no summary of its training data: fit it again")
        filled = self._filled(self._read(rows))
        return self._distance(filled, self._encoded(filled)[0])[0]

    def calibrated(
        self, inputs: pd.DataFrame, targets: pd.DataFrame, validation: Validation | None
    ) -> Self:
        """With a summary of its training rows, and with intervals if some of them validated it."""
        record = b64encode(np.sort(_fingerprints(inputs, targets)).tobytes()).decode()
        summary = {"extent": Extent.fit(encode(self.inputs, inputs)), "totals": totals_of(inputs)}
        model = self.model_copy(update=summary | {"measurements": record})
        if validation is None or self.classes:
            return model
        once = ~pd.Index(validation.rows).duplicated()  # Monte Carlo splits hold a row out again
        rows, predicted = validation.rows[once], validation.predicted[once]
        members = validation.members[:, once]
        truth = targets.to_numpy()[rows]
        if len(members) == 1 or len(self.networks) == 1:  # then there is no spread to go by
            members = predicted[None]
        given, fits = self._read(inputs.iloc[rows]), []
        is_filled = self._is_filled(list(map(note_on, self.inputs, given)))
        encoded, variances = self._encoded(self._filled(given))[0], self._filling_variances(given)
        for at, target in enumerate(self.numeric_targets):
            clues = centre_and_spread(target, predicted.T[[at]], members[..., at], len(members))
            actual = np.log(truth[:, at]) if target.log else truth[:, at]
            fits.append(ErrorScale.fit(actual, Evidence(*clues, encoded, is_filled), variances[at]))
        scales, errors = map(list, zip(*fits, strict=True))
        margins = margins_of(np.array(errors) * (FINAL_ERROR if self.networks[1:] else 1))
        return model.model_copy(update={"scales": scales, "margins": margins})

    def was_trained_on(
        self, inputs: pd.DataFrame, targets: pd.DataFrame
    ) -> tuple[np.ndarray, float]:
        """Which typed rows equal a training row, and the chance that a new measurement does.

        A file of version 1 knows its rows by their inputs alone.
        """
        seen = np.frombuffer(b64decode(self.measurements or self.rows_seen), "<u4")
        given = _fingerprints(inputs, targets) if self.measurements else row_hashes(inputs)
        repeats = pd.Series(seen).duplicated(keep=False).sum()  # Good and Turing's estimate
        return np.isin(given.astype("<u4"), seen), repeats / self.trained_rows

    def check(self, rows: pd.DataFrame) -> "Check":
        """Whether the model still holds on newly measured rows, which have inputs and targets."""
        from mlpfit.models.fitted.check import check  # SciPy's statistics are slow to load

        return check(self, rows)

    def save(self, path: str | Path) -> None:
        """Write the model file, which `load_model` reads."""
        write(Path(path), self.model_dump_json().encode())

    def export(self, path: str | Path) -> None:
        """Write a file that predicts without mlpfit, in the format that its suffix names."""
        from mlpfit.models.exports import export

        write(Path(path), export(self, Path(path)))

    def _read(self, rows: pd.DataFrame) -> np.ndarray:
        return np.stack([column.read(rows[column.name]) for column in self.inputs])

    def _filling_variances(self, given: np.ndarray) -> np.ndarray:
        """The mean squared change [target, input] in a prediction when that input is filled."""
        count = min(200, 5 + PROBES // len(given))
        probes = given[..., np.linspace(0, given.shape[-1] - 1, count).astype(int)]
        blanked = np.where(np.eye(len(given) + 1, len(given), -1)[..., None, None], np.nan, probes)
        values = self._values(np.concatenate(blanked, axis=-1)).reshape(-1, len(blanked), count)
        logs = [target.log for target in self.numeric_targets]
        values[logs] = np.log(values[logs])
        known = np.isfinite(probes[:, 0]).sum(axis=1).clip(1)
        return np.square(values[:, 1:] - values[:, :1]).sum(axis=2) / known

    def _margins(self, coverage: int | None) -> np.ndarray:
        coverage, offered = coverage or COVERAGE, ", ".join(map(str, self.margins))
        require(self.margins, "This model has no interval, as no rows or too few validated it")
        require(coverage in self.margins, f"This model's intervals cover, in percent: {offered}")
        return np.array(self.margins[coverage])[:, None]

    def _predict(self, rows: pd.DataFrame, margins: np.ndarray | None) -> pd.DataFrame:
        def compute(given: np.ndarray) -> dict[str, np.ndarray]:
            columns, notes = self.prediction(given, margins)
            return columns | {"warning": _joined(notes)}

        blocks = _in_blocks(compute, self._read(rows))
        columns = {name: np.hstack([block[name] for block in blocks])[0] for name in blocks[0]}
        return pd.DataFrame(columns, index=rows.index)


def _fingerprints(inputs: pd.DataFrame, targets: pd.DataFrame) -> np.ndarray:
    """32 bits for each row, equal for rows with the same inputs and targets."""
    return (row_hashes(inputs) * 3 + row_hashes(targets)).astype("<u4")


def _joined(notes: list[Note]) -> np.ndarray:
    warnings = np.full(notes[0].code.shape, "", object)
    for codes, texts in notes:
        at = codes.nonzero()
        # The opening word keeps a spreadsheet from taking a name like =1+1 for a formula.
        warnings[at] += np.where(warnings[at] == "", "input ", "; ").astype(object)
        warnings[at] += pick(codes[at], texts)
    return warnings


def _in_blocks(compute: Callable[[Any], Any], given: np.ndarray) -> list[Any]:
    """The results for successive blocks of rows, which lie along the last axis."""
    if given.shape[-1] <= BLOCK_ROWS:
        return [compute(given)]
    blocks = np.split(given, range(BLOCK_ROWS, given.shape[-1], BLOCK_ROWS), axis=-1)
    with threadpool_limits(1), ThreadPoolExecutor() as pool:
        return list(pool.map(compute, blocks))


def model_file(path: str | Path) -> Path:
    return Path(path) / "model.json" if Path(path).is_dir() else Path(path)


def load_model(path: str | Path) -> Model:
    """Read a model file of any version, or the model of a run folder."""
    path = model_file(path)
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
