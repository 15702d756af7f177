"""Distinct cells that each searcher tries until it hits one of a score table's best four."""

import argparse
from functools import partial
from statistics import geometric_mean, median

import pandas as pd

from mlpfit.searchers.catalogue import configure
from mlpfit.searchers.engine import Search, Strategy
from mlpfit.searchers.tpe import optuna_steps
from mlpfit.space import Candidate, Outcome, Space

Scores = dict[Candidate, Outcome]
BEST = 4


def read_tables(path: str) -> dict[str, Scores]:
    return {
        name: {Candidate(l1=row.l1, l2=row.l2): Outcome(row.loss) for row in rows.itertuples()}
        for name, rows in pd.read_csv(path).fillna({"loss": float("inf")}).groupby("table")
    }


def evaluations(strategy: Strategy, scores: Scores, seed: int, cap: int | None) -> tuple[int, bool]:
    """The place of the first hit, or else the cap, and whether there was a hit."""
    space = Space({axis: sorted({cell[axis] for cell in scores}) for axis in ("l1", "l2")})
    goal = sorted(scores.values())[BEST - 1].loss
    search = Search(strategy, space, seed, budget=cap, goal=goal)
    search.advance(scores)
    hits = (place for place, seen in enumerate(search.seen.values(), 1) if seen.loss <= goal)
    return next(hits, search.budget), search.stop == "goal"


def report(
    name: str, strategy: Strategy, tables: dict[str, Scores], seeds: int, cap: int | None = None
) -> None:
    runs = [
        [evaluations(strategy, scores, seed, cap) for seed in range(seeds)]
        for scores in tables.values()
    ]
    medians = [median(count for count, _ in table) for table in runs]
    capped = sum(not hit for table in runs for _, hit in table)
    span = f"{min(medians):.0f}-{max(medians):.0f}"
    print(f"| {name} | {geometric_mean(medians):.1f} | {span} | {seeds} | {capped} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("scores", help="a CSV file with the columns table, l1, l2 and loss")
    parser.add_argument("--seeds", type=int, default=30)
    parser.add_argument("--gp-seeds", type=int, default=3, help="0 leaves the slow GP sampler out")
    parser.add_argument("--gp-cap", type=int, default=100, help="a capped run counts as this many")
    args = parser.parse_args()
    tables = read_tables(args.scores)

    print("| searcher | cells | easiest-hardest table | seeds | capped runs |")
    print("|---|--:|--:|--:|--:|")
    for batch in (1, 2, 4):
        report(
            f"surrogate, batch {batch}",
            configure("surrogate", {"batch": batch}),
            tables,
            args.seeds,
        )
    for name in ("genetic", "annealing", "tabu", "random", "hill"):
        report(name, configure(name, {}), tables, args.seeds)
    report("Optuna TPE", configure("tpe", {}), tables, args.seeds)
    if args.gp_seeds:
        sampler = partial(optuna_steps, sampler="GPSampler")
        report("Optuna GP", sampler, tables, args.gp_seeds, args.gp_cap)


if __name__ == "__main__":
    main()
