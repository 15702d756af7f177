"""Training a saved model further: its columns, scaling and limits decide the study's."""

from dataclasses import replace

from mlpfit.models.data.options import Roles
from mlpfit.models.data.table import Table
from mlpfit.models.fitted.codings import Category, Number
from mlpfit.models.fitted.model import Model
from mlpfit.models.options import Training
from mlpfit.options import flag, require
from mlpfit.orchestration.options import Settings
from mlpfit.searchers.engine import Search, Steps, Strategy
from mlpfit.space import Candidate


def roles_for(model: Model, roles: Roles) -> Roles:
    columns: list[object] = [*model.inputs, *model.targets]
    return replace(
        roles,
        input=tuple(column.name for column in model.inputs),
        target=tuple(column.name for column in model.targets),
        categorical=tuple(column.name for column in columns if isinstance(column, Category)),
        task="classification" if model.classes else "regression",
    )


def table_for(model: Model, table: Table) -> Table:
    names = [target.name for target in model.targets]
    same_task = list(table.targets) == names and table.is_classification == bool(model.classes)
    require(same_task, f"The model to start from predicts {', '.join(names)}")
    inputs, targets = model.match(table.inputs), table.targets
    for column in model.inputs:
        if not isinstance(column, Number):
            new = ", ".join(inputs[column.name].cat.categories.difference(column.levels))
            require(not new, f"The saved model has no input for {new} in {column.name!r}: fit anew")
    if model.classes:
        new = ", ".join(sorted(set(targets[names[0]]) - set(model.classes)))
        require(not new, f"The saved model has no class {new}: fit anew")
        targets = targets[names[0]].cat.set_categories(model.classes).to_frame()
    return replace(table, inputs=inputs, targets=targets)


def settings_for(model: Model, settings: Settings) -> Settings:
    given, targets = settings.training, model.numeric_targets
    training = replace(
        given,
        log_target=any(target.log for target in targets),
        lower=tuple(target.lower for target in targets if target.lower is not None),
        upper=tuple(target.upper for target in targets if target.upper is not None),
    )
    for name in ("lower", "upper", "log_target", "scaling"):
        allowed = getattr(Training, name), *([] if name == "scaling" else [getattr(training, name)])
        require(getattr(given, name) in allowed, f"With --start, the model decides {flag(name)}")
    l1, l2 = (",".join(map(str, widths)) for widths in zip(*_widths(model), strict=True))
    return replace(
        settings,
        grid=replace(settings.grid, l1=l1, l2=l2),
        # The model has seen the rows that would validate it.
        splitting=replace(settings.splitting, validation="none", subsample=1, subsample_rows=None),
        training=training,
    )


def saved_topologies(model: Model) -> Strategy:
    """In place of a search: the model's own topologies, all at once."""

    def steps(search: Search) -> Steps:
        first = next(iter(search.space))
        yield [Candidate(first, l1=l1, l2=l2) for l1, l2 in _widths(model)]

    return steps


def _widths(model: Model) -> list[tuple[int, ...]]:
    return [(*network.sizes[1:-1], 0, 0)[:2] for network in model.networks]
