"""Learn the surrogate's shapes from score tables, or train more such tables.

python benchmarks/shapes.py learn benchmarks/scores.csv.gz DATA/scores/tables.csv
python benchmarks/shapes.py train DATA/suite/*.csv --out scores.csv
"""

import argparse
from dataclasses import replace
from itertools import product
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
from scipy.stats import norm, rankdata

from mlpfit.models.data.reader import read_table
from mlpfit.models.training.problem import Job
from mlpfit.orchestration.options import Settings
from mlpfit.orchestration.studies.study import Study
from mlpfit.searchers import shapes
from mlpfit.searchers.gaussian import Kernel

NOISES = np.array([0.01, 0.03, 0.1, 0.2, 0.4, 0.8])
FLAT_NOISES = (0.003, 0.03, 0.3)
BOTTOMS = list(product((5, 9, 13, 17), (3, 8, 13, 18)))  # of the bowls
L1, L2 = np.mgrid[1:21, 0:21]
POINTS = shapes.features(L1.ravel(), L2.ravel())
SPECTRUM, BASIS = np.linalg.eigh(Kernel(shapes.LENGTHS, 1, 0)(POINTS, POINTS))


def read_tables(paths):
    """Each table's 420 losses, in the grid's order."""
    rows = pd.concat(map(pd.read_csv, paths)).fillna({"loss": np.inf})
    tables = rows.sort_values(["l1", "l2"]).groupby("table")
    return {name: table["loss"].to_numpy() for name, table in tables}


def data_set(table):
    """Tables of one data set differ by a suffix: concrete-0, concrete-lbfgs."""
    return table.partition("-")[0]


def normal_scores(losses):
    return norm.ppf((rankdata(losses) - 0.5) / len(losses))


def smoothed(losses):
    """A table's normal scores, smoothed by the likeliest process, and the variance of the rest."""
    scores, variances = normal_scores(losses), SPECTRUM + NOISES[:, None]
    rotated = scores @ BASIS
    likeliest = (np.log(variances) + rotated**2 / variances).sum(1).argmin()
    mean = BASIS @ (SPECTRUM / variances[likeliest] * rotated)
    return mean, np.mean((scores - mean) ** 2)


def learn(surfaces, path):
    """Save the shapes: these smoothed tables, then bowls and flat ones for any other surface."""
    bowls = [normal_scores(np.hypot(L1 - l1, L2 - l2).ravel()).clip(-2.5) for l1, l2 in BOTTOMS]
    means, variances, noises, weights = zip(
        *((mean, 0.3, noise + 0.03, 1 / len(surfaces)) for mean, noise in surfaces),
        *((bowl, 0.3, 0.01, 0.03 / len(bowls)) for bowl in bowls),
        *((np.zeros(L1.size), 2.0, noise, 0.1 / len(FLAT_NOISES)) for noise in FLAT_NOISES),
        strict=True,
    )
    means = np.float16(np.round(means, 2)).reshape(-1, *L1.shape)
    np.savez_compressed(path, means=means, variances=variances, noises=noises, weights=weights)


def train(path, trainer, most_rows, seed):
    """The whole grid's five-fold scores on one table. The seed decides the initial weights."""
    rows = pd.read_csv(path).drop(columns="fold", errors="ignore")
    settings = Settings.of("fit", {"folds": 5, "test_size": 0, "trainer": trainer})
    with TemporaryDirectory() as folder:
        data = Path(folder, path.name)
        rows.sample(min(len(rows), most_rows), random_state=0).to_csv(data, index=False)
        study = Study.of(read_table(str(data)), settings)
    trials = replace(study.problem, seed=seed).evaluator("cpu")([Job(cell) for cell in study.space])
    name = f"{path.stem}-{trainer}-{seed}"
    return pd.DataFrame({"table": name, **t.candidate, "loss": t.outcome.loss} for t in trials)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("action", choices=["learn", "train"])
    parser.add_argument("files", nargs="+", type=Path)
    parser.add_argument("--out", type=Path)
    parser.add_argument("--trainer", default="lbfgs")
    parser.add_argument("--rows", type=int, default=1000)
    parser.add_argument("--seed", type=int, default=0)
    given = parser.parse_args()
    if given.action == "learn":
        learn([smoothed(y) for y in read_tables(given.files).values()], given.out or shapes.FILE)
    else:
        tables = (train(path, given.trainer, given.rows, given.seed) for path in given.files)
        pd.concat(tables).to_csv(given.out or "scores.csv", index=False)


if __name__ == "__main__":
    main()
