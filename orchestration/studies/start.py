"""Fitting a saved model's topologies again, with its columns and limits, to more rows."""

from dataclasses import replace
from math import inf

from mlpfit.models.data.splits import share_present
from mlpfit.models.data.table import Table
from mlpfit.models.fitted.codings import Category
from mlpfit.models.fitted.model import Model
from mlpfit.options import require
from mlpfit.orchestration.options import Settings
from mlpfit.searchers.engine import Search, Steps, Strategy
from mlpfit.space import Candidate

FEWEST_KEPT = 0.9  # of the model's rows: the others may have been corrected or thrown out


def reading_for(model: Model, settings: Settings) -> Settings:
    """With the model's columns, and the values that it reads as missing."""
    columns: list[object] = [*model.inputs, *model.targets]
    roles = replace(
        settings.roles,
        input=tuple(column.name for column in model.inputs),
        target=tuple(column.name for column in model.targets),
        categorical=tuple(column.name for column in columns if isinstance(column, Category)),
    )
    na = tuple(dict.fromkeys([*settings.dialect.na, *model.na]))
    return replace(settings, roles=roles, dialect=replace(settings.dialect, na=na))


def table_for(model: Model, table: Table) -> Table:
    names = [target.name for target in model.targets]
    same_task = list(table.targets) == names and table.is_classification == bool(model.classes)
    require(same_task, f"The model to start from predicts {', '.join(names)}")
    return replace(table, inputs=model.match(table.inputs))


def settings_for(model: Model, settings: Settings) -> Settings:
    """With the model's widths, and its limits unless others are given."""
    given, targets = settings.training, model.numeric_targets
    lower = given.lower or _limits([target.lower for target in targets], -inf)
    upper = given.upper or _limits([target.upper for target in targets], inf)
    training = replace(given, lower=lower, upper=upper)
    l1, l2 = (",".join(map(str, widths)) for widths in zip(*_widths(model), strict=True))
    return replace(settings, grid=replace(settings.grid, l1=l1, l2=l2), training=training)


def check_nothing_is_lost(model: Model, table: Table, settings: Settings) -> None:
    """Refuse a study that would lose the model's interval, or forget its training rows."""
    fault = "--start needs validation, or the model would lose its interval"
    if settings.running.resume:
        fault = "This --start run has no validation, as before 0.3, and cannot be finished. "
        fault += "Run it anew, without --resume and with another --out"
    require(settings.splitting.validation != "none", fault)
    share = share_present(model.rows_seen, table.inputs)
    require(
        share >= FEWEST_KEPT,
        f"Only {share:.0%} of the rows that trained the saved model are here, so it would forget "
        "the others: give all rows, old and new, in one table",
    )


def saved_topologies(model: Model) -> Strategy:
    """In place of a search: the model's own topologies, all at once."""

    def steps(search: Search) -> Steps:
        first = next(iter(search.space))
        yield [Candidate(first, l1=l1, l2=l2) for l1, l2 in _widths(model)]

    return steps


def _limits(ends: list[float | None], no_limit: float) -> tuple[float, ...]:
    """One for each target, or none if no target has one."""
    return tuple(no_limit if end is None else end for end in ends) if set(ends) - {None} else ()


def _widths(model: Model) -> list[tuple[int, ...]]:
    return [(*network.sizes[1:-1], 0, 0)[:2] for network in model.networks]
