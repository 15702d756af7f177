"""Turns jobs into trials. A result depends on the problem and the job alone."""

import socket
import time
import zlib
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import torch
from numpy.typing import ArrayLike
from threadpoolctl import ThreadpoolController

from mlpfit.models.data.splits import Split
from mlpfit.models.fitted.shape import Shape
from mlpfit.models.training.folds import Folds
from mlpfit.models.training.loop import signal_left, train
from mlpfit.models.training.problem import Job, Problem, Trial
from mlpfit.models.training.scoring import TrainedNetwork, failed, trial_of
from mlpfit.models.training.trainers.catalogue import MOMENTUM, RATE, Trainer
from mlpfit.models.training.trainers.tuning import Tuning
from mlpfit.space import Candidate

PADDING = 5  # topologies that train together have their widths rounded up to a multiple of this
INITIAL_DECAY = 0.3  # until the data have set it
CPU_MEMORY = 2**26


@dataclass(frozen=True)
class Initialisation:
    """The initial weights of one network, and the job and fold that it belongs to."""

    job: Job
    fold: int
    weights: np.ndarray
    decay: np.ndarray | None = None


class Evaluator:
    """Trains the jobs of one problem on one device."""

    def __init__(self, problem: Problem, device: str = "cpu") -> None:
        self.problem = problem
        self.device = device if device == "cpu" or torch.cuda.is_available() else "cpu"
        self._thread_pools = ThreadpoolController()

    def __call__(self, jobs: list[Job]) -> list[Trial]:
        """Train the jobs, those of like shape as one batch."""
        buckets: dict[tuple[Shape, Trainer, bool], list[Job]] = defaultdict(list)
        for job in jobs:
            shape = self.problem.shape(job.candidate).padded(PADDING if len(jobs) > 1 else 1)
            buckets[shape, self.problem.trainer(job.candidate), job.refit].append(job)
        with self._one_thread(), torch.inference_mode(), np.errstate(all="ignore"):
            return [
                trial
                for (shape, trainer, _), bucket in buckets.items()
                for trial in self._bucket(bucket, shape, trainer)
            ]

    def _bucket(self, jobs: list[Job], shape: Shape, trainer: Trainer) -> list[Trial]:
        began = time.perf_counter()
        folds = self._all_rows if jobs[0].refit else self._folds
        initialisations = [initial for job in jobs for initial in self._initialisations(job)]
        size, fitted = self._batch_size(shape, folds, trainer), list[TrainedNetwork]()
        while batch := initialisations[len(fitted) : len(fitted) + size]:
            try:
                fitted += self._fit(batch, shape, trainer, folds)
            except torch.OutOfMemoryError:
                if len(batch) == 1:
                    return [failed(job, "it ran out of memory") for job in jobs]
                size = len(batch) // 2
        of_job = defaultdict(list)
        for initial, network in zip(initialisations, fitted, strict=True):
            of_job[initial.job].append(network)
        trials = [trial_of(self.problem, job, folds, of_job[job]) for job in jobs]
        seconds, node = (time.perf_counter() - began) / len(jobs), socket.gethostname()
        return [replace(trial, seconds=seconds, device=self.device, node=node) for trial in trials]

    def _initialisations(self, job: Job) -> list[Initialisation]:
        problem, shape = self.problem, self.problem.shape(job.candidate)
        if job.weights is not None and job.decays is not None:
            return [
                Initialisation(job, 0, *saved)
                for saved in zip(job.weights, job.decays, strict=True)
            ]
        if problem.start:
            saved = [net for net in problem.start.networks if net.sizes == shape.sizes]
            return [Initialisation(job, 0, np.array(network.weights)) for network in saved]
        seed = problem.seed, zlib.crc32(str(job.candidate).encode())
        scale = job.candidate.get("init_scale")
        return [
            Initialisation(
                job, fold, shape.draw(np.random.default_rng([*seed, fold, restart]), scale)
            )
            for fold in range(len(problem.folds))
            for restart in range(problem.training.restarts)
        ]

    def _fit(
        self, batch: list[Initialisation], shape: Shape, trainer: Trainer, folds: Folds
    ) -> list[TrainedNetwork]:
        # Padding units start at zero and stay there, as no gradient reaches them.
        places = [self.problem.shape(initial.job.candidate).places_in(shape) for initial in batch]
        weights = np.zeros((len(batch), shape.weight_count), np.float32)
        decays = np.empty_like(weights)
        for at, (initial, place) in enumerate(zip(batch, places, strict=True)):
            weights[at, place] = initial.weights
            decays[at] = _initial_decay(initial.job.candidate, trainer)
            if initial.decay is not None:
                decays[at, place] = initial.decay

        training, fold_of = self.problem.training, [initial.fold for initial in batch]
        objective = folds.objective(shape, fold_of)
        tuning = self._tuning(batch, decays, objective.observations.tolist())
        first = objective.at(torch.from_numpy(weights).to(self.device))
        steps = training.steps or self._steps(batch[0].job, trainer)
        measured = self.problem.measure_signal or training.snrf_stop
        tests = [folds.noise_tests[fold] for fold in fold_of] if measured else []
        trained = train(objective, first, trainer.load(), tuning, steps, training, tests)

        signals = signal_left(objective, objective.at(trained.weights), tests) if tests else None
        outputs = folds.held_outputs(shape, trained.weights, fold_of)
        weights, decays, curves = (tensor.cpu().numpy() for tensor in trained)
        return [
            TrainedNetwork(
                initial.fold,
                weights[at, places[at]],
                decays[at, places[at]],
                curves[at],
                outputs[at],
                None if signals is None else float(signals[at]),
            )
            for at, initial in enumerate(batch)
        ]

    def _tuning(
        self, batch: list[Initialisation], decays: np.ndarray, observations: list[int]
    ) -> Tuning:
        def tensor(values: ArrayLike) -> torch.Tensor:
            return torch.tensor(values, dtype=torch.float32, device=self.device)

        job, given = batch[0].job, [initial.job.candidate for initial in batch]
        return Tuning(
            tensor(decays),
            adapt_decay="decay" not in job.candidate,
            rate=tensor(
                [g.get("rate", RATE / n) for g, n in zip(given, observations, strict=True)]
            ),
            momentum=tensor([g.get("momentum", MOMENTUM) for g in given]),
            refining=job.refit or not self.problem.needs_refit,
        )

    def _steps(self, job: Job, trainer: Trainer) -> int:
        further = trainer.refining_steps(len(self.problem.inputs))
        if not job.refit:
            return trainer.steps if self.problem.needs_refit else trainer.steps + further
        if further < trainer.steps and not self.problem.folds_are_typical:
            return trainer.steps  # its networks have more to unlearn
        return further

    def _batch_size(self, shape: Shape, folds: Folds, trainer: Trainer) -> int:
        """How many networks train at once: what fits a GPU's memory, or a CPU's cache."""
        inputs, *units = shape.sizes
        floats = (2 * inputs + 10 * sum(units)) * folds.rows + trainer.workspace(shape)
        free = CPU_MEMORY if self.device == "cpu" else torch.cuda.mem_get_info()[0] // 2
        return max(free // (4 * floats), 1)

    @contextmanager
    def _one_thread(self) -> Iterator[None]:
        """Use one thread: more do not speed up small matrices, and would change the rounding."""
        threads = torch.get_num_threads()
        torch.set_num_threads(1)
        try:
            with self._thread_pools.limit(limits=1):
                yield
        finally:
            torch.set_num_threads(threads)

    @cached_property
    def _folds(self) -> Folds:
        return Folds(self.problem, self.problem.folds, self.device)

    @cached_property
    def _all_rows(self) -> Folds:
        rows = np.arange(len(self.problem.inputs))
        return Folds(self.problem, [Split(rows, rows[:0])], self.device)


def _initial_decay(candidate: Candidate, trainer: Trainer) -> float:
    if "decay" not in candidate:
        return INITIAL_DECAY * trainer.adapts_decay
    return 10 ** (candidate["decay"] / 20 - 3) if candidate["decay"] else 0
