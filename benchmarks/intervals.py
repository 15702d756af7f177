"""How well the 90% intervals and `check` do on held-out rows, with default settings.

python benchmarks/intervals.py DATA [NAME ...]

A name is a regression table of DATA/suite, tested on its own folds, or one of DATA/clean, tested
on a random third of up to 3,000 rows.
"""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd

from mlpfit.models.data.assembly import table_from_frames
from mlpfit.orchestration.options import Settings
from mlpfit.orchestration.session import carry_out
from mlpfit.orchestration.studies.study import Study

CHECKS, CHECKED_ROWS = 40, 30


def splits(data, name):
    if (data / "suite" / f"{name}.csv").exists():
        rows = pd.read_csv(data / "suite" / f"{name}.csv")
        folds = rows.pop("fold")
    else:
        rows = pd.read_csv(data / "clean" / f"{name}.csv").sample(frac=1, random_state=0)[:3000]
        folds = rows.groupby(list(rows)[:-1], dropna=False, sort=False).ngroup() % 3
    for fold in range(3 if len(rows) < 450 else 1):
        yield rows[folds != fold], rows[folds == fold]


def fitted(train):
    table = table_from_frames(train.iloc[:, :-1], train.iloc[:, -1:])
    settings = Settings.of("fit", {"jobs": 1, "test_split": "folds"})
    return carry_out(Study.of(table, settings)).model


def row_figures(model, test, rng):
    rows, truth = model.match(test), test.iloc[:, -1].to_numpy()
    lower, upper = (end[:, 0] for end in model.interval(rows))
    miss = np.maximum(lower - truth, 0) + np.maximum(truth - upper, 0)
    blanked = rows.mask(rng.integers(rows.shape[1], size=(len(rows), 1)) == range(rows.shape[1]))
    low, high = (end[:, 0] for end in model.interval(blanked))
    return {
        "score": upper - lower + 20 * miss,
        "covered": miss == 0,
        "filled": (low <= truth) & (truth <= high),
        "far": model.distance(rows) > 1.5,
        "spread": model.network_values(rows)[..., 0].std(axis=0),
        "predicted": model.values(rows)[:, 0],
    }


def alarms(model, test, rng):
    """How often `check` objects: to all rows, to a few, and to a few with the target shifted."""
    target, whole = test.columns[-1], model.check(test)
    few = [test.sample(CHECKED_ROWS, random_state=rng) for _ in range(CHECKS)]
    shares = {"alarm, all rows": not whole.holds}
    for deviations in (0, 1, 2):
        shift = deviations * whole.scores["rmse"][0] * rng.choice([-1, 1], CHECKS)
        moved = (
            rows.assign(**{target: rows[target] + by}) for rows, by in zip(few, shift, strict=True)
        )
        shares[f"alarm, shift {deviations}"] = np.mean([not model.check(m).holds for m in moved])
    return shares


def measure(data, name):
    rng, rows, checks = np.random.default_rng(0), [], []
    for train, test in splits(data, name):
        model = fitted(train)
        rows.append(pd.DataFrame(row_figures(model, test, rng)))
        checks.append(alarms(model, test, rng))
    rows = pd.concat(rows)
    figures = rows[["score", "covered", "filled", "far"]].mean()
    for by in ("spread", "predicted"):
        figures[f"top {by}"] = rows["covered"][rows[by] >= rows[by].quantile(0.8)].mean()
    return pd.concat([figures, pd.DataFrame(checks).mean()])


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("tables", nargs="*")
    given = parser.parse_args()
    scores = pd.read_csv(given.data / "scores" / "suite.csv", index_col="table")
    one_width = scores["interval_score_0_2"].dropna()
    names = given.tables or one_width.index
    found = pd.DataFrame({name: measure(given.data, name) for name in names}).T
    found["score"] /= one_width.reindex(found.index)
    print(found.round(3).to_string(), "\n")
    print(pd.DataFrame({"median": found.median(), "mean": found.mean()}).T.round(3).to_string())
    print(
        f"Interval score against 0.2.0, geometric mean: {np.exp(np.log(found['score']).mean()):.3f}"
    )


if __name__ == "__main__":
    main()
