"""Which inputs a model leans on, and how its answer moves with them."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from mlpfit.models.metrics import LABELS
from mlpfit.orchestration.records.result import Fit, HeldOut, Importance, Response
from mlpfit.report.drawing import COLOURS, INK, MOST_TARGETS, Exhibit, legend, panels, short

FEW_VALUES = 8  # so many are marked on a curve
MOST_BARS = 15
COLUMNS = 4  # of response curves: two rows for one target, and one row each for several


def importance_bars(fit: Fit, held: HeldOut, found: Importance) -> Exhibit:
    inputs, targets, metric = fit.evidence.inputs, fit.targets, LABELS[found.metric]
    means, lows, highs = (how(found.rises, axis=1) for how in (np.mean, np.min, np.max))
    numbers = pd.DataFrame(
        {"target": target, "input": inputs[i]}
        | {"rise": means[i, at], "lowest": lows[i, at], "highest": highs[i, at]}
        for at, target in enumerate(targets)
        for i in found.order(at)
    )
    shown, targets = found.order()[:MOST_BARS], targets[:MOST_TARGETS]
    names, places = [short(inputs[i], 28) for i in shown], range(len(shown))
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
    )
    if shuffles > 1:
        caption += f"Bars are means of {shuffles} shuffles, and lines their range. "
    if len(shown) < len(means):
        caption += f"The leading {len(shown)} of {len(means)} inputs are drawn. "
    caption += (
        "This shows what the model uses, not what causes the target: correlated inputs share "
        "their importance."
    )
    return Exhibit("importance", "Permutation importance", caption, figure, numbers)


def response_curves(fit: Fit) -> Exhibit:
    targets, of_target = fit.targets, fit.evidence.responses
    count = len(of_target[0])
    curves = [curve for own in of_target[:MOST_TARGETS] for curve in own]

    classes, columns = (fit.classes or [])[: len(COLOURS)], min(count, COLUMNS)
    has_levels = any(curve.levels for curve in curves)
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
        _label(axes, curve, 88 // columns)
        if place % columns:
            axes.tick_params(labelleft=False)
        else:
            axes.set_ylabel("probability" if classes else "predicted")
    if classes:
        legend(figure, list(grid[0].lines)[: len(classes)], [short(name, 14) for name in classes])
    outputs = fit.classes or targets
    numbers = _response_numbers(outputs, of_target * len(outputs) if classes else of_target)
    caption = _response_caption(fit, curves, count)
    return Exhibit("responses", "Response curves", caption, figure, numbers)


def _draw_target(axes: Axes, curve: Response, at: int) -> None:
    x, form = _abscissa(curve)
    if curve.levels:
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
    if curve.levels:
        return np.arange(len(curve.values)), "o"
    return np.array(curve.values), "o-" if len(curve.values) <= FEW_VALUES else "-"


def _label(axes: Axes, curve: Response, letters: int) -> None:
    axes.set_xlabel(short(curve.input, letters))
    if curve.levels:
        names = [short(level, 10) for level in curve.values]
        axes.set_xticks(range(len(names)), names, rotation=55, ha="right", rotation_mode="anchor")
        axes.set_xlim(-0.6, len(names) - 0.4)
    else:
        deciles, edge = curve.deciles, axes.get_xaxis_transform()
        axes.plot(deciles, [0.02] * len(deciles), "|", color=INK, mew=0.6, transform=edge)


def _response_numbers(outputs: Sequence[str], curves: Sequence[list[Response]]) -> pd.DataFrame:
    return pd.DataFrame(
        {"output": output, "input": curve.input, "value": value}
        | {"predicted": curve.predicted[i, at], "low": curve.low[i, at], "high": curve.high[i, at]}
        for at, output in enumerate(outputs)
        for curve in curves[at]
        for i, value in enumerate(curve.values)
    )


def _response_caption(fit: Fit, curves: Sequence[Response], count: int) -> str:
    classes, inputs = fit.classes or [], len(fit.evidence.inputs)
    caption = (
        f"The model's {'class probabilities' if classes else 'prediction'} as one input "
        "crosses its training range, with the others at their median or commonest category. "
        "Marks on the axis are the deciles of the training rows."
    )
    if fit.evidence.networks > 1 and not classes:
        caption += " The band holds the middle 80% of the networks: it is wide where they disagree."
    if count < inputs:
        which = f"{count} most important" if fit.evidence.importance else f"first {count}"
        caption += f" These are the {which} of {inputs} inputs."
    if cut := [len(curve.values) for curve in curves if curve.levels > len(curve.values)]:
        caption += f" An input shows its {cut[0]} commonest categories at most."
    if len(classes) > len(COLOURS):
        caption += f" The first {len(COLOURS)} classes are drawn."
    return caption
