"""How searches went: one search's progress, many side by side, and a calibration's effects."""

import numpy as np
import pandas as pd

from mlpfit.orchestration.records.result import Calibration, Comparison, Fit, Race
from mlpfit.report.drawing import BLUE, GREY, INK, ORANGE, Exhibit, legend, panels

TRAINED = "topologies trained"


def progress(fit: Fit, loss: str) -> Exhibit:
    numbers = pd.DataFrame(
        {"trained": at, **trial.candidate, "loss": trial.loss}
        for at, trial in enumerate(fit.trials, 1)
    )
    numbers["best_so_far"] = numbers.loss.cummin()
    figure, (search, training) = panels(2, 2, 2.1)
    search.plot(numbers.trained, numbers.loss, "o", color=GREY, ms=3, label="each topology")
    search.step(numbers.trained, numbers.best_so_far, where="post", label="best so far")
    search.set(xlabel=TRAINED, ylabel=loss)
    curve = fit.evidence.curve
    steps = pd.DataFrame({"step": range(1, len(curve) + 1), "training_error": curve})
    training.plot(steps.step, curve, ".-", color=ORANGE, ms=2, label="the best topology's training")
    training.set(xlabel="training step", ylabel="training error, scaled")
    for axes in (search, training):
        axes.locator_params("x", integer=True)
    legend(figure, [*search.lines, *training.lines])
    caption = (
        f"Left: the {loss} of each topology, in the order of the search. Right: the training error "
        f"of {fit.best} after each step, as a mean over its networks."
    )
    whole = dict.fromkeys([*numbers.select_dtypes("integer"), "step"], "Int64")  # despite the gaps
    numbers = pd.concat([numbers, steps]).astype(whole)
    return Exhibit("convergence", "Convergence", caption, figure, numbers)


def race(comparison: Comparison, evidence: Race, loss: str) -> Exhibit:
    courses, tolerance, goal = evidence.courses, 100 * comparison.tolerance, comparison.goal
    length = max(course.excess.shape[1] for course in courses.values())
    trained, numbers = np.arange(1, length + 1), []
    figure, (best, share) = panels(2, 2, 2.6, top=0.35 + 0.17 * (len(courses) // 5))
    for name, course in courses.items():
        curves = 100 * course.excess if goal is None else course.best_so_far
        low, median, high = np.pad(curves, [(0, 0), (0, length - curves.shape[1])], "edge")
        converged = 100 * (np.array(course.evaluations)[:, None] <= trained).mean(axis=0)
        [line] = best.step(trained, median, where="post", label=name)
        best.fill_between(trained, low, high, step="post", color=line.get_color(), alpha=0.15, lw=0)
        share.step(trained, converged, where="post")
        columns = {"lower_quartile": low, "median": median, "upper_quartile": high}
        named = {f"{'excess' if goal is None else 'best'}_{k}": v for k, v in columns.items()}
        numbers.append({"searcher": name, "trained": trained, **named, "converged": converged})
    if goal is None:
        best.axhline(tolerance, color=INK, ls="--", lw=0.8, label="tolerance")
        best.set_yscale("symlog", linthresh=tolerance or 1, linscale=0.4)
        best.set(ylabel="loss above the best, %", ylim=(-0.1 * (tolerance or 1), None))
    else:
        best.axhline(goal, color=INK, ls="--", lw=0.8, label="goal")
        wide = 0 < 30 * min(goal, best.dataLim.ymin) < best.dataLim.ymax
        best.set(ylabel=f"best {loss}", yscale="log" if wide else "linear")
    best.yaxis.set_major_formatter("{x:g}")
    share.set(ylabel="runs converged, %", ylim=(-2, 102))
    for axes in (best, share):
        axes.set(xscale="log", xlabel=f"{evidence.unit} tried", xlim=(1, max(length, 2)))
        axes.minorticks_off()
        ticks = [n * 10**power for power in range(5) for n in (1, 3)]
        axes.set_xticks([tick for tick in ticks if tick <= length])
        axes.xaxis.set_major_formatter("{x:g}")
    legend(figure, list(best.lines))
    caption = (
        f"Left: the best {loss} so far, as the median over the runs with a band between the "
        "quartiles. A run that has ended stays level. Right: the share of runs in which it is "
        f"{comparison.criterion}."
    )
    return Exhibit(
        "searchers", "Convergence", caption, figure, pd.concat(map(pd.DataFrame, numbers))
    )


def main_effects(calibration: Calibration) -> Exhibit:
    analysis = calibration.analysis
    numbers = pd.DataFrame(
        {"setting": name, "level": level, "signal_to_noise": mean}
        for name, effect in analysis.effects.items()
        for level, mean in zip(effect.levels, effect.means, strict=True)
    )
    figure, grid = panels(len(analysis.effects), 4, 1.9, left=0.85, between=0.25)
    for axes, (name, effect) in zip(grid, analysis.effects.items(), strict=True):
        chosen = effect.levels.index(analysis.best_levels[name])
        axes.sharey(grid[0])
        axes.axhline(analysis.grand_mean, color=GREY, ls="--", lw=0.8)
        axes.plot(effect.means, "o-", color=BLUE)
        axes.plot(chosen, effect.means[chosen], "o", color=ORANGE, ms=7)
        axes.set_xticks(range(len(effect.levels)), list(map(str, effect.levels)))
        axes.set(xlabel=name, xmargin=0.15, ymargin=0.12)
        axes.tick_params(labelleft=axes is grid[0])
    grid[0].set_ylabel("mean S/N ratio, dB")
    caption = (
        "The mean signal-to-noise ratio of the runs at each level; higher is better. The chosen "
        "level is orange, and the dashed line is the mean of all runs."
    )
    return Exhibit("main_effects", "Main effects", caption, figure, numbers)
