"""The loss over the two layer widths, with what a search did there."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import compress, takewhile
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.colors import PowerNorm
from matplotlib.image import AxesImage
from matplotlib.patheffects import withStroke

from mlpfit.orchestration.records.result import Fit, Race, Result, Tried
from mlpfit.orchestration.studies.convergence import Surface
from mlpfit.report.drawing import INK, ORANGE, Exhibit, colour_bar, legend, panels
from mlpfit.space import Candidate, Outcome, Space

MARKS: dict[str, dict[str, Any]] = {
    "start": {"marker": "s", "ms": 8, "mfc": "white", "mec": INK, "mew": 1},
    "trained": {"marker": "o", "ms": 3, "mfc": "white", "mec": INK, "mew": 0.4},
    "as good": {"marker": "o", "ms": 6, "mfc": "white", "mec": ORANGE, "mew": 1.2},
    "best": {"marker": "*", "ms": 13, "mfc": ORANGE, "mec": "white", "mew": 0.7},
    "failed": {"marker": "x", "ms": 5, "mec": "#b2182b"},
}


def surface_of_fit(result: Result, fit: Fit) -> Exhibit:
    surface, loss = _surface(result, fit.trials), result.loss
    ties, search = fit.evidence.ties, fit.evidence.search
    path, local = (search.path, search.local) if search else ([], False)
    height = min(0.8 + 0.3 * len(surface.space.axes["l2"]), 3.3)
    figure, [axes] = panels(1, 1, height, width=5.8, right=1.15)
    colour_bar(_paint(axes, surface), loss, extend="max")
    _trace(axes, surface, path, local)
    _mark(axes, surface, [cell for cell in ties if cell != fit.best], "as good")
    _mark(axes, surface, [fit.best], "best")
    legend(figure, _keys([axes]))

    caption = f"The {loss} by the neurons in each layer; blank cells were not trained. "
    caption += _hidden_axes(surface)
    if len(ties) > 1:
        caption += "Rings mark the sizes that paired tests cannot tell from the best. "
    if len(path) > 1:
        stood = "the places where the searcher stood, with its jumps dotted"
        caption += f"The line joins {stood if local else 'each new best'}."
    numbers = _numbers(surface).assign(
        as_good=[cell in ties for cell in surface.outcomes],
        best=[cell == fit.best for cell in surface.outcomes],
        path_steps=_steps(surface, path),
    )
    return Exhibit("surface", "Error surface", caption, figure, numbers)


def paths_of_searchers(result: Result, race: Race) -> Exhibit:
    surface, count = _surface(result, race.surface), len(race.courses)
    best = min(surface.outcomes, key=surface.outcomes.__getitem__)
    height = min(0.8 + 0.3 * len(surface.space.axes["l2"]), 2.4)
    figure, grid = panels(count, 2, height, left=0.55, right=1.15, top=0.55, between=0.6)
    numbers, images = [], []
    for axes, (name, course) in zip(grid, race.courses.items(), strict=True):
        converged = np.isfinite(course.evaluations[0])
        trained = course.trained[: int(course.evaluations[0])] if converged else course.trained
        path = list(takewhile(set(trained).__contains__, course.path))
        if converged and trained[-1] not in path:
            path.append(trained[-1])  # the move that a local searcher had no need to make
        images.append(_paint(axes, surface))
        _mark(axes, surface, trained, "trained")
        _trace(axes, surface, path, course.local)
        _mark(axes, surface, [best], "best")
        ending = "converged after" if converged else "not converged after"
        axes.set_title(f"{name}: {ending} {len(trained)}", pad=5)
        order = {cell: at for at, cell in enumerate(trained, 1)}
        numbers.append(
            _numbers(surface).assign(
                searcher=name,
                trained_as=pd.array([order.get(cell) for cell in surface.outcomes], "Int64"),
                path_steps=_steps(surface, path),
            )
        )
    colour_bar(images[:2][-1], result.loss, extend="max")
    legend(figure, _keys(grid))
    where = f" on {race.tables[0]}" if len(race.tables) > 1 else ""
    caption = (
        f"Each searcher's first run{where}, until it converged. Dots are the topologies that it "
        "trained. The line joins the places where a local searcher stood, with its jumps dotted, "
        f"or another searcher's successive records. {_hidden_axes(surface)}"
        "One run is an illustration, not evidence."
    )
    return Exhibit("paths", "Search paths", caption, figure, pd.concat(numbers))


def _surface(result: Result, trials: Iterable[Tried]) -> Surface:
    outcomes = {trial.candidate: Outcome(trial.loss, trial.weights) for trial in trials}
    return Surface(result.table, Space(result.axes), outcomes)


def _paint(axes: Axes, surface: Surface) -> AxesImage:
    l1, l2 = (surface.space.axes[axis] for axis in ("l1", "l2"))
    losses = np.full((len(l2), len(l1)), np.nan)
    x, y = _places(surface, surface.outcomes)
    np.fmin.at(losses, (y, x), [outcome.loss for outcome in surface.outcomes.values()])
    # The colours go where the differences matter: among the good topologies.
    known = losses[np.isfinite(losses)]
    ceiling = np.quantile(known, 0.9, method="higher")
    norm = PowerNorm(0.6, surface.best, max(ceiling, surface.best + abs(surface.best) / 1000))
    image = axes.imshow(losses, "viridis_r", norm, aspect="auto", origin="lower")
    image.set(interpolation="nearest", interpolation_stage="rgba")
    failed = np.isinf(losses[y, x])
    _mark(axes, surface, compress(surface.outcomes, failed), "failed")
    for axis, widths in ((axes.xaxis, l1), (axes.yaxis, l2)):
        every = -(-len(widths) // 8)
        axis.set_ticks(range(0, len(widths), every), list(map(str, widths[::every])))
    axes.set(xlabel="first layer, l1", ylabel="second layer, l2")
    axes.spines[:].set_visible(True)
    return image


def _trace(axes: Axes, surface: Surface, path: Sequence[Candidate], local: bool) -> None:
    if len(path) < 2:
        return
    points = _places(surface, path).T
    jumps = np.flatnonzero(local & (abs(np.diff(points, axis=0)).max(axis=1) > 1)) + 1
    steps = np.insert(points.astype(float), jumps, np.nan, axis=0)
    halo = [withStroke(linewidth=2.2, foreground="white")]
    axes.plot(*points.T, ":", color=INK, lw=0.7)
    axes.plot(*steps.T, color=INK, lw=1, path_effects=halo, label="search path")
    _mark(axes, surface, path[:1], "start")


def _mark(axes: Axes, surface: Surface, cells: Iterable[Candidate], kind: str) -> None:
    if (places := _places(surface, cells)).size:
        axes.plot(*places, ls="", label=kind, clip_on=False, zorder=3, **MARKS[kind])


def _keys(grid: Iterable[Axes]) -> list[Artist]:
    """One handle for each kind of mark on any of the panels."""
    handles = (handle for axes in grid for handle in axes.get_legend_handles_labels()[0])
    return list({handle.get_label(): handle for handle in handles}.values())


def _places(surface: Surface, cells: Iterable[Candidate]) -> np.ndarray:
    """The column and the row [2, cell] of each cell."""
    l1, l2 = (surface.space.axes[axis] for axis in ("l1", "l2"))
    return np.array([(l1.index(cell["l1"]), l2.index(cell["l2"])) for cell in cells], int).T


def _hidden_axes(surface: Surface) -> str:
    others = " and ".join(axis for axis in surface.space.free_axes if axis not in ("l1", "l2"))
    return f"A cell shows its best loss over {others}. " if others else ""


def _numbers(surface: Surface) -> pd.DataFrame:
    return pd.DataFrame(cell | {"loss": found.loss} for cell, found in surface.outcomes.items())


def _steps(surface: Surface, path: Sequence[Candidate]) -> list[str]:
    """For each cell, the steps of the path that are there."""
    steps = defaultdict(list)
    for step, cell in enumerate(path, 1):
        steps[cell].append(str(step))
    return [" ".join(steps[cell]) for cell in surface.outcomes]
