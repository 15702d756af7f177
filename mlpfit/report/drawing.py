"""What all figures share: one look, fixed margins, and the way to a PNG, SVG and CSV."""

import io
import math
import re
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import matplotlib
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.font_manager import fontManager
from matplotlib.rcsetup import cycler
from matplotlib.ticker import MaxNLocator

WIDTH = 7.2  # inches: a journal's full page
MOST_TARGETS = 6  # that are drawn
BLUE, ORANGE, GREY, INK = "#1f6fb2", "#d55e00", "#8a929b", "#1d2329"
COLOURS = [
    BLUE,
    ORANGE,
    "#009e73",
    "#cc79a7",
    "#e69f00",
    "#56b4e9",
    "#6a4c93",
    GREY,
    "#8c510a",
    INK,
]
# For the scripts that matplotlib's own font lacks, on Linux, macOS and Windows.
OTHER_FONTS = ("Noto Sans CJK JP", "Arial Unicode MS", "Microsoft YaHei", "Malgun Gothic")
STYLE: dict[Any, Any] = {
    "axes.edgecolor": GREY,
    "axes.formatter.limits": (-4, 6),
    "axes.linewidth": 0.6,
    "axes.prop_cycle": cycler(color=COLOURS),
    "axes.spines.right": False,
    "axes.spines.top": False,
    "axes.titlelocation": "left",
    "axes.titlepad": 11,  # clear of an axis's power of ten
    "axes.titlesize": 8.5,
    "axes.titley": 1.0,
    "figure.dpi": 150,
    "font.size": 8,
    "legend.frameon": False,
    "lines.linewidth": 1.3,
    "lines.markersize": 4,
    "svg.fonttype": "none",  # text stays text, which an editor can change
    "svg.hashsalt": "mlpfit",  # the same bytes each time
    "text.parse_math": False,  # a column may be called $x$
    "xtick.color": GREY,
    "xtick.labelcolor": INK,
    "ytick.color": GREY,
    "ytick.labelcolor": INK,
}
ROUND = (1, 2, 5, 10)  # steps between ticks
FORMULA = re.compile(r"\s*[=+\-@]")


@dataclass(frozen=True)
class Exhibit:
    """A figure, with the numbers that it shows. Their column names are never the user's."""

    name: str
    title: str
    caption: str
    figure: Figure
    numbers: pd.DataFrame

    def png(self) -> bytes:
        image = io.BytesIO()
        self.figure.savefig(image, metadata={"Software": None}, pil_kwargs={"compress_level": 1})
        return image.getvalue()

    def svg(self) -> bytes:
        image = io.BytesIO()
        self.figure.savefig(image, format="svg", metadata={"Creator": None, "Date": None})
        return image.getvalue()

    def csv(self) -> bytes:
        text = self.numbers.select_dtypes(exclude="number").map(_defused)
        table = self.numbers.assign(**dict(text.items()))
        return table.to_csv(index=False, lineterminator="\r\n").encode("utf-8-sig")  # for Excel


@contextmanager
def house_style() -> Iterator[None]:
    """Our look, whatever the user's own matplotlib settings are."""
    installed = fontManager.get_font_names()
    fonts = ["DejaVu Sans", *(font for font in OTHER_FONTS if font in installed), "sans-serif"]
    settings = {**matplotlib.rcParamsDefault, **STYLE, "font.family": fonts}
    del settings["backend"]
    with matplotlib.rc_context(settings), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        yield


def panels(
    count: int,
    columns: int,
    height: float,
    *,
    width: float = WIDTH,
    left: float = 0.85,
    right: float = 0.2,
    top: float = 0.35,
    below: float = 0.5,
    between: float = 0.8,
) -> tuple[Figure, list[Axes]]:
    """A grid of panels, each `height` high. Margins are in inches: measuring text is slow."""
    columns = min(columns, count)
    rows, gap = math.ceil(count / columns), below + 0.28
    across = (width - left - right - between * (columns - 1)) / columns
    total = top + rows * height + (rows - 1) * gap + below
    figure = Figure((width, total))
    for at in range(count):
        row, column = divmod(at, columns)
        x, y = left + column * (across + between), below + (rows - 1 - row) * (height + gap)
        axes = figure.add_axes((x / width, y / total, across / width, height / total))
        axes.xaxis.set_major_locator(MaxNLocator(2 + int(across / 0.85), steps=ROUND))
        axes.yaxis.set_major_locator(MaxNLocator(3 + int(height / 0.7), steps=ROUND))
    return figure, figure.axes


def legend(figure: Figure, handles: list[Any], names: list[str] | None = None) -> None:
    """A key above the panels, in rows of five."""
    names = names or [handle.get_label() for handle in handles]
    figure.legend(handles, names, loc="upper center", ncols=5, columnspacing=1.4, borderaxespad=0.1)


def colour_bar(image: Any, label: str, **options: Any) -> None:
    """A key to the right of an image or of contours."""
    axes, inch = image.axes, image.axes.figure.dpi / image.axes.bbox.width
    bar = axes.inset_axes((1 + 0.12 * inch, 0, 0.13 * inch, 1))
    axes.figure.colorbar(image, bar, label=label, ticks=MaxNLocator(7, steps=ROUND), **options)


def short(name: object, limit: int) -> str:
    """A name on one line. A long one loses its middle, as names often differ at the end."""
    text = " ".join("".join(c if c.isprintable() else " " for c in str(name)).split())
    tail = limit // 3
    return text if len(text) <= limit else f"{text[: limit - tail - 1]}…{text[-tail:]}"


def _defused(cell: object) -> object:
    return f"'{cell}" if isinstance(cell, str) and FORMULA.match(cell) else cell
