"""The topology paper's study, on its six tables.

python benchmarks/paper.py errors DATA     its winning cells trained hard, beside our default fit
python benchmarks/paper.py searchers DATA  hill climbing and tabu on grids that are trained hard

A second call goes on from what the first left in --out.
"""

import argparse
import json
import subprocess
import sys
from dataclasses import replace
from pathlib import Path
from statistics import geometric_mean

import numpy as np
import pandas as pd

from mlpfit import compare_searchers, load_model
from mlpfit.models.data.reader import read_table
from mlpfit.models.data.splits import Split
from mlpfit.models.metrics import LABELS, score
from mlpfit.models.training.problem import Job
from mlpfit.orchestration.options import Settings
from mlpfit.orchestration.studies.study import Study

HARD = {"validation": "none", "trainer": "lm", "decay": "0", "steps": 150}
MOST_ROWS = 1600  # of a grid that is trained hard; only the power plant has more
PAPER = {  # its metric, best cell and result
    "example:random_walk": ("rae", "19:19", 2.550),
    "example:no_step_back": ("rae", "18:20", 3.307),
    "example:q_learning": ("rae", "19:18", 5.412),
    "concrete": ("rmse", "17:18", 1.891),
    "wine_red": ("mae", "20:20", 0.2395),
    "power_plant": ("rmse", "20:20", 3.385),
}


def fit(source, out, **options):
    arguments = [f"--{name.replace('_', '-')}={value}" for name, value in options.items()]
    command = [sys.executable, "-m", "mlpfit", "fit", source, "--out", out, "--resume", "--json"]
    return json.loads(subprocess.check_output([*command, "--test-size=0.1", *arguments]))


def errors(sources, out):
    print("| table | metric | paper (its cell) | trained hard | our model |")
    for source, (metric, cell, figure) in zip(sources, PAPER.values(), strict=True):
        table, (l1, l2), figures = read_table(source), cell.split(":"), []
        for name, options in {"hard": {"l1": l1, "l2": l2, **HARD}, "default": {}}.items():
            result = fit(source, out / f"{table.name}-{name}", **options)
            predicted = load_model(result["model"]).values(table.inputs)
            on_all = score(table.targets.to_numpy(), predicted)[metric][0]
            figures.append(f"{on_all:.3g} / {result['test'][result['delivered']][metric][0]:.3g}")
        print(f"| {table.name} | {LABELS[metric]} | {figure} ({cell}) |", " | ".join(figures), "|")


def trained_hard(table, metric):
    """Every cell's error on all rows, and on the nine tenths of them that trained it."""
    study = Study.of(table, Settings.of("fit", HARD | {"metric": metric, "test_size": 0}))
    rows = np.random.default_rng(0).permutation(len(table.inputs))[:MOST_ROWS]
    split = Split(np.sort(rows[len(rows) // 10 :]), np.sort(rows))
    train = replace(study.problem, folds=[split]).evaluator("cpu")
    truth, trained = study.problem.targets.to_numpy()[split.held], np.isin(split.held, split.train)
    for cell in study.space:
        [trial] = train([Job(cell)])
        predicted = trial.arrays["predictions"]
        yield {
            "l1": cell["l1"],
            "l2": cell["l2"],
            "all rows": score(truth, predicted)[metric][0],
            "training rows": score(truth[trained], predicted[trained])[metric][0],
        }


def searchers(sources, out):
    """Median cells and moves over 200 seeds, until the best cell is found."""
    tables = {}
    for source, (metric, _, _) in zip(sources, PAPER.values(), strict=True):
        table = read_table(source)
        if not (path := out / f"{table.name}-grid.csv").exists():
            pd.DataFrame(trained_hard(table, metric)).to_csv(path, index=False)
        tables[table.name] = pd.read_csv(path)
    for rows in ("all rows", "training rows"):
        print(f"| scored on {rows} | best cell | cells: hill | tabu | moves: hill | tabu |")
        costs = []
        for name, table in tables.items():
            scores, options = table[["l1", "l2", rows]], {"seeds": 200, "tolerance": 0}
            found = compare_searchers(scores, None, ["hill", "tabu"], metric=rows, **options).table
            costs.append([*found.median_evaluations, *found.median_moves])
            best = "{:.0f}:{:.0f}".format(*scores.loc[scores[rows].idxmin()])
            print(f"| {name} | {best} |", *(f"{cost:g} |" for cost in costs[-1]))
        means = map(geometric_mean, zip(*costs, strict=True))
        print("| geometric mean | |", *(f"{mean:.3g} |" for mean in means))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=["errors", "searchers"])
    parser.add_argument("data", type=Path)
    parser.add_argument("--out", type=Path, default=Path("runs/paper"))
    given = parser.parse_args()
    given.out.mkdir(parents=True, exist_ok=True)
    sources = [name if ":" in name else given.data / "clean" / f"{name}.csv" for name in PAPER]
    {"errors": errors, "searchers": searchers}[given.part](sources, given.out)


if __name__ == "__main__":
    main()
