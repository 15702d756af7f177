"""Distinct cells that each searcher tries until it hits one of a score table's best four."""

import argparse
from functools import partial
from statistics import geometric_mean, median

from mlpfit.models.data.options import Dialect
from mlpfit.orchestration.studies.convergence import Surface
from mlpfit.orchestration.studies.score_tables import read_scores
from mlpfit.searchers.catalogue import configure
from mlpfit.searchers.engine import Search, Strategy
from mlpfit.searchers.tpe import optuna_steps

BEST = 4


def evaluations(strategy: Strategy, table: Surface, seed: int, cap: int | None) -> tuple[int, bool]:
    """The place of the first hit, or else the cap, and whether there was a hit."""
    goal = sorted(table.outcomes.values())[BEST - 1].loss
    search = Search(strategy, table.space, seed, budget=cap, goal=goal)
    search.advance(table.outcomes)
    hits = (place for place, seen in enumerate(search.seen.values(), 1) if seen.loss <= goal)
    return next(hits, search.budget), search.stop == "goal"


def report(
    name: str, strategy: Strategy, tables: list[Surface], seeds: int, cap: int | None = None
) -> None:
    runs = [[evaluations(strategy, table, seed, cap) for seed in range(seeds)] for table in tables]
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
    tables = read_scores(args.scores, Dialect())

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
