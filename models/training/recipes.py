"""The ways to train one topology. Their networks err differently, so they mix well."""

import math
from dataclasses import dataclass

import numpy as np

MOST_RAMPS = 250  # over all inputs: the time of a step grows with them
SOFT_CLIP = 3  # standard deviations, for the value that stands beside an input's ramps


@dataclass(frozen=True)
class Recipe:
    label: str
    ramps: int = 0  # for each numeric input, at most
    sparse: bool = False  # each first-layer unit sees only a few columns
    one_decay: bool = False  # silence no input, as one may matter only together with another
    trainer: str = "lbfgs"  # unless the user names one
    below: float = math.inf  # it suits tables with less of the targets' spread left unexplained

    def ramps_for(self, rows: int, numeric_inputs: int) -> int:
        """How many ramps an input may have in a table of this size."""
        room = MOST_RAMPS // max(numeric_inputs, 1)
        return min(self.ramps, room, max(round(math.sqrt(rows) / 3), 2))


PLAIN = "plain"  # the recipe of every search
RECIPES = {
    PLAIN: Recipe("plain inputs"),
    "open": Recipe("a few ramps and one decay", ramps=5, one_decay=True, below=0.4),
    "coarse": Recipe("a few ramps between each input's quantiles", ramps=4),
    "sparse": Recipe("ramps, and only a few inputs for each unit", ramps=8, sparse=True),
    "fine": Recipe("many ramps between each input's quantiles", ramps=16),
    "exact": Recipe("plain inputs and exact curvature", trainer="lm", below=0.03),
}


def sparse_gains(widths: list[int], units: int, rng: np.random.Generator) -> np.ndarray:
    """Factors [unit, input] for initial weights, which tie each unit to a few random columns.

    `widths` are the columns' numbers of inputs. As the columns are dealt in whole rounds, all are
    used about equally. Such units find what trees find: effects of single inputs and of pairs.
    """
    count = len(widths)
    each = min(max(round(math.sqrt(count) / 2), 2), count)
    dealt = np.concatenate([rng.permutation(count) for _ in range(units * each // count + 1)])
    column_of = np.repeat(np.arange(count), widths)
    sees = (dealt[: units * each].reshape(units, each, 1) == column_of).any(axis=1)
    return sees / np.sqrt(sees.mean(axis=1, keepdims=True).clip(min=1e-9))
