"""The classic 21-point curve: how many nodes it needs, and which learning rate is stable.

python benchmarks/curve.py [PICTURE.png]
"""

import sys

import numpy as np
from matplotlib.figure import Figure

from mlpfit.models.data.reader import read_table
from mlpfit.models.training.problem import Job
from mlpfit.orchestration.options import Settings
from mlpfit.orchestration.studies.study import Study
from mlpfit.space import Candidate

PLAIN = {"test_size": 0, "validation": "none", "scaling": "none", "steps": 1000, "min_error": 0.01}
TANH_OUTPUT = {"lower": [-1], "upper": [1]}


def curves(trainer, nodes, rate=None, starts=10):
    """The training RMSE by epoch, from each start."""
    options, cell = PLAIN | {"trainer": trainer}, Candidate(l1=nodes, l2=0)
    if trainer == "momentum":
        options |= TANH_OUTPUT
        cell = Candidate(cell, rate=rate, momentum=0.8, init_scale=0.5)
    table = read_table("example:curve")
    studies = (Study.of(table, Settings.of("fit", options | {"seed": s})) for s in range(starts))
    return [study.problem.evaluator("cpu")([Job(cell)])[0].curve for study in studies]


def main():
    cases = {
        "momentum, 4 nodes, rate 0.02": curves("momentum", 4, 0.02),
        "momentum, 4 nodes, rate 0.05": curves("momentum", 4, 0.05),
        "conjugate gradients, 3 nodes": curves("scg", 3),
        "conjugate gradients, 4 nodes": curves("scg", 4),
    }
    figure = Figure(figsize=(11, 2.8), layout="constrained")
    panels = figure.subplots(1, len(cases), sharex=True, sharey=True)
    for axes, (name, runs) in zip(panels, cases.items(), strict=True):
        for run in runs:
            axes.semilogy(run, linewidth=0.6, alpha=0.7, color="tab:blue")
        axes.axhline(0.01, color="grey", linestyle=":")
        axes.set_title(name, fontsize=10)
        axes.set_xlabel("epoch")
        low, middle, high = np.quantile([run[-1] for run in runs], [0, 0.5, 1])
        print(f"| {name} | {middle:.3f} | {low:.3f} to {high:.3f} |")
    panels[0].set_ylabel("training RMSE")
    figure.savefig(sys.argv[1] if sys.argv[1:] else "curve.png")


if __name__ == "__main__":
    main()
