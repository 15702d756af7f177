"""Which inputs a model leans on, and how its answer moves with them."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.colors import ListedColormap

from mlpfit.models.metrics import LABELS
from mlpfit.orchestration.records.result import Axis, Fit, HeldOut, Importance, Interaction
from mlpfit.report.drawing import (
    COLOURS,
    GREY,
    INK,
    MOST_TARGETS,
    Exhibit,
    colour_bar,
    legend,
    panels,
    short,
)

FEW_VALUES = 8  # so many are marked on a curve
MOST_BARS = 15
VEIL = ListedColormap(["#d5dae0"])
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
    has_levels = any(curve.axis.levels for curve in curves)
    top, below = 0.35 + 0.17 * (len(classes) > 5), 0.95 if has_levels else 0.5
    figure, grid = panels(len(curves), columns, 1.4, top=top, below=below, between=0.2)
    for at, (axes, curve) in enumerate(zip(grid, curves, strict=True)):
        target, place = divmod(at, count)
        axes.sharey(grid[target * count])
        if classes:
            _draw(axes, curve.axis, curve.effect[:, : len(classes)], 88 // columns)
        else:
            _draw(axes, curve.axis, curve.effect[:, target], 88 // columns)
            band = axes.lines[0].get_xdata(), curve.low[:, target], curve.high[:, target]
            draw_band = axes.vlines if curve.axis.levels else axes.fill_between
            draw_band(*band, alpha=0.2, lw=5 if curve.axis.levels else 0)
            axes.set_title("" if place else short(targets[target], 70))
        axes.axhline(0, color=GREY, lw=0.5, zorder=0)
        axes.set_ylabel(_effect_label(fit))
        axes.yaxis.set_visible(place % columns == 0)
    if classes:
        legend(figure, list(grid[0].lines)[: len(classes)], [short(name, 14) for name in classes])
    numbers = pd.DataFrame(
        {"output": output, "input": curve.axis.input, "value": value}
        | {"effect": curve.effect[i, at], "low": curve.low[i, at], "high": curve.high[i, at]}
        for at, output in enumerate(fit.classes or targets)
        for curve in of_target[0 if classes else at]
        for i, value in enumerate(curve.axis.values)
    )
    caption = _response_caption(fit, [curve.axis for curve in curves], count)
    return Exhibit("responses", "Accumulated local effects", caption, figure, numbers)


def joint_effect(fit: Fit, pair: Interaction) -> Exhibit:
    """A contour for two numbers, or else a line for each level of the category."""
    (x, y), output = pair.axes, (fit.classes or fit.targets)[pair.output]
    margins = {"top": 0.35 + 0.17 * (y.levels > 5), "below": 0.95 if x.levels else 0.5}
    figure, [axes] = panels(1, 1, 2.8, width=5.8, right=1.15, **margins)
    caption = (
        f"The joint effect on {output} of {x.input} and {y.input}, which interact most among the "
        f"leading inputs. Beyond their separate effects, that makes {pair.share:.1%} of the "
        "variance of the predictions."
    )
    if y.levels:
        _draw(axes, x, pair.effect, 60)
        axes.set_ylabel(_effect_label(fit))
        legend(figure, list(axes.lines)[: len(y.values)], [short(name, 14) for name in y.values])
    else:
        reach = abs(pair.effect).max()
        grid = x.values, y.values
        bands = axes.contourf(*grid, pair.effect.T, 12, cmap="RdBu_r", vmin=-reach, vmax=reach)
        axes.pcolor(*grid, np.ma.masked_where(pair.rows > 0, pair.rows).T, cmap=VEIL)
        axes.set(xlabel=short(x.input, 60), ylabel=short(y.input, 40))
        colour_bar(bands, _effect_label(fit))
        caption += " Grey cells hold no row of the sample." if not pair.rows.all() else ""
    numbers = pd.DataFrame(
        {"output": output, "first_input": x.input, "first_value": x.values[i]}
        | {"second_input": y.input, "second_value": y.values[j], "effect": effect}
        for (i, j), effect in np.ndenumerate(pair.effect)
    )
    return Exhibit("interaction", "The strongest interaction", caption, figure, numbers)


def _draw(axes: Axes, axis: Axis, effects: np.ndarray, letters: int) -> None:
    axes.set_xlabel(short(axis.input, letters))
    if axis.levels:
        names = [short(level, 10) for level in axis.values]
        axes.plot(effects, "o")
        axes.set_xticks(range(len(names)), names, rotation=55, ha="right", rotation_mode="anchor")
        axes.set_xlim(-0.6, len(names) - 0.4)
    else:
        axes.plot(axis.values, effects, "o-" if len(axis.values) <= FEW_VALUES else "-")
        deciles, edge = axis.deciles, axes.get_xaxis_transform()
        axes.plot(deciles, [0.02] * len(deciles), "|", color=INK, mew=0.6, transform=edge)


def _effect_label(fit: Fit) -> str:
    return f"effect on {'probability' if fit.classes else 'prediction'}"


def _response_caption(fit: Fit, drawn: Sequence[Axis], count: int) -> str:
    classes, inputs = fit.classes or [], len(fit.evidence.inputs)
    caption = (
        f"How each input moves the {'class probabilities' if classes else 'prediction'} away from "
        "the average. Training rows are moved only a little, and the changes added up, so the "
        "curves hold for correlated inputs too. Marks on the axis are the rows' deciles."
    )
    if fit.evidence.networks > 1 and not classes:
        caption += " The band holds the middle 80% of the networks: it is wide where they disagree."
    if count < inputs:
        which = f"{count} most important" if fit.evidence.importance else f"first {count}"
        caption += f" These are the {which} of {inputs} inputs."
    if any(axis.levels > len(axis.values) for axis in drawn):
        caption += " Rare categories are left out."
    if len(classes) > len(COLOURS):
        caption += f" The first {len(COLOURS)} classes are drawn."
    return caption
