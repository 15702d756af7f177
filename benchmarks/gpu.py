"""All 420 topologies x 5 folds as padded batches, beside a sample of them one at a time.

python benchmarks/gpu.py DATA
"""

import sys
import time
from pathlib import Path

import torch

from mlpfit.models.data.reader import read_table
from mlpfit.models.training.problem import Job
from mlpfit.orchestration.options import Settings
from mlpfit.orchestration.studies.study import Study

SAMPLE = 20  # every so many topologies


def main():
    if not torch.cuda.is_available():
        sys.exit("torch sees no GPU.")
    for name in ("concrete", "power_plant"):
        study = Study.of(read_table(Path(sys.argv[1], "clean", f"{name}.csv")), Settings())
        evaluate, jobs = study.problem.evaluator("cuda"), [Job(cell) for cell in study.space]
        evaluate(jobs[:2])  # CUDA loads its libraries on first use
        began = time.perf_counter()
        best = min(trial.outcome for trial in evaluate(jobs))
        batched = time.perf_counter() - began
        alone = SAMPLE * sum(evaluate([job])[0].seconds for job in jobs[::SAMPLE])
        print(
            f"{name} on {torch.cuda.get_device_name()}: {batched:.1f} s, "
            f"about {alone:.0f} s one at a time; best RMSE {best.loss:.4g}"
        )


if __name__ == "__main__":
    main()
