"""The ways to train one topology. Their networks err differently, so they mix well."""

import math
from dataclasses import dataclass
from typing import Literal

MOST_RAMPS = 250  # over all inputs: the time of a step grows with them


@dataclass(frozen=True)
class Recipe:
    label: str
    scaling: Literal["standard", "robust"] | None = None  # in place of the option's
    soft_clip: float | None = None
    ramps: int = 0  # for each numeric input, at most
    decay_factor: float = 1  # multiplies the decay that the evidence rule sets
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
    "smooth": Recipe("softly clipped inputs and twice the decay", "robust", 2, decay_factor=2),
    "open": Recipe("a few ramps and one decay", "standard", 3, ramps=5, one_decay=True, below=0.4),
    "coarse": Recipe("a few ramps between each input's quantiles", "standard", 3, ramps=4),
    "fine": Recipe("many ramps between each input's quantiles", "standard", 3, ramps=16),
    "exact": Recipe("plain inputs and exact curvature", trainer="lm", below=0.03),
}
