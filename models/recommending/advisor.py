"""Judges settings by a model: against the goals, the limits and the reach of the data."""

from collections.abc import Iterable
from itertools import islice

import numpy as np
import pandas as pd

from mlpfit.errors import InputError
from mlpfit.models.recommending.evolution import Assessed, evolve, joined
from mlpfit.models.recommending.space import Criterion, Space

NEAR, FAR = 1.0, 1.5  # distances from the data: the usual reach, and where warnings start


class Advisor:
    """Searches for settings. Each goal and limit is scaled by its sum's range over the inputs."""

    def __init__(
        self, space: Space, goals: list[Criterion], explore: bool, rows: pd.DataFrame | None
    ):
        self.space, self.model, self.explore, self.rows = space, space.model, explore, rows
        self.box = box = space.sample(500)
        self.usual = space.values(box)[0]
        every = np.zeros(len(space.names) + 1)
        every[space.outputs] = 1 / (self.usual[:, space.outputs].std(axis=0) + 1e-100)
        self.goals = goals or [Criterion("", every, "learn")]
        # How many standard deviations of the networks' predictions count against a setting.
        self.caution = -1 if explore else 1 if rows is None else 0
        self.reaches = [FAR] if explore else [NEAR, FAR]
        corners = np.where(box > (space.low + space.high) / 2, space.high, space.low)
        if rows is not None:
            self.reaches = [np.inf] if explore else [FAR, np.inf]
        elif any(np.mean(self._distances(x) <= NEAR) >= 0.95 for x in (box, corners)):
            self.reaches = [np.inf]  # the data fill their ranges, or are a factorial design

    def search(self, limits: list[Criterion]) -> tuple[Assessed, bool]:
        """Every setting assessed, and whether the limits could only be met far from the data.

        If none meets them, the error names the limits that conflict.
        """
        for reach in self.reaches:
            if not (tried := joined(*self._trials(limits, reach))).excess.all():
                return tried, reach > self.reaches[0]

        def fail(limits: list[Criterion], reach: float) -> bool:
            return all(tried.excess.all() for tried in islice(self._trials(limits, reach), 30))

        reach = np.inf if reach == np.inf or fail(limits, np.inf) else reach
        for limit in limits:  # leave out those that are no part of the conflict
            if (others := [w for w in limits if w is not limit]) and fail(others, reach):
                limits = others
        named = " and ".join(dict.fromkeys(limit.text for limit in limits))
        if self.rows is not None:
            raise InputError(f"No candidate meets {named}.")
        space, message = self.space, f"No setting within the data meets {named}."
        closest = space.values(tried.settings[[tried.excess.argmin()]])[0][0]
        for at in np.flatnonzero(sum(abs(limit.form[:-1]) for limit in limits))[:8]:
            if at >= space.width:
                message += f" The closest {space.names[at]} is {closest[at]:.5g}."
            elif space.names[at] not in space.levels:
                ends = f"{space.low[at]:.4g} to {space.high[at]:.4g}"
                kind = " in whole numbers" if space.is_whole[at] else ""
                message += f" {space.names[at]} ran from {ends}{kind}."
        raise InputError(message)

    def shares(self, criteria: list[Criterion], values: np.ndarray) -> np.ndarray:
        """[row, criterion]: for a goal its cost, and for a limit by how much it is missed."""
        shares = np.zeros((len(values), len(criteria)))
        for share, criterion in zip(shares.T, criteria, strict=True):
            sums = criterion.sums(values) / self._span(criterion)
            # Inputs may miss by a rounding error. A prediction can only come close to a value.
            is_predicted = criterion.form[self.space.width : -1].any()
            slack, near = (0, 2e-3) if is_predicted else (1e-10, 1e-10)
            goals = {"min": sums, "max": -sums, "aim": abs(sums), "learn": 0}
            limits = {"<=": sums - slack, "<": sums + 1e-10, "=": abs(sums) - near, "!=": sums == 0}
            relation = criterion.relation
            share += goals[relation] if relation in goals else np.maximum(limits[relation], 0)
        return np.nan_to_num(shares, nan=1e9)  # for a candidate's empty cell

    def _trials(self, limits: list[Criterion], reach: float) -> Iterable[Assessed]:
        outputs = self.space.outputs
        with_bounds = any(each.form[outputs.stop : -1].any() for each in self.goals + limits)
        # Of the many settings that reach an aim, caution should only pick the surest.
        damping = [0.05 if g.relation == "aim" and not self.explore else 1 for g in self.goals]
        squares = np.square([goal.form[outputs] / self._span(goal) for goal in self.goals]).T

        def assess(settings: np.ndarray) -> Assessed:
            values, variances = self.space.values(settings, with_bounds)
            doubts = np.sqrt(variances @ squares) * damping
            costs = self.shares(self.goals, values) + self.caution * doubts
            beyond = np.maximum(self._distances(settings) - reach, 0)
            return Assessed(settings, costs, self.shares(limits, values).sum(axis=1) + 10 * beyond)

        if self.rows is not None:
            return [assess(self.space.settings(self.rows))]
        return evolve(lambda settings: assess(self.space.repaired(settings, limits)), self.box)

    def _span(self, criterion: Criterion) -> float:
        return np.ptp(np.quantile(criterion.sums(self.usual), [0.02, 0.98])) or 1

    def _distances(self, settings: np.ndarray) -> np.ndarray:
        rows = self.space.frame(settings)
        return self.model.distance(rows) if self.model.extent else np.zeros(len(rows))
