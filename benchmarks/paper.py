"""The topology paper's study: all 420 cells on its six tables, and the searchers on each.

python benchmarks/paper.py DATA [--out runs/paper]

A second call resumes the first. The score tables are gathered in OUT/scores.csv.
"""

import argparse
import json
import subprocess
import sys
from pathlib import Path

import pandas as pd

from mlpfit import load_model
from mlpfit.models.data.reader import read_table
from mlpfit.models.metrics import LABELS, score

SEARCHERS = ["hill", "tabu", "random", "surrogate"]
PAPER = {  # its metric, best cell and result
    "example:random_walk": ("rae", "19:19", 2.550),
    "example:no_step_back": ("rae", "18:20", 3.307),
    "example:q_learning": ("rae", "19:18", 5.412),
    "concrete": ("rmse", "17:18", 1.891),
    "wine_red": ("mae", "20:20", 0.2395),
    "power_plant": ("rmse", "20:20", 3.385),
}


def mlpfit(command, source, out, *options):
    arguments = [command, source, "--out", out, "--resume", "--json", *options]
    done = subprocess.run([sys.executable, "-m", "mlpfit", *arguments], stdout=subprocess.PIPE)
    done.check_returncode()
    return json.loads(done.stdout)


def all_rows_and_held_out(result, table, metric):
    predicted = load_model(result["model"]).values(table.inputs)
    on_all = score(table.targets.to_numpy(), predicted)[metric][0]
    return f"{on_all:.3g} / {result['test'][result['delivered']][metric][0]:.3g}"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--out", type=Path, default=Path("runs/paper"))
    given = parser.parse_args()
    print("| table | metric | paper | its cell, trained hard | our cell | our model |", end=" ")
    print(" | ".join(SEARCHERS), "|")
    scores = []
    for name, (metric, cell, figure) in PAPER.items():
        source = name if ":" in name else given.data / "clean" / f"{name}.csv"
        table = read_table(source)
        out, (l1, l2) = given.out / table.name, cell.split(":")
        ours = mlpfit("compare", source, out, "--metric", metric, "--searcher", ",".join(SEARCHERS))
        hard = ["--l1", l1, "--l2", l2, "--validation=none", "--decay=0", "--steps=150"]
        theirs = mlpfit("fit", source, f"{out}-hard", *hard)
        cells = [
            f"{table.name} | {LABELS[metric]} | {figure} ({cell})",
            all_rows_and_held_out(theirs, table, metric),
            "{l1}:{l2}".format(**ours["best"]),
            all_rows_and_held_out(ours, table, metric),
            *(f"{ours['searchers'][searcher]['median_evaluations']:g}" for searcher in SEARCHERS),
        ]
        print("|", " | ".join(cells), "|", flush=True)
        scores.append(pd.read_csv(out / "scores.csv").assign(table=table.name))
        pd.concat(scores).to_csv(given.out / "scores.csv", index=False)


if __name__ == "__main__":
    main()
