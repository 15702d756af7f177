"""How close a small table's reported score is to the truth, and how often its interval holds it.

python benchmarks/honesty.py [--rows 60] [--seeds 10] [NAME=VALUE ...]

Each fit has default settings, apart from the options that are given. The truth is the delivered
model's score on 5,000 fresh rows.
"""

import argparse
import time
from dataclasses import replace

import numpy as np
import pandas as pd

from mlpfit.models.data.table import Table
from mlpfit.models.metrics import score
from mlpfit.orchestration.options import Settings
from mlpfit.orchestration.session import carry_out
from mlpfit.orchestration.studies.study import Study

FRESH = 5000
FUNCTIONS = {  # of inputs in [0, 1]: their number, the law, and the noise's standard deviation
    "wave": (2, lambda a, b: np.sin(5 * a) + b, 0.3),
    "product": (3, lambda a, b, c: 4 * a * b + np.exp(c), 0.4),
    "saturation": (4, lambda a, b, c, _: 5 * a / (0.2 + a) - 2 * b + c * c, 0.4),
    "plane": (6, lambda a, b, c, d, *_: 3 * a - 2 * b + c + d / 2, 0.5),
    "bump": (2, lambda a, b: 3 * np.exp(-8 * ((a - 0.4) ** 2 + (b - 0.6) ** 2)), 0.2),
    "friedman": (
        5,
        lambda a, b, c, d, e: 10 * np.sin(np.pi * a * b) + 20 * (c - 0.5) ** 2 + 10 * d + 5 * e,
        1.5,
    ),
}


def draw(name, rows, rng):
    count, law, noise = FUNCTIONS[name]
    x = rng.random((count, rows))
    y = law(*x) + rng.normal(0, noise, rows)
    return pd.DataFrame(x.T).add_prefix("x"), pd.DataFrame({"y": y})


def measure(name, rows, seed, options):
    rng = np.random.default_rng([seed, rows, len(name)])
    settings = Settings.of("fit", {"seed": seed, "jobs": 1, **options})
    began = time.process_time()
    study = Study.of(Table(name, *draw(name, rows, rng)), settings)
    answer = carry_out(replace(study, quick_baselines=True))
    seconds, fit = time.process_time() - began, answer.result.fit
    inputs, targets = draw(name, FRESH, rng)
    true = score(targets.to_numpy(), answer.model.values(inputs))
    ratio = fit.test[fit.delivered]["rmse"][0] / true["rmse"][0]
    held = {
        f"{m} held": low <= true[m][0] <= high for m, [(low, high)] in fit.test_interval.items()
    }
    error = true["rmse"][0] / FUNCTIONS[name][2]
    found = {"off by": abs(ratio - 1), "bias": ratio - 1, **held}
    return {"function": name, **found, "RMSE / noise": error, "CPU s": seconds}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("options", nargs="*", metavar="NAME=VALUE")
    parser.add_argument("--rows", type=int, default=60)
    parser.add_argument("--seeds", type=int, default=10)
    parser.add_argument("--first-seed", type=int, default=0)
    given = parser.parse_args()
    options = dict(pair.split("=", 1) for pair in given.options)
    seeds = range(given.first_seed, given.first_seed + given.seeds)
    runs = pd.DataFrame(measure(name, given.rows, s, options) for name in FUNCTIONS for s in seeds)
    means = runs.groupby("function", sort=False).mean()
    means.loc["all"] = means.mean()
    print(means.round(3).to_string())


if __name__ == "__main__":
    main()
