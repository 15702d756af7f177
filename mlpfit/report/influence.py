"""Which inputs a model leans on, and how its answer moves with them."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from mlpfit.models.fitted.codings import Category
from mlpfit.models.metrics import LABELS
from mlpfit.orchestration.answer import Fit
from mlpfit.report.drawing import COLOURS, INK, MOST_TARGETS, Exhibit, legend, panels, short
from mlpfit.report.evidence import MOST_LEVELS, HeldOut, Importance, Response, responses

MOST_BARS = 15
COLUMNS = 4  # of response curves: two rows for one target, and one row each for several


def importance_bars(held: HeldOut, found: Importance) -> Exhibit:
    model, metric = held.fit.model, LABELS[held.fit.study.problem.metrics[0]]
    targets = list(held.fit.study.table.targets)
    means, lows, highs = (how(found.rises, axis=1) for how in (np.mean, np.min, np.max))
    numbers = pd.DataFrame(
        {"target": target, "input": model.inputs[i].name}
        | {"rise": means[i, at], "lowest": lows[i, at], "highest": highs[i, at]}
        for at, target in enumerate(targets)
        for i in found.order(at)
    )
    shown, targets = found.order()[:MOST_BARS], targets[:MOST_TARGETS]
    names, places = [short(model.inputs[i].name, 28) for i in shown], range(len(shown))
    left, height = 0.3 + 0.075 * max(map(len, names)), 0.2 + 0.19 * len(shown)
    figure, grid = panels(len(targets), 3, height, left=left, between=0.3)
    for at, (axes, target) in enumerate(zip(grid, targets, strict=True)):
        axes.barh(places, means[shown, at], 0.68, alpha=0.8)
        axes.hlines(places, lows[shown, at], highs[shown, at], INK, lw=0.7)
        axes.set_yticks(*([], []) if at % 3 else (places, names))
        axes.set(xlabel=f"rise in {metric}", ylim=(len(shown) - 0.4, -0.6))
        axes.set_title(short(target, 60 // min(len(targets), 3)))
    shuffles = found.rises.shape[1]
    caption = (
        f"The rise in {metric} when one input is shuffled among {held.described(found.rows)}. "
        + f"Bars are means of {shuffles} shuffles, and lines their range. " * (shuffles > 1)
        + f"The leading {len(shown)} of {len(means)} inputs are drawn. " * (len(shown) < len(means))
        + "This shows what the model uses, not what causes the target: correlated inputs share "
        "their importance."
    )
    return Exhibit("importance", "Permutation importance", caption, figure, numbers)


def response_curves(fit: Fit, ranking: Importance | None) -> Exhibit:
    model, targets = fit.model, list(fit.study.table.targets)
    count = min(COLUMNS * (2 if len(targets) == 1 else 1), len(model.inputs))
    orders = [ranking.order(at) if ranking else range(count) for at in range(len(targets))]
    of_target = [responses(fit, [model.inputs[at] for at in order[:count]]) for order in orders]
    curves = [curve for own in of_target[:MOST_TARGETS] for curve in own]

    classes, columns = model.classes[: len(COLOURS)], min(count, COLUMNS)
    has_levels = any(isinstance(curve.input, Category) for curve in curves)
    top, below = 0.35 + 0.17 * (len(classes) > 5), 0.95 if has_levels else 0.5
    figure, grid = panels(len(curves), columns, 1.4, top=top, below=below, between=0.2)
    for at, (axes, curve) in enumerate(zip(grid, curves, strict=True)):
        target, place = divmod(at, count)
        axes.sharey(grid[target * count])
        if classes:
            _draw_classes(axes, curve, len(classes))
        else:
            _draw_target(axes, curve, target)
            axes.set_title("" if place else short(targets[target], 70))
        _label(axes, curve, fit.study.problem.inputs, 88 // columns)
        if place % columns:
            axes.tick_params(labelleft=False)
        else:
            axes.set_ylabel("probability" if classes else "predicted")
    if classes:
        legend(figure, list(grid[0].lines)[: len(classes)], [short(name, 14) for name in classes])
    outputs = model.classes or targets
    numbers = _response_numbers(outputs, of_target * len(outputs) if classes else of_target)
    caption = _response_caption(fit, curves, count, ranked=bool(ranking))
    return Exhibit("responses", "Response curves", caption, figure, numbers)


def _draw_target(axes: Axes, curve: Response, at: int) -> None:
    x, form = _abscissa(curve)
    if isinstance(curve.input, Category):
        axes.vlines(x, curve.low[:, at], curve.high[:, at], alpha=0.25, lw=5)
    else:
        axes.fill_between(x, curve.low[:, at], curve.high[:, at], alpha=0.18, lw=0)
    axes.plot(x, curve.predicted[:, at], form)


def _draw_classes(axes: Axes, curve: Response, count: int) -> None:
    x, form = _abscissa(curve)
    axes.plot(x, curve.predicted[:, :count], form)
    axes.set_ylim(-0.08, 1.03)


def _abscissa(curve: Response) -> tuple[np.ndarray, str]:
    """Where the values go, and how they are joined."""
    if isinstance(curve.input, Category):
        return np.arange(len(curve.values)), "o"
    return curve.values, "o-" if len(curve.values) <= MOST_LEVELS else "-"


def _label(axes: Axes, curve: Response, training: pd.DataFrame, letters: int) -> None:
    axes.set_xlabel(short(curve.input.name, letters))
    if isinstance(curve.input, Category):
        names = [short(level, 10) for level in curve.values]
        axes.set_xticks(range(len(names)), names, rotation=55, ha="right", rotation_mode="anchor")
        axes.set_xlim(-0.6, len(names) - 0.4)
    else:
        deciles = training[curve.input.name].quantile(np.linspace(0, 1, 11))
        edge = axes.get_xaxis_transform()
        axes.plot(deciles, [0.02] * len(deciles), "|", color=INK, mew=0.6, transform=edge)


def _response_numbers(outputs: Sequence[str], curves: Sequence[list[Response]]) -> pd.DataFrame:
    return pd.DataFrame(
        {"output": output, "input": curve.input.name, "value": value}
        | {"predicted": curve.predicted[i, at], "low": curve.low[i, at], "high": curve.high[i, at]}
        for at, output in enumerate(outputs)
        for curve in curves[at]
        for i, value in enumerate(curve.values)
    )


def _response_caption(fit: Fit, curves: Sequence[Response], count: int, ranked: bool) -> str:
    model = fit.model
    caption = (
        f"The model's {'class probabilities' if model.classes else 'prediction'} as one input "
        "crosses its training range, with the others at their median or commonest category. "
        "Marks on the axis are the deciles of the training rows."
    )
    if len(model.networks) > 1 and not model.classes:
        caption += " The band holds the middle 80% of the networks: it is wide where they disagree."
    if count < len(model.inputs):
        which = f"{count} most important" if ranked else f"first {count}"
        caption += f" These are the {which} of {len(model.inputs)} inputs."
    if any(isinstance(c.input, Category) and len(c.input.levels) > MOST_LEVELS for c in curves):
        caption += f" An input shows its {MOST_LEVELS} commonest categories at most."
    if len(model.classes) > len(COLOURS):
        caption += f" The first {len(COLOURS)} classes are drawn."
    return caption
