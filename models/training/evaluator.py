"""Turns jobs into trials. A result depends on the problem and the job alone."""

import socket
import time
import zlib
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache, partial

import numpy as np
from numpy.typing import ArrayLike
from threadpoolctl import ThreadpoolController

from mlpfit.models.data.splits import Split
from mlpfit.models.fitted.shape import Shape
from mlpfit.models.training.arrays import Array, to_numpy
from mlpfit.models.training.folds import Folds
from mlpfit.models.training.loop import signal_left, train
from mlpfit.models.training.objective import places
from mlpfit.models.training.problem import Job, Problem, Trial
from mlpfit.models.training.recipes import RECIPES, sparse_gains
from mlpfit.models.training.scoring import TrainedNetwork, failed, trial_of
from mlpfit.models.training.trainers.catalogue import MOMENTUM, RATE, Trainer
from mlpfit.models.training.trainers.tuning import Tuning
from mlpfit.space import Candidate

PADDING = 5  # topologies that train together have their widths rounded up to a multiple of this
INITIAL_DECAY = 0.3  # until the data have set it
RARE_INITIAL_SCALE = 0.01  # so few rows could not undo a random start
CPU_MEMORY = 2**25


@dataclass(frozen=True)
class Initialisation:
    """The initial weights of one network, and the job and fold that it belongs to."""

    job: Job
    fold: int
    weights: np.ndarray
    decay: np.ndarray | None = None


class Evaluator:
    """Trains the jobs of one problem: with NumPy on "cpu", and with torch on any other device."""

    def __init__(self, problem: Problem, device: str = "cpu") -> None:
        self.problem, self.device = problem, device
        self._place: Callable[..., Array] = np.asarray
        self._out_of_memory: type[Exception] = MemoryError
        self._folds = cache(self._make_folds)
        # Once it has freed so large a block, glibc keeps that much memory for reuse. Otherwise it
        # would hand each step's arrays back to the system, which takes a third of a long training.
        np.empty(CPU_MEMORY - 2**16, np.uint8)
        if device != "cpu":
            import torch

            if device == "cuda" and not torch.cuda.is_available():
                raise RuntimeError("torch sees no CUDA device")
            self._place = partial(torch.asarray, device=device)
            self._out_of_memory = torch.OutOfMemoryError

    def __call__(self, jobs: list[Job]) -> list[Trial]:
        """Train the jobs, those of like shape as one batch."""
        buckets: dict[tuple[Shape, Trainer, str, bool], list[Job]] = defaultdict(list)
        for job in jobs:
            shape = self.problem.shape(job).padded(PADDING if len(jobs) > 1 else 1)
            buckets[shape, self.problem.trainer(job), job.recipe, job.refit].append(job)
        return [trial for key, bucket in buckets.items() for trial in self._bucket(bucket, key[0])]

    def networks(self, job: Job, which: range) -> list[TrainedNetwork]:
        """Train some of a job's networks. On a CPU, each comes out as it does with the others."""
        return self._in_batches(self._initialisations(job, which), self.problem.shape(job))

    def trial(self, job: Job, networks: list[TrainedNetwork]) -> Trial:
        """Score a job, given all its networks."""
        with np.errstate(all="ignore"):
            trial = trial_of(self.problem, job, networks)
        return replace(trial, device=self.device, node=socket.gethostname())

    def _bucket(self, jobs: list[Job], shape: Shape) -> list[Trial]:
        began = time.perf_counter()
        initialisations = [initial for job in jobs for initial in self._initialisations(job)]
        try:
            trained = self._in_batches(initialisations, shape)
        except self._out_of_memory:
            return [failed(job, "it ran out of memory") for job in jobs]
        of_job = defaultdict(list)
        for initial, network in zip(initialisations, trained, strict=True):
            of_job[initial.job].append(network)
        trials = [self.trial(job, of_job[job]) for job in jobs]
        seconds = (time.perf_counter() - began) / len(jobs)
        return [replace(trial, seconds=seconds) for trial in trials]

    def _initialisations(self, job: Job, which: range | None = None) -> list[Initialisation]:
        networks = which or range(self.problem.network_count(job))
        return [self._initialisation(job, network) for network in networks]

    def _initialisation(self, job: Job, network: int) -> Initialisation:
        shape, folds = self.problem.shape(job), self._folds(job.recipe, job.refit)
        if job.weights is not None and job.decays is not None:
            weights = folds[0].anchored(shape, job.weights[network], sign=-1)
            return Initialisation(job, 0, weights, job.decays[network])
        fold, restart = divmod(network, self.problem.training.restarts)
        seed = self.problem.seed, zlib.crc32(job.name.encode()), fold, restart
        weights = shape.draw(rng := np.random.default_rng(seed), job.candidate.get("init_scale"))
        first, _ = shape.layers(weights)[0]
        first[:, folds[fold].rare > 0] *= RARE_INITIAL_SCALE
        if RECIPES[job.recipe].sparse:
            widths = [column.width for column in folds[fold].coding.inputs]
            first *= sparse_gains(widths, len(first), rng)
        return Initialisation(job, fold, weights)

    def _in_batches(self, initials: list[Initialisation], shape: Shape) -> list[TrainedNetwork]:
        job, trained = initials[0].job, list[TrainedNetwork]()
        folds, trainer = self._folds(job.recipe, job.refit), self.problem.trainer(job)
        size = self._batch_size(shape, folds, trainer)
        # More threads do not speed up small matrices, and would change the rounding.
        with _thread_pools(trainer).limit(limits=1), np.errstate(all="ignore"):
            while batch := initials[len(trained) : len(trained) + size]:
                try:
                    trained += self._fit(batch, shape, trainer, folds)
                except self._out_of_memory:
                    if not (size := len(batch) // 2):
                        raise
        return trained

    def _fit(
        self, batch: list[Initialisation], shape: Shape, trainer: Trainer, folds: Folds
    ) -> list[TrainedNetwork]:
        # Padding units start at zero and stay there, as no gradient reaches them.
        shapes = [self.problem.shape(initial.job) for initial in batch]
        slots = [places(own, shape) for own in shapes]
        weights = np.zeros((len(batch), shape.weight_count), np.float32)
        decays = np.empty_like(weights)
        for at, (initial, slot) in enumerate(zip(batch, slots, strict=True)):
            weights[at, slot] = initial.weights
            decays[at] = _initial_decay(initial.job.candidate, trainer)
            if initial.decay is not None:
                decays[at, slot] = initial.decay

        training, fold_of = self.problem.training, [initial.fold for initial in batch]
        objective = folds.objective(shape, fold_of)
        rare = np.array([folds[fold].rare for fold in fold_of])
        tuning = self._tuning(batch, decays, rare, objective.observations.tolist())
        first = objective.at(self._place(weights))
        steps = training.steps or self._steps(batch[0].job, trainer)
        measured = self.problem.measure_signal or training.snrf_stop
        tests = [folds[fold].noise_test for fold in fold_of] if measured else []
        trained = train(objective, first, trainer.load(), tuning, steps, training, tests)

        signals = signal_left(objective, objective.at(trained.weights), tests) if tests else None
        predictions = folds.predictions(shape, trained.weights, fold_of)
        weights, decays, curves = map(to_numpy, trained)
        return [
            TrainedNetwork(
                initial.fold,
                folds[initial.fold].anchored(shapes[at], weights[at, slots[at]], sign=1),
                decays[at, slots[at]],
                curves[at],
                predictions[at],
                None if signals is None else float(signals[at]),
            )
            for at, initial in enumerate(batch)
        ]

    def _tuning(
        self, batch: list[Initialisation], decays: np.ndarray, rare: np.ndarray, counts: list[int]
    ) -> Tuning:
        def array(values: ArrayLike) -> Array:
            return self._place(np.asarray(values, np.float32))

        job, given = batch[0].job, [initial.job.candidate for initial in batch]
        return Tuning(
            array(decays),
            adapt_decay="decay" not in job.candidate,
            rate=array([g.get("rate", RATE / n) for g, n in zip(given, counts, strict=True)]),
            momentum=array([g.get("momentum", MOMENTUM) for g in given]),
            rare=self._place(rare),
            one_decay=RECIPES[job.recipe].one_decay,
            refining=job.refit or not self.problem.needs_refit,
        )

    def _steps(self, job: Job, trainer: Trainer) -> int:
        further = trainer.refining_steps(len(self.problem.inputs), job.unexplained)
        if not job.refit:
            return trainer.steps if self.problem.needs_refit else trainer.steps + further
        if further < trainer.steps and not self.problem.folds_are_typical(job.recipe):
            return trainer.steps  # its networks have more to unlearn
        return further

    def _batch_size(self, shape: Shape, folds: Folds, trainer: Trainer) -> int:
        """How many networks train at once: what fits a GPU's memory, or a CPU's cache."""
        inputs, *units = shape.sizes
        floats = (2 * inputs + 10 * sum(units)) * folds.rows + trainer.workspace(shape)
        free = CPU_MEMORY
        if self.device == "cuda":
            import torch

            free = torch.cuda.mem_get_info()[0] // 2
        return max(free // (4 * floats), 1)

    def _make_folds(self, recipe: str, refit: bool) -> Folds:
        rows = np.arange(len(self.problem.inputs))
        splits = [Split(rows, rows[:0])] if refit else self.problem.folds
        return Folds(self.problem, recipe, splits, self._place)


@cache
def _thread_pools(trainer: Trainer) -> ThreadpoolController:
    trainer.load()  # it may bring a BLAS library of its own
    return ThreadpoolController()


def _initial_decay(candidate: Candidate, trainer: Trainer) -> float:
    if "decay" not in candidate:
        return INITIAL_DECAY * trainer.adapts_decay
    return 10 ** (candidate["decay"] / 20 - 3) if candidate["decay"] else 0
