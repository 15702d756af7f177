"""How close a model comes on rows that it has not seen."""

import numpy as np
import pandas as pd

from mlpfit.models.options import COVERAGE
from mlpfit.models.uncertainty import Z
from mlpfit.orchestration.records.result import HeldOut
from mlpfit.report.drawing import BLUE, GREY, INK, MOST_TARGETS, WIDTH, Exhibit, panels, short

CALIBRATION_BINS = 10
MOST_COUNTED, MOST_NAMED = 15, 40  # classes in a confusion matrix


def predicted_against_actual(held: HeldOut, names: list[str]) -> Exhibit:
    numbers = _numbers(held, names)
    caption = f"For {held.described()}; the diagonal is a perfect prediction."
    if held.bounds is not None:
        numbers["lower"], numbers["upper"] = (bound.ravel("F") for bound in held.bounds)
        shares = " and ".join(f"{share:.1%}" for share in held.covered[:MOST_TARGETS])
        caption += f" The band is the {COVERAGE}% interval, which holds {shares} of all test rows."
    targets = _by_target(numbers)
    layouts = (1, 3.3, 4.35), (2, 2.7, WIDTH), (3, 1.6, WIDTH)
    columns, height, width = layouts[min(len(targets), 3) - 1]
    figure, grid = panels(len(targets), columns, height, width=width)
    for axes, (name, rows) in zip(grid, targets, strict=True):
        if held.bounds is not None:
            band = rows.sort_values("predicted")
            axes.fill_betweenx(band.predicted, band.lower, band.upper, alpha=0.13, lw=0)
        axes.plot(rows.actual, rows.predicted, **_dots(len(rows)))
        ends = [*axes.get_xlim(), *axes.get_ylim()]
        span = min(ends), max(ends)
        axes.plot(span, span, color=INK, lw=0.7)
        axes.set(xlim=span, ylim=span, xlabel="actual", ylabel="predicted")
        axes.set_title(short(name, int(14 * height)))
    return Exhibit("predicted", "Predicted against actual", caption, figure, numbers)


def residuals(held: HeldOut, names: list[str]) -> Exhibit:
    numbers = _numbers(held, names).assign(residual=lambda rows: rows.actual - rows.predicted)
    targets = _by_target(numbers)
    figure, grid = panels(2 * len(targets), 2, 2 if len(targets) == 1 else 1.3)
    for scatter, histogram, (name, rows) in zip(grid[::2], grid[1::2], targets, strict=True):
        scatter.axhline(0, color=INK, lw=0.7)
        scatter.plot(rows.predicted, rows.residual, **_dots(len(rows)))
        scatter.set(xlabel="predicted", ylabel="residual", title=short(name, 70))
        counts, edges = np.histogram(rows.residual[np.isfinite(rows.residual)], "rice")
        histogram.stairs(counts, edges, fill=True, color=BLUE, alpha=0.75)
        histogram.axvline(0, color=INK, lw=0.7)
        histogram.set(xlabel="residual", ylabel="rows")
    caption = (
        f"Actual minus predicted, for {held.described()}. A curve would show a "
        "pattern that the model missed, and a funnel an error that is not constant."
    )
    return Exhibit("residuals", "Residuals", caption, figure, numbers)


def confusion(held: HeldOut, classes: list[str]) -> Exhibit:
    counts = np.array(held.confusion)
    shares = counts / counts.sum(axis=1, keepdims=True).clip(1)
    names = [short(name, 18) for name in classes]
    side, margin = min(1.4 + 0.3 * len(classes), 5), 0.55 + 0.075 * max(map(len, names))
    figure, [axes] = panels(1, 1, side, width=side + margin + 0.2, left=margin, below=0.8 * margin)
    axes.imshow(shares, "Blues", vmin=0, vmax=1, aspect="auto", interpolation="nearest")
    named = range(len(names) if len(names) <= MOST_NAMED else 0)
    axes.set_yticks(named, names[: len(named)])
    axes.set_xticks(named, names[: len(named)], rotation=40, ha="right", rotation_mode="anchor")
    for (row, column), count in np.ndenumerate(counts if len(classes) <= MOST_COUNTED else []):
        colour = "white" if shares[row, column] > 0.55 else INK if count else GREY
        axes.text(column, row, f"{count:,}", ha="center", va="center", color=colour)
    axes.set(xlabel="predicted", ylabel="actual")
    axes.spines[:].set_visible(True)
    pairs = pd.MultiIndex.from_product([classes, classes], names=["actual", "predicted"])
    numbers = pd.DataFrame({"rows": counts.ravel()}, pairs).reset_index()
    caption = (
        f"The actual class and the predicted one, for {held.described(held.count)}. "
        "The shade is the share of the actual class."
    )
    return Exhibit("confusion", "Confusion matrix", caption, figure, numbers)


def calibration(held: HeldOut, classes: list[str]) -> Exhibit:
    """A reliability diagram: of the second of two classes, or else of each row's likeliest."""
    count = len(held.rows)
    named = np.ones(count, int) if len(classes) == 2 else held.predicted.argmax(axis=1)
    rows = pd.DataFrame({"predicted": held.predicted[range(count), named]})
    rows["observed"] = held.actual == named
    bins = rows.groupby((rows.predicted * CALIBRATION_BINS).clip(0, CALIBRATION_BINS - 1) // 1)
    numbers = bins.mean().assign(rows=bins.size()).reset_index(drop=True)
    chance = np.sqrt(numbers.predicted * (1 - numbers.predicted) / numbers.rows)
    low, high = ((numbers.predicted + side * Z * chance).clip(0, 1) for side in (-1, 1))
    figure, [axes] = panels(1, 1, 2.8, width=3.85)
    axes.plot([0, 1], [0, 1], color=INK, lw=0.7)
    axes.vlines(numbers.predicted, low, high, color=GREY, alpha=0.4, lw=4)
    axes.plot(numbers.predicted, numbers.observed, "o", color=BLUE, clip_on=False)
    axes.set(xlim=(0, 1), ylim=(0, 1), xlabel="predicted probability", ylabel="observed share")
    subject = short(classes[1], 30) if len(classes) == 2 else "the likeliest class"
    caption = (
        f"How often {subject} was the actual one, by its probability, for {held.described()}. If "
        "the probabilities are right, nine dots in ten lie on their grey bars."
    )
    return Exhibit("calibration", "Calibration", caption, figure, numbers)


def _numbers(held: HeldOut, names: list[str]) -> pd.DataFrame:
    return pd.concat(
        pd.DataFrame({"target": name, "row": held.rows, "actual": actual, "predicted": predicted})
        for name, actual, predicted in zip(names, held.actual.T, held.predicted.T, strict=True)
    ).reset_index(drop=True)


def _by_target(numbers: pd.DataFrame) -> list[tuple[str, pd.DataFrame]]:
    return list(numbers.groupby("target", sort=False))[:MOST_TARGETS]


def _dots(count: int) -> dict:
    size, alpha = (3.6, 0.7) if count <= 300 else (2.2, 0.4)
    return {"ls": "", "marker": "o", "color": BLUE, "mew": 0, "ms": size, "alpha": alpha}
