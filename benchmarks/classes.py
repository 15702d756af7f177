"""Test accuracy over repeated 80/20 splits, beside MLPClassifier tuned by Optuna in 40 trials.

python benchmarks/classes.py DATA [--splits 15]
"""

import argparse
import time
import warnings
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

import pandas as pd
from peer import with_optuna
from sklearn.model_selection import StratifiedKFold, cross_val_score, train_test_split
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from threadpoolctl import threadpool_limits

from mlpfit import TopologySearchClassifier


def tuned_mlp(X, y, seed):
    def network(l1, l2, alpha):
        sizes = (l1, l2) if l2 else (l1,)
        mlp = MLPClassifier(sizes, "tanh", solver="lbfgs", alpha=alpha, random_state=0)
        return make_pipeline(StandardScaler(), mlp)

    def loss(l1, l2, alpha):
        folds = StratifiedKFold(5, shuffle=True, random_state=seed)
        return -cross_val_score(network(l1, l2, alpha), X, y, cv=folds).mean()

    return network(**with_optuna(loss, seed, alpha=(1e-3, 10))).fit(X, y)


def searched(X, y, seed):
    return TopologySearchClassifier(random_state=seed).fit(X, y)


def measure(rows, seed):
    X, y = rows.iloc[:, :-1].to_numpy(), rows.iloc[:, -1].to_numpy()
    X, X_test, y, y_test = train_test_split(X, y, test_size=0.2, stratify=y, random_state=seed)
    scores = {}
    for name, train in (("mlpfit", searched), ("peer", tuned_mlp)):
        began = time.process_time()
        with threadpool_limits(1), warnings.catch_warnings(action="ignore"):
            scores[name] = 100 * train(X, y, seed).score(X_test, y_test)
        scores[f"{name} seconds"] = time.process_time() - began
    return scores | {"difference": scores["mlpfit"] - scores["peer"]}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--splits", type=int, default=15)
    given = parser.parse_args()
    with ProcessPoolExecutor() as pool:
        for name in ("ionosphere", "glass", "vehicle"):
            rows = pd.read_csv(given.data / "clean" / f"{name}.csv")
            scores = pd.DataFrame(pool.map(partial(measure, rows), range(given.splits)))
            cells = (f"{key} {s.mean():.1f} ± {s.sem():.1f}" for key, s in scores.items())
            print(f"{name}: {', '.join(cells)}", flush=True)


if __name__ == "__main__":
    main()
