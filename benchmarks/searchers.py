"""Distinct cells that each searcher tries until it hits one of a score table's best four.

python benchmarks/searchers.py DATA/scores/tables.csv

The surrogate's shapes are learnt afresh for each table, without its data set.
"""

import argparse
from functools import partial
from pathlib import Path
from statistics import geometric_mean, median
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
from shapes import data_set, learn, read_tables, smoothed

from mlpfit.searchers import shapes
from mlpfit.searchers.catalogue import configure
from mlpfit.searchers.engine import Search
from mlpfit.searchers.tpe import optuna_steps
from mlpfit.space import Outcome, Topologies

BEST = 4
OWN = Path(__file__).with_name("scores.csv.gz")
# No choice in the surrogate's design was made with these data sets in sight.
UNSEEN = """
AER.USSeatBelts DAAG.ais DAAG.leafshape Ecdat.BudgetUK HistData.GaltonFamilies HistData.Pollen
ISLR.Carseats ISLR.College Stat2Data.Pines geepack.dietox ggplot2.diamonds keel.australian
keel.banana keel.penbased keel.saheart keel.segment keel.vowel modeldata.biomass mosaicData.Births
nycflights13.airports nycflights13.weather openintro.bdims openintro.epa2021 openintro.fastfood
plm.RiceFarms robustbase.ambientNOxCH
""".split()  # noqa: SIM905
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


def oracle(name, tables):
    """Cells needed by one who has the table's twin, made with other initial weights, smoothed."""
    twin = name[:-1] + {"0": "1", "1": "0"}[name[-1]]
    losses = tables[name][smoothed(tables[twin])[0].argsort()]
    return 1 + (losses <= np.sort(losses)[BEST - 1]).argmax()


def group_of(name):
    if data_set(name) not in UNSEEN:
        return "design"
    return "unseen, lm" if "-lm" in name else "unseen, lbfgs"


def show(label, counts):
    groups = pd.Series(counts).groupby(group_of)
    means = (f"{group} {geometric_mean(own):.1f} ({len(own)} tables)" for group, own in groups)
    print(f"{label}:", "; ".join(means), flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("scores", nargs="*", help="more tables: columns table, l1, l2 and loss")
    parser.add_argument("--seeds", type=int, default=15)
    parser.add_argument("--tpe-seeds", type=int, default=5)
    parser.add_argument("--gp-seeds", type=int, default=0, help="it is slow, and capped at 60")
    parser.add_argument("--design", action="store_true", help="search the design tables too")
    given = parser.parse_args()
    tables = read_tables([OWN, *given.scores])
    surfaces = {name: smoothed(losses) for name, losses in tables.items()}
    searched = [name for name in tables if given.design or data_set(name) in UNSEEN]
    twins = (name for name in searched if name[-2:] in ("-0", "-1") and name[:-1] + "1" in tables)
    show("oracle", {name: oracle(name, tables) for name in twins})
    with TemporaryDirectory() as folder:
        for name in searched:
            others = [surfaces[other] for other in tables if data_set(other) != data_set(name)]
            learn(others, Path(folder, f"{name}.npz"))
        for label, strategy in CONTESTANTS.items():
            peers = {"Optuna TPE": given.tpe_seeds, "Optuna GP": given.gp_seeds}
            if not (seeds := peers.get(label, given.seeds)):
                continue
            counts, cap = {}, 60 if label == "Optuna GP" else None
            for name in searched:
                shapes.FILE = Path(folder, f"{name}.npz")
                counts[name] = cells_needed(strategy, tables[name], seeds, cap)
            show(label, counts)


if __name__ == "__main__":
    main()
