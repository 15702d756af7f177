"""One trial, and a whole cold `mlpfit fit`, beside scikit-learn and Optuna.

python benchmarks/speed.py DATA [trial] [concrete] [power_plant] [any table of clean/ or suite/]
"""

import argparse
import json
import subprocess
import sys
import time
import warnings
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
import peer
from accuracy import test_masks
from sklearn.model_selection import cross_val_predict
from threadpoolctl import threadpool_limits

from mlpfit.models.data.reader import read_table
from mlpfit.models.training.problem import Job
from mlpfit.orchestration.options import Settings
from mlpfit.orchestration.studies.study import Study
from mlpfit.space import Candidate

PEER = [sys.executable, peer.__file__, "rows.csv"]
ESTIMATOR = """
import json, pandas as pd, mlpfit
rows = pd.read_csv("rows.csv")
test, y = rows.pop("test") == 1, rows.pop(rows.columns[-1])
errors = mlpfit.TopologySearchRegressor().fit(rows[~test], y[~test]).predict(rows[test]) - y[test]
print(json.dumps({"rmse": (errors**2).mean() ** 0.5}))
"""
CONTESTANTS = {
    "mlpfit fit": [
        sys.executable,
        "-m",
        "mlpfit",
        "fit",
        "rows.csv",
        "--test-column=test",
        "--json",
    ],
    "Optuna and scikit-learn": PEER,
    "the same, 200 iterations": [*PEER, "--iterations=200"],
    "the same on Ray Tune with its MLflow callback": [*PEER, "--ray"],
    "the regressor, on one core": [sys.executable, "-c", ESTIMATOR],
}


def timed(work):
    began = time.perf_counter()
    return work(), time.perf_counter() - began


def one_trial(data, seed):
    """14:10 on concrete, on one core, with the same five folds for both."""
    settings = Settings.of("fit", {"test_size": 0, "seed": seed})
    problem = Study.of(read_table(data / "clean/concrete.csv"), settings).problem
    X, y = problem.inputs.to_numpy(), problem.targets.to_numpy()[:, 0]
    evaluate = problem.evaluator("cpu")
    [ours], our_seconds = timed(lambda: evaluate([Job(Candidate(l1=14, l2=10))]))
    with threadpool_limits(1), warnings.catch_warnings(action="ignore"):
        model = peer.network(14, 10, 1000)
        theirs, their_seconds = timed(lambda: cross_val_predict(model, X, y, cv=problem.folds))
    return our_seconds, their_seconds, ours.outcome.loss, np.sqrt(np.mean((theirs - y) ** 2))


def whole_fit(data, name, contestants, split):
    """Each contestant is a new process in an empty folder, on one of the standard splits."""
    [path] = [*data.glob(f"clean/{name}.csv"), *data.glob(f"suite/{name}.csv")][:1]
    rows = pd.read_csv(path).drop(columns="fold", errors="ignore")
    rows["test"] = list(test_masks(len(rows), split))[-1].astype(int)
    our_seconds = None
    for contestant, command in list(CONTESTANTS.items())[:contestants]:
        with TemporaryDirectory() as folder:
            rows.to_csv(Path(folder, "rows.csv"), index=False)
            began = time.perf_counter()
            done = subprocess.run(command, cwd=folder, capture_output=True, check=True)
            seconds = time.perf_counter() - began
        answer = json.loads(done.stdout.splitlines()[-1])
        rmse = answer.get("rmse") or answer["test"]["committee"]["rmse"][0]
        our_seconds = our_seconds or seconds
        ratio = seconds / our_seconds
        print(f"| {name} | {contestant} | {seconds:.1f} s | {ratio:.1f} | {rmse:.3f} |", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("parts", nargs="*", default=["trial", "concrete", "power_plant"])
    parser.add_argument("--contestants", type=int, default=len(CONTESTANTS), help="the first few")
    parser.add_argument("--split", type=int, default=1, help="which of the twenty")
    given = parser.parse_args()
    for part in given.parts:
        if part != "trial":
            whole_fit(given.data, part, given.contestants, given.split)
            continue
        ours, theirs, our_rmse, their_rmse = np.array(
            [one_trial(given.data, s) for s in range(5)]
        ).T
        print(
            f"one trial: {median(ours):.2f} s against {median(theirs):.2f} s, "
            f"{median(theirs / ours):.1f}x; "
            f"RMSE {our_rmse.mean():.3f} against {their_rmse.mean():.3f}"
        )


if __name__ == "__main__":
    main()
