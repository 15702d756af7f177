"""Distinct cells that each searcher tries until it hits one of a score table's best four.

python benchmarks/searchers.py DATA/scores/tables.csv

The surrogate's shapes are learnt afresh for each table, without its data set.
"""

import argparse
from functools import partial
from pathlib import Path
from statistics import geometric_mean, median
from tempfile import TemporaryDirectory

from shapes import data_set, learn, read_tables

from mlpfit.searchers import shapes
from mlpfit.searchers.catalogue import configure
from mlpfit.searchers.engine import Search
from mlpfit.searchers.tpe import optuna_steps
from mlpfit.space import Outcome, Topologies

BEST = 4
OWN = Path(__file__).with_name("scores.csv.gz")
# No choice in the surrogate's design was made with these data sets in sight.
UNSEEN = {
    "air_quality",
    "diabetes",
    "digits",
    "breast_cancer",
    "two_inputs",
    "q_learning",
    "random_walk",
    "no_step_back",
    "wine_cultivar",
    "credit_balance",
    "mackey_glass",
    "iris",
}
CONTESTANTS = {
    "surrogate": configure("surrogate", {}),
    "surrogate, batch 1": configure("surrogate", {"batch": 1}),
    **{name: configure(name, {}) for name in ("genetic", "annealing", "tabu", "random", "hill")},
    "Optuna TPE": configure("tpe", {}),
    "Optuna GP": partial(optuna_steps, sampler="GPSampler"),
}


def cells_needed(strategy, losses, seeds, cap=None):
    """The median over seeds. A run that reaches the cap counts as a hit there."""
    space, goal, counts = Topologies(), sorted(losses)[BEST - 1], []
    outcomes = dict(zip(space, map(Outcome, losses), strict=True))
    for seed in range(seeds):
        search = Search(strategy, space, seed, cap, goal)
        search.advance(outcomes)
        hits = (place for place, seen in enumerate(search.seen.values(), 1) if seen.loss <= goal)
        counts.append(next(hits, search.budget))
    return median(counts)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("scores", nargs="*", help="more tables: columns table, l1, l2 and loss")
    parser.add_argument("--seeds", type=int, default=15)
    parser.add_argument("--tpe-seeds", type=int, default=5)
    parser.add_argument("--gp-seeds", type=int, default=0, help="it is slow, and capped at 60")
    given = parser.parse_args()
    tables = read_tables([OWN, *given.scores])
    print("| searcher | unseen tables | easiest-hardest | design tables | seeds |")
    with TemporaryDirectory() as folder:
        for name in tables:
            others = {other: y for other, y in tables.items() if data_set(other) != data_set(name)}
            learn(others, Path(folder, f"{name}.npz"))
        for label, strategy in CONTESTANTS.items():
            peers = {"Optuna TPE": given.tpe_seeds, "Optuna GP": given.gp_seeds}
            if not (seeds := peers.get(label, given.seeds)):
                continue
            unseen, design, cap = [], [], 60 if label == "Optuna GP" else None
            for name, losses in tables.items():
                shapes.FILE = Path(folder, f"{name}.npz")
                count = cells_needed(strategy, losses, seeds, cap)
                (unseen if name in UNSEEN else design).append(count)
            figures = f"{geometric_mean(unseen):.1f} | {min(unseen):g}-{max(unseen):g}"
            print(f"| {label} | {figures} | {geometric_mean(design):.1f} | {seeds} |", flush=True)


if __name__ == "__main__":
    main()
