"""How a study scales, on real Ray Tune and MLflow with declared slots whose workers only sleep.

python benchmarks/scale.py DATA short [--slots 64] [--topologies 20000]
python benchmarks/scale.py DATA long [--slots 2 4 8 16 32 64] [--table clean/protein.csv]

`short` has topologies of 0.3 s. `long` records a default fit network by network, and replays it.
Each worker takes about 150 MB, and the clock starts when all of them are up.
"""

import argparse
import math
import os
import time
import zlib
from contextlib import chdir, contextmanager
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import count
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from threadpoolctl import threadpool_limits

from mlpfit.models.data.reader import read_table
from mlpfit.models.training.problem import Job, Problem, Trial
from mlpfit.orchestration.execution.executor import LocalExecutor
from mlpfit.orchestration.execution.tune import TuneExecutor
from mlpfit.orchestration.options import Comparing, Running, Settings
from mlpfit.orchestration.records.journal import Journal
from mlpfit.orchestration.session import manifest_of, open_run
from mlpfit.orchestration.studies.fit import fit
from mlpfit.orchestration.studies.study import Study
from mlpfit.orchestration.studies.trials import Trials
from mlpfit.searchers.engine import Search
from mlpfit.space import Candidate, Outcome

SHORT_SECONDS = 0.3
WARM_UP = Job(Candidate(l1=1, l2=0))


@dataclass
class Simulated:
    """Stands in for a problem and its evaluator. A trial's `node` is its worker and its end."""

    problem: Problem

    def __post_init__(self):
        self.inputs, self.network_count = self.problem.inputs, self.problem.network_count
        self.real = self.problem.evaluator("cpu")

    def __getstate__(self):
        return vars(self) | {"real": None}

    def evaluator(self, device):
        self.__post_init__()
        return self

    def __call__(self, jobs):
        [job] = jobs
        return [replace(self.whole(job), node=f"{os.getpid()} {time.time()}")]

    def trial(self, job, networks):
        return self.real.trial(job, networks)


@dataclass
class Short(Simulated):
    """Every topology takes the same time, and its loss lies on a noisy bowl."""

    like: Trial

    def whole(self, job):
        time.sleep(SHORT_SECONDS)
        noise = zlib.crc32(str(job.candidate).encode()) / 2**32
        loss = 1 + noise + math.hypot(job.candidate["l1"] - 60, job.candidate["l2"] - 40) / 10
        return replace(self.like, candidate=job.candidate, outcome=Outcome(loss))


@dataclass
class Recorded(Simulated):
    """Trains each network alone and notes its CPU time, or later sleeps for that time."""

    records: dict = field(default_factory=dict)  # by job: each network and its seconds
    setups: dict = field(default_factory=dict)  # the seconds to code each fold's rows
    coded: set = field(default_factory=set)
    replays: bool = False

    def whole(self, job):
        if "warm_up" in job.candidate:
            time.sleep(SHORT_SECONDS)
            return Trial(job.candidate, False, Outcome(0))
        return self.trial(job, self.networks(job, range(self.network_count(job))))

    def networks(self, job, which):
        folds = {(job.recipe, job.refit, 0 if job.refit else at) for at in which}
        if not self.replays:
            for recipe, refit, at in folds - self.setups.keys():
                code = self.real._folds(recipe, refit).__getitem__
                self.setups[recipe, refit, at] = timed(code, at)[1]
            self.records[job] = [timed(self.real.networks, job, range(at, at + 1)) for at in which]
            return [network for [network], _ in self.records[job]]
        if job not in self.records:  # a wrong guess takes as long as the most similar job
            job = min(self.records, key=partial(unlikeness, job))
        slowest = max(self.setups.values())
        time.sleep(sum(self.setups.get(fold, slowest) for fold in folds - self.coded))
        self.coded |= folds
        time.sleep(sum(self.records[job][at][1] for at in which))
        return [self.records[job][at][0][0] for at in which]


def unlikeness(job, other):
    widths = sum(abs(job.candidate[axis] - other.candidate[axis]) for axis in ("l1", "l2"))
    return job.refit != other.refit, job.recipe != other.recipe, widths


class Clocked:
    """An executor that notes when it was asked and when it answered, and the time of each trial."""

    def __init__(self, executor, clock):
        self._executor, self._clock, self.times, self.of_trials = executor, clock, [], []

    def run(self, needed, likely):
        self.times.append(self._clock())
        trials = self._executor.run(needed, likely)
        self.times.append(self._clock())
        self.of_trials += self.times[-1:] * len(trials)
        return trials


def timed(function, *arguments):
    began = time.process_time()
    return function(*arguments), time.process_time() - began


@contextmanager
def warm_executor(problem, slots):
    with TuneExecutor(problem, Running(jobs=slots, device="cpu")) as executor:
        jobs, workers = (Job(Candidate(l1=1, l2=0, warm_up=n)) for n in count()), set()
        waiting = set()
        while len(workers) < slots or waiting:
            while len(workers) < slots and len(waiting) < 3 * slots:
                waiting.add(next(jobs))
            for trial in executor.run(list(waiting), tuple):
                waiting.remove(trial.job)
                workers.add(trial.node.split()[0])
        yield executor


def short(data, slots, topologies):
    options = {"l1": f"1:{topologies // 100}", "l2": "0:99", "budget": topologies}
    options["searcher"] = "grid"
    study = Study.of(read_table(data / "clean/concrete.csv"), Settings.of("fit", options))
    [like] = study.problem.evaluator("cpu")([Job(Candidate(l1=10, l2=10))])
    contestants = Comparing().strategies().values()
    scenarios = {
        "compare": [Search(s, study.space, seed, 40) for s in contestants for seed in range(30)],
        "whole grid": [Search(study.settings.task.strategies()["grid"], study.space)],
    }
    with warm_executor(Short(study.problem, like), slots) as executor:
        for name, searches in scenarios.items():
            with TemporaryDirectory() as scratch, chdir(scratch):
                with open_run(study.settings, manifest_of(study)) as folder:
                    measure(name, searches, executor, Journal(folder.path), slots)
                    ended = time.time()
                print(f"  MLflow caught up {time.time() - ended:.0f} s later")


def measure(name, searches, executor, journal, slots):
    clocked, began = Clocked(executor, time.process_time), time.time()
    trials = Trials(clocked, journal)
    trials.search(searches)
    ends = np.array([float(trial.node.split()[1]) for trial in journal.trials.values()])
    seconds, trained = time.time() - began, (ends > began).sum()
    share = SHORT_SECONDS / (seconds * slots)
    quarters = [1000 * np.ptp(part) / len(part) for part in np.array_split(clocked.of_trials, 4)]
    print(
        f"{name}: {len(trials.used):,} topologies in {seconds:.0f} s; {slots} slots "
        f"{trained * share:.0%} busy, {len(trials.used) * share:.0%} with topologies that were "
        "used\n  driver CPU for each that was trained, by quarters: "
        f"{', '.join(f'{q:.1f}' for q in quarters)} ms"
    )


def long(table, slot_counts):
    study = Study.of(read_table(table), Settings())
    recorder = Recorded(study.problem)
    clocked = Clocked(LocalExecutor(recorder), time.process_time)
    answer, whole = timed(fit, study, Trials(clocked))
    records, setups, model = recorder.records, recorder.setups, answer.model
    training = clocked.times[-1] - clocked.times[0]
    print(f"1 slot: {len(records)} jobs in {training:.1f} s, the study {whole:.1f} s")
    for slots in slot_counts:
        problem = Recorded(study.problem, records, setups, replays=True)
        with warm_executor(problem, slots) as executor:
            clocked, began = Clocked(executor, time.time), time.time()
            answer = fit(study, Trials(clocked))
            seconds, span = time.time() - began, clocked.times[-1] - clocked.times[0]
        assert answer.model.model_dump() == model.model_dump()
        print(
            f"{slots} slots: training {span:.1f} s ({training / span:.1f}x), "
            f"the study {seconds:.1f} s ({whole / seconds:.1f}x); the same model"
        )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=lambda text: Path(text).resolve())
    parser.add_argument("part", choices=["short", "long"])
    parser.add_argument("--slots", type=int, nargs="+")
    parser.add_argument("--topologies", type=int, default=20_000)
    parser.add_argument("--table", default="clean/protein.csv")
    given = parser.parse_args()
    with threadpool_limits(1):
        if given.part == "long":
            long(given.data / given.table, given.slots or [2, 4, 8, 16, 32, 64])
        for slots in (given.slots or [64]) if given.part == "short" else ():
            short(given.data, slots, given.topologies)


if __name__ == "__main__":
    main()
