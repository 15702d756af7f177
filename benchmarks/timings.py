"""Seconds and peak memory of every interface, on tables of five shapes.

python benchmarks/timings.py DATA [small usual long wide targets] [--parts commands methods rows]

Memory is that of the largest single process.
"""

import argparse
import os
import subprocess
import sys
import time
from contextlib import chdir
from itertools import product
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd

from mlpfit.models.data.options import Roles
from mlpfit.models.data.reader import read_table
from mlpfit.models.training.problem import Job
from mlpfit.models.training.trainers.catalogue import TRAINERS
from mlpfit.orchestration.options import Settings
from mlpfit.orchestration.studies.study import Study
from mlpfit.searchers.catalogue import STRATEGIES, configure
from mlpfit.searchers.engine import Search
from mlpfit.space import Candidate, Outcome, Topologies

MLPFIT = [sys.executable, "-m", "mlpfit"]
ESTIMATOR = """
import sys, pandas as pd, mlpfit
rows, count = pd.read_csv("rows.csv"), int(sys.argv[1])
mlpfit.TopologySearchRegressor().fit(rows.iloc[:, :-count], rows.iloc[:, -count:])
"""
ONE_TRIAL = """
from timings import *
print(one_trial("auto", Candidate(l1=20, l2=20)))
"""


def generated(rows, inputs, targets=1):
    """Smooth functions of three directions in the inputs, with a tenth of noise."""
    rng = np.random.default_rng(0)
    x = rng.normal(size=(rows, inputs))
    u, v, w = rng.normal(0, inputs**-0.5, (3, targets, inputs)) @ x.T
    y = np.sin(2 * u) + v * np.tanh(w) + rng.normal(0, 0.1, u.shape)
    return pd.DataFrame(x).add_prefix("x").join(pd.DataFrame(y.T).add_prefix("y")).round(5)


def tables(data):
    return {
        "small": lambda: (pd.read_csv(data / "clean/auto_mpg.csv")[:300], 1),
        "usual": lambda: (pd.read_csv(data / "clean/insurance.csv"), 1),
        "long": lambda: (pd.read_csv(data / "clean/protein.csv"), 1),
        "wide": lambda: (generated(3000, 200), 1),
        "targets": lambda: (generated(1500, 8, 5), 5),
    }


def measure(*command):
    began = time.perf_counter()
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    _, status, usage = os.wait4(subprocess.Popen(command, **quiet).pid, 0)
    assert status == 0, command
    return f"{time.perf_counter() - began:.1f} s, {usage.ru_maxrss / 2**20:.2f} GB"


def commands(rows, count):
    targets = [f"--target={name}" for name in rows.columns[-count:]]
    small_grid = ["--l1=1:4", "--l2=0:3"]
    yield "inspect", measure(*MLPFIT, "inspect", "rows.csv", *targets)
    yield "fit", measure(*MLPFIT, "fit", "rows.csv", *targets, "--out=run")
    yield "resume", measure(*MLPFIT, "fit", "--out=run", "--resume")
    yield "report", measure(*MLPFIT, "report", "run")
    yield "recommend", measure(*MLPFIT, "recommend", "run", "--max", rows.columns[-1])
    new = rows.sample(200, random_state=0)
    new[rows.columns[-1]] = new.iloc[:, -1] * 1.001  # so that they are new measurements
    new.to_csv("new.csv", index=False)
    yield "check 200 rows", measure(*MLPFIT, "check", "run", "new.csv")
    yield "compare 16 cells", measure(*MLPFIT, "compare", "rows.csv", *targets, *small_grid)
    yield "calibrate 16 cells", measure(*MLPFIT, "calibrate", "rows.csv", *targets, *small_grid)
    yield "estimator", measure(sys.executable, "-c", ESTIMATOR, str(count))
    yield "predict", measure(*MLPFIT, "predict", "run", "rows.csv", "--out=out.csv")
    if len(rows) > 10_000:
        rows.sample(10**6, replace=True, random_state=0).to_csv("million.csv", index=False)
        yield (
            "predict a million",
            measure(*MLPFIT, "predict", "run", "million.csv", "--out=out.csv"),
        )
    for suffix in ("xlsx", "py", "m", "onnx", "html", "tex"):
        yield f"export {suffix}", measure(*MLPFIT, "export", "run", f"--out=model.{suffix}")


def one_trial(trainer, candidate, targets=()):
    table = read_table("rows.csv", roles=Roles(target=tuple(targets)))
    problem = Study.of(table, Settings.of("fit", {"trainer": trainer})).problem
    [trial] = problem.evaluator("cpu")([Job(candidate)])
    return f"{trial.seconds:.2f} s, loss {trial.outcome.loss:.4g}"


def methods(rows, count):
    for trainer in TRAINERS:
        yield f"{trainer}, 10:5", one_trial(trainer, Candidate(l1=10, l2=5), rows.columns[-count:])


def searchers():
    rng = np.random.default_rng(0)
    known = {cell: Outcome(rng.random(), metrics={"signal": 2}) for cell in Topologies()}
    for name in STRATEGIES:
        began = time.perf_counter()
        (search := Search(configure(name, {}), Topologies(), budget=100)).advance(known)
        print(f"{name}: {(time.perf_counter() - began) / len(search.seen) * 1000:.2f} ms a cell")


def growth():
    for rows in (12_500, 25_000, 50_000, 100_000):
        generated(rows, 20).to_csv("rows.csv", index=False)
        script = f"import sys; sys.path.append({str(Path(__file__).parent)!r})\n{ONE_TRIAL}"
        trial = subprocess.Popen([sys.executable, "-c", script], stdout=subprocess.PIPE, text=True)
        memory = os.wait4(trial.pid, 0)[2].ru_maxrss / 2**20
        print(f"20:20 on {rows:,} x 20: {trial.stdout.read().strip()}, {memory:.2f} GB", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=lambda text: Path(text).resolve())
    parser.add_argument("tables", nargs="*")
    parser.add_argument("--parts", nargs="+", default=["commands", "methods", "rows"])
    given = parser.parse_args()
    parts = [part for part in (commands, methods) if part.__name__ in given.parts]
    print("--help:", measure(*MLPFIT, "--help"))
    # Training in this process comes last, as a child's peak memory counts its parent's too.
    if "rows" in given.parts:
        with TemporaryDirectory() as folder, chdir(folder):
            growth()
    for part, name in product(parts, given.tables or tables(given.data)):
        with TemporaryDirectory() as folder, chdir(folder):
            rows, count = tables(given.data)[name]()
            rows.to_csv("rows.csv", index=False)
            for what, figures in part(rows, count):
                print(f"{name}, {what}: {figures}", flush=True)
    if "methods" in given.parts:
        searchers()


if __name__ == "__main__":
    main()
