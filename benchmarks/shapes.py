"""Learn the surrogate's shapes from score tables, or train more such tables.

python benchmarks/shapes.py learn benchmarks/scores.csv.gz DATA/scores/tables.csv
python benchmarks/shapes.py train DATA/suite/*.csv --out scores.csv
"""

import argparse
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
L1, L2 = np.mgrid[1:21, 0:21]


def read_tables(paths):
    """Each table's 420 losses, in the grid's order."""
    rows = pd.concat(map(pd.read_csv, paths)).fillna({"loss": np.inf})
    tables = rows.sort_values(["l1", "l2"]).groupby("table")
    return {name: table["loss"].to_numpy() for name, table in tables}


def data_set(table):
    """Tables of one data set differ by a suffix: concrete-0, concrete-1."""
    return table.partition("-")[0]


def learn(tables, path):
    """Save a shape for each table: the normal scores of its ranks, smoothed, and their noise."""
    points = shapes.features(L1.ravel(), L2.ravel())
    spectrum, basis = np.linalg.eigh(Kernel(shapes.LENGTHS, 1, 0)(points, points))
    variances, means, noises = spectrum + NOISES[:, None], [], []
    for losses in tables.values():
        scores = norm.ppf((rankdata(losses) - 0.5) / len(losses))
        rotated = scores @ basis
        likeliest = (np.log(variances) + rotated**2 / variances).sum(1).argmin()
        means.append(basis @ (spectrum / variances[likeliest] * rotated))
        noises.append(np.mean((scores - means[-1]) ** 2))
    learnt, flat = len(means), len(FLAT_NOISES)
    np.savez_compressed(
        path,
        means=np.float16(np.r_[means, np.zeros((flat, L1.size))].round(2)).reshape(-1, *L1.shape),
        variances=np.r_[np.full(learnt, 0.3), np.full(flat, 2.0)],
        noises=np.r_[np.add(noises, 0.03), FLAT_NOISES],
        weights=np.r_[np.full(learnt, 1 / learnt), np.full(flat, 0.1 / flat)],
    )


def train(path):
    """The whole grid's scores on one table, by three folds of at most 1,000 rows."""
    rows = pd.read_csv(path).drop(columns="fold", errors="ignore")
    with TemporaryDirectory() as folder:
        data = Path(folder, path.name)
        rows.sample(min(len(rows), 1000), random_state=0).to_csv(data, index=False)
        study = Study.of(read_table(str(data)), Settings.of("fit", {"folds": 3, "test_size": 0}))
    trials = study.problem.evaluator("cpu")([Job(cell) for cell in study.space])
    return pd.DataFrame({"table": path.stem, **t.candidate, "loss": t.outcome.loss} for t in trials)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("action", choices=["learn", "train"])
    parser.add_argument("files", nargs="+", type=Path)
    parser.add_argument("--out", type=Path)
    given = parser.parse_args()
    if given.action == "learn":
        learn(read_tables(given.files), given.out or shapes.FILE)
    else:
        pd.concat(map(train, given.files)).to_csv(given.out or "scores.csv", index=False)


if __name__ == "__main__":
    main()
