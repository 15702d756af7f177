"""From goals and limits to a table of settings."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from mlpfit.models.data.splits import are_seen, share_present
from mlpfit.models.fitted.model import Model, load_model
from mlpfit.models.recommending.advisor import Advisor
from mlpfit.models.recommending.evolution import Assessed, distinct, front_of, spread_over
from mlpfit.models.recommending.parser import Parser
from mlpfit.models.recommending.space import Space
from mlpfit.options import require

CLOSE = 0.01  # a difference in cost that hardly matters
SEPARATION = 0.1  # between settings, as a share of an input's range


class Recommendation(NamedTuple):
    settings: pd.DataFrame  # best first: the inputs, then the columns of `Model.predict`
    notes: list[str]
    front: pd.DataFrame  # the goals' values all along their trade-off; empty if there is none


def recommend(
    model: Model | str | Path,
    *,
    max: str | Iterable[str] = (),
    min: str | Iterable[str] = (),
    aim: Mapping[str, float | str] | None = None,
    keep: str | Iterable[str] = (),
    count: int = 5,
    explore: bool = False,
    among: pd.DataFrame | None = None,
) -> Recommendation:
    """The `count` distinct settings that best meet the goals, or are best to try if `explore`.

    `model` is a model, its file or run folder, or a fitted estimator. `max`, `min` and `aim` name
    targets or sums of columns, and `keep` has limits such as "a + b <= 1". With `among`, the
    settings are rows of that frame, and keep its index.
    """
    model = load_model(model) if isinstance(model, str | Path) else getattr(model, "model_", model)
    require(isinstance(model, Model), "recommend takes a model, its file, or a fitted estimator")
    require(1 <= count <= 100, "--count must be between 1 and 100")
    require(model.networks[1:] or not explore, "--explore needs a model fitted without --single")
    require(among is None or len(among), "There are no candidates")
    rows = None if among is None else model.match(among)
    parser = Parser(space := Space(model, rows))
    goals = [parser.goal(t, way) for way, ts in (("max", max), ("min", min)) for t in _listed(ts)]
    goals += [parser.goal(text, "aim", value) for text, value in (aim or {}).items()]
    require(goals or explore, "Give a goal with --max, --min or --aim, or use --explore")
    require(len({goal.text for goal in goals}) == len(goals), "Give each target only one goal")
    limits = [limit for text in _listed(keep) for limit in parser.limits(text)]
    totals = parser.totals(limits) if rows is None else []
    notes = [f"Every setting keeps {total.text}." for total in totals]
    if not model.extent:
        notes.append("This older model knows only each input's range: fit it again to be safe.")
    if explore and rows is not None and (is_run := _already_run(model, rows)).any():
        require(len(rows := rows[~is_run]), "The model was trained on all of these candidates")
        notes.append(f"Candidates left out, as the model was trained on them: {is_run.sum():,}.")

    advisor = Advisor(space, goals, explore, rows)
    tried, is_forced = advisor.search(limits + totals)
    found = tried.take(is_fit := tried.excess == 0)
    if is_forced:
        notes.append("The limits hold only beyond the edge of the data: confirm by a trial.")
    elif rows is not None and not is_fit.all():
        notes.append(f"Candidates within the limits and data: {is_fit.sum():,} of {len(rows):,}.")
    picks, front = _chosen(advisor, found, count)
    if len(picks) < count:
        notes.append(f"Distinct settings that meet the limits: only {len(picks)}.")
    if 0 < len(front) < len(picks):
        notes.append(f"Only the first {len(front)} are on the trade-off front.")

    chosen = space.frame(found.settings[picks]) if rows is None else rows[is_fit].iloc[picks]
    numbers = chosen.select_dtypes("number")
    whole = numbers.columns[((numbers % 1 == 0) & (abs(numbers) < 1e15)).all()]
    settings = pd.concat([chosen.astype(dict.fromkeys(whole, int)), model.predict(chosen)], axis=1)
    values = space.values(found.settings[np.r_[picks, front]])[0]
    achieved = pd.DataFrame({goal.text: goal.sums(values) + goal.aim for goal in goals})
    for goal, cost in zip(goals, advisor.shares(goals, values).min(axis=0), strict=True):
        if goal.text not in settings:
            settings[goal.text] = achieved[goal.text].to_numpy()[: len(picks)]
        if goal.relation == "aim" and cost > CLOSE and not explore:
            notes.append(f"No setting reaches {goal.text} = {goal.aim:g}: these come closest.")
    return Recommendation(settings, notes, achieved[len(picks) :].reset_index(drop=True))


def _already_run(model: Model, rows: pd.DataFrame) -> np.ndarray:
    """The candidates that trained the model, if the list holds most of its training rows.

    From any other list the user has removed what was run, so a repeat is offered as a replicate.
    """
    return are_seen(model.rows_seen, rows) & (share_present(model.rows_seen, rows) > 0.5)


def _chosen(advisor: Advisor, found: Assessed, count: int) -> tuple[np.ndarray, np.ndarray]:
    """The rows to recommend, best first, and those of the front if the goals conflict."""
    space = advisor.space

    def costs(rows: np.ndarray) -> np.ndarray:
        """Without caution, so that the order is that of the predictions which are shown."""
        values = space.values(found.settings[rows])[0]
        return found.costs[rows] if advisor.explore else advisor.shares(advisor.goals, values)

    order = np.argsort(sums := found.costs.sum(axis=1), kind="stable")
    front = front_of(found.costs + sums[:, None] / 500)  # without extreme trade-offs
    front = front[front_of(costs(front))]
    if conflict := np.ptp(found.costs[front], axis=0).max() > CLOSE:
        order = np.r_[front[spread_over(costs(front), count)], order]
    units = np.where(list(space.model.kinds.values()), 1, space.spans)
    points = np.nan_to_num(found.settings[order] / units)
    picks = order[places := distinct(points, count, 0)]
    if conflict:
        return picks[np.lexsort((costs(picks)[:, 0], ~np.isin(picks, front)))], front
    if advisor.rows is None:
        picks = order[distinct(points, count, SEPARATION * (2 if advisor.explore else 1))]
    elif advisor.explore:  # a batch is spread out, but only over the most promising candidates
        picks = order[distinct(points[: max(places[-1] + 1, len(points) // 20)], count, SEPARATION)]
    return picks[np.argsort(costs(picks).sum(axis=1), kind="stable")], front[:0]


def _listed(texts: str | Iterable[str]) -> Iterable[str]:
    return [texts] if isinstance(texts, str) else texts
