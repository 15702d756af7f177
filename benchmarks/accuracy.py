"""Test RMSE and interval coverage with default settings on the standard 90/10 splits.

python benchmarks/accuracy.py DATA [NAME[:SPLITS] ...]
"""

import argparse
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from mlpfit.models.data.reader import read_table
from mlpfit.orchestration.options import Settings
from mlpfit.orchestration.session import carry_out
from mlpfit.orchestration.studies.study import Study

TABLES = ["concrete", "energy", "yacht", "wine_red", "power_plant:5", "kin8nm:5"]


def test_masks(rows, count):
    """The splits of Hernández-Lobato and Adams (2015)."""
    draws = np.random.RandomState(1)
    for _ in range(count):
        yield np.isin(np.arange(rows), draws.permutation(rows)[round(0.9 * rows) :])


def measure(table):
    fit = carry_out(Study.of(table, Settings.of("fit", {"jobs": 1}))).result.fit
    rmse = {name: scores["rmse"][0] for name, scores in fit.test.items()}
    return rmse | {"coverage": fit.evidence.held_out.covered[0]}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("tables", nargs="*", default=TABLES)
    parser.add_argument("--jobs", type=int)
    given = parser.parse_args()
    with ProcessPoolExecutor(given.jobs) as pool:
        for name, _, count in (entry.partition(":") for entry in given.tables):
            table = read_table(given.data / "clean" / f"{name}.csv")
            masks = test_masks(len(table.inputs), int(count or 20))
            scores = pd.DataFrame(pool.map(measure, (replace(table, is_test=m) for m in masks)))
            cells = (f"{key} {s.mean():.4g} ± {s.sem():.2g}" for key, s in scores.items())
            print(f"{name}, {len(scores)} splits: {', '.join(cells)}", flush=True)


if __name__ == "__main__":
    main()
