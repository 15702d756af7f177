"""The settings of a model's inputs, as arrays [row, input] in which a level is its number."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from mlpfit.models.fitted.codings import Category
from mlpfit.models.fitted.model import Model
from mlpfit.models.options import COVERAGE

LEEWAY = 0.05  # by which a limit may take an input past its range, as in "a = 0" when a was 0.01


class Criterion(NamedTuple):
    """A goal or a limit on a weighted sum of inputs and outputs.

    A goal's `relation` is "min", "max" or "aim" (bring it to 0). A limit's compares the sum with 0,
    by "<", "<=", "=" or "!=".
    """

    text: str
    form: np.ndarray  # a factor for each of the space's names, then a constant
    relation: str
    aim: float = 0  # the value to aim at, which the constant already subtracts

    def sums(self, values: np.ndarray) -> np.ndarray:
        used = np.flatnonzero(self.form[:-1])  # so that other empty cells do no harm
        return values[:, used] @ self.form[used] + self.form[-1]


class Space:
    """A model's input ranges, and the `names` of its inputs, outputs and bounds, in that order."""

    def __init__(self, model: Model, candidates: pd.DataFrame | None) -> None:
        self.model, self.width, targets = model, len(model.inputs), [t.name for t in model.targets]
        ends = ("predicted", "lower", "upper") if COVERAGE in model.margins else ("predicted",)
        classes = [f"{targets[0]}_probability_{level}" for level in model.classes]
        self.names = [*model.kinds, *(classes or [f"{t}_{end}" for end in ends for t in targets])]
        self.outputs = slice(self.width, self.width + len(classes or targets))
        self.levels = {c.name: c.levels for c in model.inputs if isinstance(c, Category)}
        if candidates is not None:  # they may have levels that are yet to be tried
            for name, levels in self.levels.items():
                self.levels[name] = list(dict.fromkeys([*levels, *candidates[name].dropna()]))
        ranges = [
            (0.0, c.width - 1.0, True) if isinstance(c, Category) else (c.low, c.high, c.whole)
            for c in model.inputs
        ]
        self.low, self.high, self.is_whole = map(np.array, zip(*ranges, strict=True))
        self.spans = np.where(self.high > self.low, self.high - self.low, 1)

    def frame(self, settings: np.ndarray) -> pd.DataFrame:
        columns = dict(zip(self.model.kinds, settings.T, strict=True))
        for name, levels in self.levels.items():
            columns[name] = pd.Categorical.from_codes(columns[name].astype(int), levels)
        return pd.DataFrame(columns)

    def settings(self, rows: pd.DataFrame) -> np.ndarray:
        codes = {name: pd.Index(self.levels[name]).get_indexer(rows[name]) for name in self.levels}
        return rows.assign(**codes).to_numpy(float)

    def values(self, settings: np.ndarray, with_bounds: bool = True) -> tuple[np.ndarray, ...]:
        """The value [row, name] of each name, and the networks' variance [row, output]."""
        answers = self.model.network_values(rows := self.frame(settings))
        bounds = (
            self.model.interval(rows) if with_bounds and self.names[self.outputs.stop :] else ()
        )
        return np.hstack([settings, self.model.mean_of(answers), *bounds]), answers.var(axis=0)

    def sample(self, count: int) -> np.ndarray:
        shares = np.random.default_rng(0).random((count, self.width))
        steps = shares * (self.high - self.low + self.is_whole)
        return self.low + np.where(self.is_whole, np.floor(steps), steps)

    def repaired(self, settings: np.ndarray, limits: list[Criterion]) -> np.ndarray:
        """Nearby settings within the limits on inputs. A few rows may get stuck outside.

        Whole numbers are rounded in turn, and the other inputs make up for each.
        """
        low, high, joint = self.low.copy(), self.high.copy(), []
        for _, form, relation, _ in limits:
            used = np.flatnonzero(form[:-1])
            if relation == "!=" or (at := used[-1]) >= self.width:
                continue
            if used[1:].any():
                size = abs(form[: self.width]) @ self.spans
                joint.append(np.r_[form[: self.width] / size, form[-1] / size, relation == "="])
                continue
            leeway = LEEWAY * self.spans[at] * (self.names[at] not in self.levels)
            edge = np.clip(-form[-1] / form[at], self.low[at] - leeway, self.high[at] + leeway)
            if form[at] < 0 or relation == "=":
                low[at], high[at] = max(low[at], edge), max(high[at], edge)
            if form[at] > 0 or relation == "=":
                low[at], high[at] = min(low[at], edge), min(high[at], edge)
        matrix, constants, is_equal = np.hsplit(np.reshape(joint, (-1, self.width + 2)), [-2, -1])
        is_tied, is_equal, free = self.is_whole & matrix.any(axis=0), is_equal.T > 0, high > low
        settings = settings.clip(low, high)
        for rounded in [self.is_whole & ~is_tied, *np.diag(is_tied)[is_tied]]:
            settings, active = np.where(rounded, settings.round(), settings), is_equal
            movable = free = free & ~rounded
            for _ in range(8):  # project onto the broken limits; an input at its bound stays there
                sums = settings @ matrix.T + constants.T
                gaps = np.where(is_equal, sums, np.maximum(sums + 1e-12, 0))  # to a little inside
                if not (abs(gaps) > 1e-14).any():
                    break
                active = active | (gaps != 0)
                normals = active[..., None] * matrix * (self.spans * movable)[..., None, :]
                products = normals @ normals.transpose(0, 2, 1) + 1e-12 * np.eye(len(matrix))
                moves = (np.linalg.solve(products, gaps[..., None]) * normals).sum(axis=1)
                settings = (moved := settings - self.spans * moves).clip(low, high)
                movable = movable & (settings == moved)
        return settings + 0.0  # never -0.0
