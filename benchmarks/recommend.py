"""How close `recommend` comes to known optima, and how fast `explore` finds the best experiments.

python benchmarks/recommend.py optima [--seeds 0 1 2]
python benchmarks/recommend.py campaigns ../shared/data/suite [--seeds 0 1 2] [--batch 5]
"""

import argparse
import math
import time
import warnings
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.stats import norm
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import ConstantKernel, Matern, WhiteKernel

from mlpfit import TopologySearchRegressor, recommend

ROWS, NOISE = 300, 0.02  # the noise's standard deviation, as a share of the response's range
CAMPAIGNS = {"agnp": "min", "perovskite": "min", "crossed_barrel": "max"}
FIRST_ROWS, BEST_SHARE, FOUND_SHARE = 10, 0.05, 0.8


class Case(NamedTuple):
    """A response to minimise. `draw` gives rows as the data have them, and `allowed` the limits."""

    response: object
    draw: object
    keep: tuple = ()
    allowed: object = lambda x: np.ones(len(x), bool)
    optimum: float = math.inf  # where a million random rows would not find it


def box(width):
    return lambda rng, n: pd.DataFrame(rng.random((n, width)), columns=list("abcdefgh"[:width]))


def branin(x):
    a, b = 15 * x.a - 5, 15 * x.b
    return (b - 0.129185 * a**2 + 1.591549 * a - 6) ** 2 + 9.602113 * np.cos(a) + 10


def hartmann(x):
    widths = np.array([[3, 10, 30], [0.1, 10, 35], [3, 10, 30], [0.1, 10, 35]])
    peaks = np.array(
        [[3689, 1170, 2673], [4699, 4387, 7470], [1091, 8732, 5547], [381, 5743, 8828]]
    )
    squares = (widths * (x.to_numpy()[:, None] - peaks / 1e4) ** 2).sum(axis=2)
    return -np.exp(-squares) @ [1, 1.2, 3, 3.2]


def friedman(x):
    return -(10 * np.sin(np.pi * x.a * x.b) + 20 * (x.c - 0.5) ** 2 + 10 * x.d + 5 * x.e)


def camel(x):
    a, b = 4 * x.a - 2, 2 * x.b - 1
    return (4 - 2.1 * a**2 + a**4 / 3) * a**2 + a * b + 4 * (b**2 - 1) * b**2


def mixture(rng, n):
    return pd.DataFrame(rng.dirichlet(np.ones(4), n), columns=list("abcd"))


def process(rng, n):
    return box(2)(rng, n).assign(passes=rng.integers(1, 9, n), tool=rng.choice(list("PQR"), n))


def wear(x):
    best = x.tool.map({"P": 0.2, "Q": 0.5, "R": 0.8}).astype(float)
    return 4 * (x.a - best) ** 2 - best * x.b + (x.passes - 5.3) ** 2 / 15


def band(rng, n):
    x = box(3)(rng, n)
    return x.assign(b=x.a + rng.uniform(-0.15, 0.15, n))


CASES = {
    "Branin": Case(branin, box(2), ("a + b <= 0.6",), lambda x: x.a + x.b <= 0.6),
    "Friedman": Case(friedman, box(5), ("d + e <= 1.2",), lambda x: x.d + x.e <= 1.2, -26),
    "mixture": Case(
        lambda x: -(2 * x.a + x.b + 8 * x.a * x.b + 6 * x.b * x.c + 3 * x.d * x.a),
        mixture,
        ("3*a + b + 0.5*c <= 1.4",),
        lambda x: 3 * x.a + x.b + 0.5 * x.c <= 1.4,
    ),
    "correlated inputs": Case(
        lambda x: (x.a + x.b - 1.2) ** 2 + (x.c - 0.3) ** 2 - x.a * x.c, band
    ),
    "Hartmann 3": Case(hartmann, box(3), ("b + c <= 1.3",), lambda x: x.b + x.c <= 1.3),
    "six-hump camel": Case(camel, box(2), ("a - b >= 0.45",), lambda x: x.a - x.b >= 0.45),
    "tools and passes": Case(
        wear,
        process,
        ("tool != R", "passes + 4*b <= 7.5"),
        lambda x: (x.tool != "R") & (x.passes + 4 * x.b <= 7.5),
    ),
    "corner of 6": Case(
        lambda x: x.a - x.b - x.c * x.d + np.sqrt(x.e + 0.1) + (x.f - 0.4) ** 2,
        box(6),
        ("b + c <= 1.7",),
        lambda x: x.b + x.c <= 1.7,
        0.1**0.5 - 1.7,
    ),
}


def optima(seeds):
    print("| function | mean gap | worst gap | seconds of CPU |\n|---|--:|--:|--:|")
    for name, case in CASES.items():
        dense = case.draw(np.random.default_rng(99), 10**6)
        truth = np.asarray(case.response(dense))
        optimum, span = min(case.optimum, truth[case.allowed(dense)].min()), np.ptp(truth)
        gaps, times = [], []
        for seed in seeds:
            x = case.draw(rng := np.random.default_rng(seed), ROWS)
            y = np.asarray(case.response(x)) + rng.normal(0, NOISE * span, ROWS)
            fitted, start = TopologySearchRegressor().fit(x, y), time.process_time()
            best = recommend(fitted, min="y", keep=case.keep).settings[list(x)][:1]
            times.append(time.process_time() - start)
            assert case.allowed(best).all()
            gaps.append(abs(np.asarray(case.response(best))[0] - optimum) / span)
        print(f"| {name} | {np.mean(gaps):.2%} | {max(gaps):.2%} | {max(times):.2f} |", flush=True)


def by_mlpfit(x, y, candidates, direction, batch):
    fitted = TopologySearchRegressor().fit(x, y)
    goal = {direction: y.name}
    return recommend(fitted, **goal, explore=True, among=candidates, count=batch).settings.index


def by_gaussian_process(x, y, candidates, direction, batch):
    """Matérn 5/2 with a length for each input, expected improvement, and Kriging believer."""
    both = pd.concat([x, candidates])
    known, rest = (
        ((rows - both.min()) / np.ptp(both, axis=0)).to_numpy() for rows in (x, candidates)
    )
    values = (y - y.mean()).to_numpy() / y.std() * (1 if direction == "min" else -1)
    signal = ConstantKernel(1, (0.05, 20)) * Matern(np.full(x.shape[1], 0.5), (0.05, 20), nu=2.5)
    kernel = signal + WhiteKernel(0.05, (1e-5, 1))
    kernel = (
        GaussianProcessRegressor(kernel, n_restarts_optimizer=1, random_state=0)
        .fit(known, values)
        .kernel_
    )
    picks = []
    for _ in range(min(batch, len(rest))):
        process = GaussianProcessRegressor(kernel.k1, alpha=kernel.k2.noise_level, optimizer=None)
        means, deviations = process.fit(known, values).predict(rest, return_std=True)
        z = (process.predict(known).min() - means) / deviations.clip(1e-9)
        improvements = deviations * (z * norm.cdf(z) + norm.pdf(z))
        improvements[picks] = -1
        picks.append(improvements.argmax())
        known, values = np.vstack([known, rest[picks[-1]]]), np.r_[values, means[picks[-1]]]
    return candidates.index[picks]


def replay(table, direction, choose, seed, batch):
    """The experiments, the first ones included, until enough of the best rows have been run."""
    x, y = table.iloc[:, :-1], table.iloc[:, -1]
    best = y.sort_values(ascending=direction == "min").index[: round(BEST_SHARE * len(y))]
    done = list(np.random.default_rng(seed).permutation(len(y))[:FIRST_ROWS])
    while (found := np.isin(done, best).cumsum())[-1] < FOUND_SHARE * len(best):
        done += list(choose(x.loc[done], y[done], x.drop(done), direction, batch))
    return 1 + int(np.argmax(found >= FOUND_SHARE * len(best)))


def campaigns(folder, seeds, batch):
    print("| campaign | random choice | mlpfit | Gaussian process |\n|---|--:|--:|--:|")
    for name, direction in CAMPAIGNS.items():
        table = pd.read_csv(folder / f"{name}.csv").drop(columns="fold")
        best = round(BEST_SHARE * len(table))
        # The mean of the negative hypergeometric distribution.
        cells = [f"{math.ceil(FOUND_SHARE * best) * (len(table) + 1) / (best + 1):.0f}"]
        for choose in (by_mlpfit, by_gaussian_process):
            counts = [replay(table, direction, choose, seed, batch) for seed in seeds]
            cells.append(f"{np.mean(counts):.0f} ({min(counts)} to {max(counts)})")
        print(f"| {name} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=["optima", "campaigns"])
    parser.add_argument("folder", type=Path, nargs="?")
    parser.add_argument("--seeds", type=int, nargs="+", default=[0, 1, 2])
    parser.add_argument("--batch", type=int, default=5)
    given = parser.parse_args()
    warnings.simplefilter("ignore")  # the Gaussian process's lengths often end at their bounds
    if given.part == "optima":
        optima(given.seeds)
    else:
        campaigns(given.folder, given.seeds, given.batch)
