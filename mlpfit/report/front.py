"""The trade-off between a recommendation's goals."""

import io
from itertools import combinations

import pandas as pd

from mlpfit.report.drawing import BLUE, ORANGE, house_style, legend, panels, short


def trade_off(front: pd.DataFrame, settings: pd.DataFrame, suffix: str, title: str) -> bytes:
    """An image file with a panel for each pair of the first four goals."""
    pairs = list(combinations(front.columns[:4], 2))
    with house_style():
        figure, grid = panels(len(pairs), 3, height := 1.8 if pairs[1:] else 3.6)
        for axes, (x, y) in zip(grid, pairs, strict=True):
            handles = axes.plot(front[x], front[y], ".", color=BLUE, ms=2)
            handles += axes.plot(settings[x], settings[y], "o", color=ORANGE)
            for lines, along, across in ((axes.hlines, x, y), (axes.vlines, y, x)):
                ends = [along.removesuffix("_predicted") + end for end in ("_lower", "_upper")]
                if ends[0] in settings:
                    lines(settings[across], *settings[ends].T.to_numpy(), color=ORANGE, lw=0.6)
            for number, place in enumerate(settings[[x, y]].to_numpy(), 1):
                axes.annotate(str(number), place, (4, 4), textcoords="offset points")
            axes.set(xlabel=short(x, int(15 * height)), ylabel=short(y, int(15 * height)))
        legend(figure, handles, ["the best trade-offs", "the settings, with their 90% intervals"])
        figure.savefig(image := io.BytesIO(), format=suffix, metadata={"Title": title})
    return image.getvalue()
