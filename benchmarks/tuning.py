"""The surrogate beside Optuna's samplers after 40 trials, on a Tune user's kind of space.

python benchmarks/tuning.py functions
python benchmarks/tuning.py boosting --suite DATA/suite
"""

import argparse
import time
from functools import partial
from pathlib import Path
from statistics import geometric_mean, median

import numpy as np
import optuna
import pandas as pd
from functions import DESIGN, UNSEEN
from ray import tune
from ray.tune.search.optuna import OptunaSearch
from sklearn.ensemble import HistGradientBoostingRegressor

from mlpfit.searchers import RandomSearcher, SurrogateSearcher

TRIALS = 40
BOOSTED = ("agnp", "aquatic_toxicity", "bike_day", "crossed_barrel", "hitters", "steel_yield")
BOOSTING = {
    "learning_rate": tune.loguniform(0.01, 1),
    "max_iter": tune.lograndint(10, 120),
    "max_leaf_nodes": tune.lograndint(2, 32),
    "min_samples_leaf": tune.lograndint(1, 64),
    "max_features": tune.uniform(0.2, 1),
    "loss": tune.choice(["squared_error", "absolute_error", "poisson"]),
}


def optuna_search(sampler, seed):
    return OptunaSearch(sampler=sampler(seed=seed))


SEARCHERS = {
    "surrogate": SurrogateSearcher,
    "TPE": partial(optuna_search, optuna.samplers.TPESampler),
    "GP": partial(optuna_search, optuna.samplers.GPSampler),
    "random": RandomSearcher,
}


def search(kind, objective, space, seed, trials=TRIALS):
    """The best loss, and the CPU time of each suggestion, with one trial at a time."""
    searcher, losses, seconds = kind(seed=seed), [], []
    searcher.set_search_properties("loss", "min", space)
    for trial in map(str, range(trials)):
        began = time.process_time()
        config = searcher.suggest(trial)
        seconds.append(time.process_time() - began)
        losses.append(objective(config))
        searcher.on_trial_complete(trial, {"loss": losses[-1]})
    return min(losses), seconds


def boosting(path):
    """RMSE on the table's fold 0 of gradient boosting that is trained on the rest."""
    rows = pd.read_csv(path)
    held, y = rows.pop("fold") == 0, rows.pop(rows.columns[-1])
    x = pd.get_dummies(rows).to_numpy(float)

    def rmse(config):
        model = HistGradientBoostingRegressor(**config, max_bins=32, random_state=0)
        return np.sqrt(np.mean((model.fit(x[~held], y[~held]).predict(x[held]) - y[held]) ** 2))

    return rmse


def table(problems, seeds, gp_seeds):
    """Median best losses, then their geometric mean over TPE's. The GP sampler is slow."""
    counts = {name: n for name in SEARCHERS if (n := gp_seeds if name == "GP" else seeds)}
    print("| problem |", " | ".join(counts), "|")
    rows = []
    for problem, (objective, space) in problems.items():
        runs = {name: partial(search, SEARCHERS[name], objective, space) for name in counts}
        rows.append({name: median(runs[name](s)[0] for s in range(counts[name])) for name in runs})
        print(f"| {problem} |", *(f"{best:.4g} |" for best in rows[-1].values()), flush=True)
    means = (geometric_mean(row[name] / row["TPE"] for row in rows) for name in counts)
    print("| over TPE's |", *(f"{mean:.3f} |" for mean in means))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("problems", choices=["functions", "design", "boosting"])
    parser.add_argument("--suite", type=Path)
    parser.add_argument("--seeds", type=int)
    parser.add_argument("--gp-seeds", type=int, default=3)
    given = parser.parse_args()
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    if given.problems == "boosting":
        problems = {name: (boosting(given.suite / f"{name}.csv"), BOOSTING) for name in BOOSTED}
        table(problems, given.seeds or 7, given.gp_seeds)
        return
    functions = UNSEEN if given.problems == "functions" else DESIGN
    problems = {f"{name} ({f.kinds})": (f, f.space()) for name, f in functions.items()}
    table(problems, given.seeds or 21, given.gp_seeds)
    _, seconds = search(SurrogateSearcher, *problems.popitem()[1], seed=0, trials=220)
    late = 1000 * np.array(seconds[180:])
    print(f"Around 200 trials a suggestion takes {late.mean():.1f} ms, at most {late.max():.1f}.")


if __name__ == "__main__":
    main()
