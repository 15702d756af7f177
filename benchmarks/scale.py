"""How busy the slots stay, and what a trial costs the driver, on real Ray and MLflow.

python benchmarks/scale.py DATA [tabu] [wide] [many]
"""

import argparse
import math
import os
import time
import zlib
from contextlib import chdir
from dataclasses import dataclass, replace
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from mlpfit.models.data.reader import read_table
from mlpfit.models.training.problem import Job, Problem, Trial
from mlpfit.orchestration.execution.tune import TuneExecutor
from mlpfit.orchestration.options import Settings
from mlpfit.orchestration.records.journal import Journal
from mlpfit.orchestration.session import STUDIES, manifest_of, open_run
from mlpfit.orchestration.studies.study import Study
from mlpfit.orchestration.studies.trials import Trials
from mlpfit.space import Candidate, Outcome


@dataclass
class Clocked:
    """A problem whose trials note their actor and their end. With a `model` they only sleep."""

    problem: Problem
    model: Trial | None = None
    sleep: float = 0

    def evaluator(self, device):
        evaluate = self.pretend if self.model else self.problem.evaluator(device)
        return lambda jobs: [
            replace(t, node=f"{os.getpid()} {time.time()}") for t in evaluate(jobs)
        ]

    def pretend(self, jobs):
        [job] = jobs
        time.sleep(self.sleep)
        noise = zlib.crc32(str(job.candidate).encode()) / 2**32
        loss = 1 + noise + math.hypot(job.candidate["l1"] - 25, job.candidate["l2"] - 15) / 10
        weights = np.zeros((1, self.problem.shape(job.candidate).weight_count))
        arrays = self.model.arrays | {"weights": weights, "decays": np.ones(1)}
        fields = {"outcome": Outcome(loss), "seconds": self.sleep, "arrays": arrays}
        return [replace(self.model, candidate=job.candidate, refit=job.refit, **fields)]


def run(data, command, sleep=None, **options):
    """The study, and for each trial its actor, start, end and whether a search used it."""
    study = Study.of(read_table(data / "clean/concrete.csv"), Settings.of(command, options))
    problem = Clocked(study.problem)
    if sleep is not None:
        [model] = study.problem.evaluator("cpu")([Job(Candidate(l1=1, l2=0))])
        problem = Clocked(study.problem, model, sleep)
    costs = []
    with (
        TemporaryDirectory() as scratch,
        chdir(scratch),
        open_run(study.settings, manifest_of(study)) as folder,
        TuneExecutor(problem, study.settings.running) as executor,
    ):
        journal = Journal(folder.path)
        asked = Trials(executor, journal, watch=lambda _: costs.append(time.process_time()))
        folder.save(STUDIES[command](study, asked))
    costs.append(time.process_time())
    trials = [trial for trial in journal.trials.values() if not trial.refit]
    actors, ends = np.array([trial.node.split() for trial in trials], float).T
    starts = ends - [trial.seconds for trial in trials]
    return actors, starts, ends, np.array([t.candidate in asked.used for t in trials]), costs


def busy(name, slots, actors, starts, ends, used, _):
    """From when the last actor is up until the search's last trial starts."""
    first, last = max(starts[actors == actor].min() for actor in set(actors)), starts[used].max()
    spans = (ends.clip(first, last) - starts.clip(first, last)) / ((last - first) * slots)
    print(
        f"{name}: {len(set(actors))} actors on {slots} slots, {spans.sum():.0%} busy "
        f"({spans[used].sum():.0%} on topologies that a search used) over {last - first:.0f} s"
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=lambda text: Path(text).resolve())
    parser.add_argument("parts", nargs="*", default=["tabu", "wide", "many"])
    given = parser.parse_args()
    if "tabu" in given.parts:
        busy("tabu", 2, *run(given.data, "fit", searcher="tabu", budget=60, jobs=2))
    if "wide" in given.parts:
        grid = {"l1": "1:40", "l2": "0:39", "budget": 40, "seeds": 15}
        busy("comparison", 32, *run(given.data, "compare", sleep=3.0, jobs=32, **grid))
    if "many" in given.parts:
        grid = {"l1": "1:100", "l2": "0:49", "budget": 5000, "searcher": "random"}
        _, _, ends, _, costs = run(given.data, "fit", sleep=0.06, jobs=2, **grid)
        # The sleep lets MLflow keep up, so that each thousand bears its own tracking.
        per_thousand = ", ".join(f"{cost:.0f}" for cost in np.diff(costs[::1000]))
        print(f"driver CPU for each trial, by thousands: {per_thousand} ms")
        mean, rate = (costs[-1] - costs[0]) / 5, len(ends) / np.ptp(ends)
        print(f"with shutting down {mean:.0f} ms, at {rate:.0f} trials a second")


if __name__ == "__main__":
    main()
