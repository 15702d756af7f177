"""The estimators with default settings on a suite of real tables: test error and CPU time.

python benchmarks/suite.py DATA [--peers catboost realmlp] [--tables NAME ...] [--seed N]

DATA/suite/ holds the tables, each with its folds first and its target last. DATA/scores/suite.csv
holds the errors of 0.2.0 and of the peers. A peer that is named is trained and timed here instead,
and needs `pip install catboost` or `pip install pytabkit`.
"""

import argparse
import time
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.stats import gmean
from threadpoolctl import threadpool_limits

from mlpfit import TopologySearchClassifier, TopologySearchRegressor

FEW_ROWS = 450  # a shorter table is tested on each of its three folds in turn
LEAST_LOG_LOSS = 0.02  # below it, ratios would say little


def mlpfit(has_classes, text, seed):
    return (TopologySearchClassifier if has_classes else TopologySearchRegressor)(random_state=seed)


def catboost(has_classes, text, seed):
    from catboost import CatBoostClassifier, CatBoostRegressor

    quiet = {"verbose": 0, "thread_count": 1, "allow_writing_files": False}
    kind = CatBoostClassifier if has_classes else CatBoostRegressor
    return kind(cat_features=text, random_seed=seed, **quiet)


def realmlp(has_classes, text, seed):
    from pytabkit import RealMLP_TD_Classifier, RealMLP_TD_Regressor

    common = {"device": "cpu", "n_threads": 1, "random_state": seed}
    if has_classes:
        return RealMLP_TD_Classifier(val_metric_name="cross_entropy", use_ls=False, **common)
    return RealMLP_TD_Regressor(**common)


def measure(make, path, has_classes, seed):
    """The test RMSE or log loss, and the CPU seconds of one fit."""
    inputs = pd.read_csv(path)
    folds, target = inputs.pop("fold"), inputs.pop(inputs.columns[-1])
    text = list(inputs.select_dtypes(exclude=["number", "bool"]))
    losses, seconds = [], []
    for fold in range(3 if len(inputs) < FEW_ROWS else 1):
        train, rows = folds != fold, inputs.copy()
        if make is not mlpfit:  # the peers do not take every empty cell
            rows[text] = rows[text].fillna("empty").astype(object)
        if make is realmlp:
            rows = rows.fillna(rows[train].median(numeric_only=True))
        model, began = make(has_classes, text, seed), time.process_time()
        model.fit(rows[train], target[train])
        seconds.append(time.process_time() - began)
        truth = target[~train].to_numpy()
        if has_classes:
            chances = model.predict_proba(rows[~train]) * (truth[:, None] == model.classes_)
            losses.extend(-np.log(chances.sum(axis=1).clip(1e-15)))
        else:
            losses.extend((model.predict(rows[~train]).ravel() - truth) ** 2)
    return np.mean(losses) ** (1 if has_classes else 0.5), np.mean(seconds)


def main():
    peers = {"catboost": catboost, "realmlp": realmlp}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--peers", nargs="+", choices=peers, default=[])
    parser.add_argument("--tables", nargs="+")
    parser.add_argument("--seed", type=int, default=0)
    given = parser.parse_args()
    errors = pd.read_csv(given.data / "scores" / "suite.csv", index_col="table")
    errors = errors.loc[given.tables or errors.index]
    contestants = {"mlpfit": mlpfit} | {name: peers[name] for name in given.peers}
    seconds, rivals = pd.DataFrame(index=errors.index), ["mlpfit_0_2", *peers]

    def ratios(table):
        floor = LEAST_LOG_LOSS if errors.task[table] == "classes" else 0
        own = errors.loc[table, ["mlpfit", *rivals]].astype(float).clip(lower=floor)
        return own["mlpfit"] / own[rivals]

    warnings.simplefilter("ignore")  # of test rows outside the training range
    print(f"{'table':20} {'error':>10} {'CPU s':>6}  against {', '.join(rivals)}")
    for table, task in errors.task.items():
        for name, make in contestants.items():
            path = given.data / "suite" / f"{table}.csv"
            with threadpool_limits(1):
                found = measure(make, path, task == "classes", given.seed)
            errors.loc[table, name], seconds.loc[table, name] = found
        ours = f"{table:20} {errors.mlpfit[table]:10.5g} {seconds.mlpfit[table]:6.1f} "
        print(ours, *(f"{ratio:.3f}" for ratio in ratios(table)), flush=True)
    for task, tables in errors.groupby("task").groups.items():
        against = pd.DataFrame([ratios(table) for table in tables])
        print(f"\n{len(tables)} tables of {task}; our error as a ratio to")
        for name, own in against.items():
            wins = f"lower on {(own < 1).sum()}"
            print(f"  {name}: geometric mean {gmean(own):.3f}, worst {own.max():.3f}, {wins}")
        print("  CPU seconds:", seconds.loc[tables].sum().round(1).to_dict())


if __name__ == "__main__":
    main()
