"""The size at which residuals turn to white noise, beside the one that cross-validation picks.

python benchmarks/snrf.py DATA
"""

import sys
from pathlib import Path

from mlpfit.models.data.reader import read_table
from mlpfit.orchestration.options import Settings
from mlpfit.orchestration.session import carry_out
from mlpfit.orchestration.studies.study import Study


def sized(table, searcher):
    options = {"searcher": searcher, "l2": "0", "single": True, "test_size": 0.2, "jobs": 1}
    study = Study.of(table, Settings.of("fit", options))
    fit = carry_out(study).result.fit
    rmse, networks = (
        fit.test["single network"]["rmse"][0],
        len(fit.trials) * len(study.problem.folds),
    )
    return f"{fit.best['l1']} | {rmse:.3g} | {networks}"


def main():
    examples = [f"example:{name}" for name in ("noisy_sine", "two_inputs", "mackey_glass")]
    print("| table | SNRF's neurons | test RMSE | networks | five folds' | test RMSE | networks |")
    for source in [*examples, Path(sys.argv[1], "clean/pumadyn_8nh.csv")]:
        table = read_table(source)
        print(f"| {table.name} | {sized(table, 'snrf')} | {sized(table, 'grid')} |", flush=True)


if __name__ == "__main__":
    main()
