"""How much work goes into one Tune trial: several short jobs, or a few networks of a long one."""

import math
import socket
import time
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import NamedTuple

from mlpfit.models.training.evaluator import Evaluator
from mlpfit.models.training.problem import Job, Problem, Trial
from mlpfit.models.training.scoring import TrainedNetwork
from mlpfit.orchestration.execution.executor import MANY_ROWS

TUNE_SECONDS = 0.045  # of the driver for each trial, with room to spare
LONG_SECONDS = 0.5  # a shorter job is never spread, as its networks train faster together
MEMORY = 0.8  # how much of the estimate of a job's time outlives a result


class Part(NamedTuple):
    """A whole job, or one of its networks."""

    job: Job
    network: int | None = None


class Piece(NamedTuple):
    """A trained network of a job that was spread."""

    network: TrainedNetwork
    seconds: float
    node: str


def train_part(evaluator: Evaluator, part: Part) -> Trial | Piece:
    began = time.perf_counter()
    if part.network is None:
        return evaluator([part.job])[0]
    [trained] = evaluator.networks(part.job, range(part.network, part.network + 1))
    return Piece(trained, time.perf_counter() - began, socket.gethostname())


class Packer:
    """Cuts jobs into parts, packs these by the time that they take, and joins their results."""

    def __init__(self, problem: Problem) -> None:
        self.deaths: Counter[Part] = Counter()  # of the workers that had it
        self._problem, self._evaluator = problem, problem.evaluator("cpu")
        self._seconds = 0.0  # that a job takes, once it is known
        self._left: dict[Job, list[Part]] = {}  # of the jobs that have been started
        self._pieces: dict[Job, dict[int, Piece]] = defaultdict(dict)

    def size(self, jobs: int, slots: int) -> float:
        """How many jobs a trial takes when so many are needed. Below 1, they are spread."""
        share = jobs / slots / 2  # half is kept back, so that the slots end together
        # The rows count too, as the first results are those of the quickest topologies.
        if share < 1 and (self._seconds > LONG_SECONDS or len(self._problem.inputs) >= MANY_ROWS):
            return share
        if not self._seconds:
            return 1
        most = max((1 + slots * TUNE_SECONDS) / self._seconds, 1)
        # With fewer, the driver would take longer to hand the trials out than they take to train.
        fewest = math.sqrt(jobs * TUNE_SECONDS / self._seconds)
        if jobs > slots:  # but no slot is left out for that
            fewest = min(fewest, max(math.ceil(jobs / slots), 3))
        return min(max(share, fewest, 1), most)

    def parts(self, jobs: Iterable[Job], spread: bool) -> Iterator[Part]:
        """What is left to do of these jobs. One that has been started stays as it was cut."""
        for job in jobs:
            if job not in self._left:
                networks = range(self._problem.network_count(job)) if spread else [None]
                self._left[job] = [Part(job, network) for network in networks]
            yield from self._left[job]

    def pack(self, parts: Iterable[Part], size: float) -> list[Part]:
        """The first parts, up to so many jobs. One that may have killed a worker goes alone."""
        pack: dict[Part, None] = {}
        for part in parts:
            if part not in pack and not (pack and part in self.deaths):
                pack[part] = None
                size -= self._share(part)
                if size < self._share(part) or part in self.deaths:
                    break
        return list(pack)

    def time(self, pack: list[Part], seconds: float) -> None:
        """Note how long a core took for this pack."""
        each = seconds / sum(map(self._share, pack))
        self._seconds = MEMORY * (self._seconds or each) + (1 - MEMORY) * each

    def unpack(self, pack: list[Part], results: list[Trial | Piece]) -> Iterator[Trial]:
        """The trials that these results complete."""
        for part, result in zip(pack, results, strict=True):
            if part.job not in self._left:  # it was given up
                continue
            if isinstance(result, Piece):
                self._pieces[part.job][part.network or 0] = result
                self._left[part.job].remove(part)
                if self._left[part.job]:
                    continue
                result = self._joined(part.job)
            del self._left[part.job]
            yield result

    def _joined(self, job: Job) -> Trial:
        pieces = [piece for _, piece in sorted(self._pieces.pop(job).items())]
        trial = self._evaluator.trial(job, [piece.network for piece in pieces])
        return replace(trial, seconds=sum(piece.seconds for piece in pieces), node=pieces[0].node)

    def _share(self, part: Part) -> float:
        return 1 if part.network is None else 1 / self._problem.network_count(part.job)
