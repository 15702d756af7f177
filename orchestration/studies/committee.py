"""From the topologies that were tried to the models.

Two topologies are tried again with other recipes. Validation gives each trial its share in the
committee, and those with a share are trained further on all the training rows.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import compress
from typing import Any

import numpy as np

from mlpfit.errors import MlpfitError
from mlpfit.models.data.splits import record_of
from mlpfit.models.fitted.model import Model, Network, Validation
from mlpfit.models.training.problem import Job, Problem, Trial
from mlpfit.models.training.recipes import PLAIN
from mlpfit.models.training.shares import Blends
from mlpfit.orchestration.execution.executor import Guesses
from mlpfit.orchestration.studies.scoring import sample_of
from mlpfit.orchestration.studies.study import Study
from mlpfit.orchestration.studies.trials import Trials
from mlpfit.searchers.engine import Search
from mlpfit.space import Candidate

CONSIDERED = 20  # of the best topologies
LEAST_GAIN = 0.03  # in the committee's loss, for a search to go on
PATIENCE, USUAL_PATIENCE = {"surrogate": 4}, 20  # topologies; others need longer to look around
SHORT_GRID = 20  # so few topologies are all trained
USUAL_JOBS = 20  # of a fit without a budget: its search, the other recipes and the final training
MANY_ROWS = 10_000  # on so many, a second topology adds more time than accuracy
PROBE_ROWS = 2000


@dataclass(frozen=True)
class Committee:
    best: Trial  # the search's best topology, as it was validated
    members: list[Trial]  # as they were validated, in the order of the model's shares
    model: Model
    ties: list[Trial]  # the topologies that are as good as the best, fewest weights first
    single: Model  # one network of the first of those
    # Predictions [row, output] of the folds' held rows, each by a choice made without its fold.
    honest: np.ndarray
    honest_single: np.ndarray

    @property
    def topologies(self) -> list[Candidate]:
        return list(dict.fromkeys(member.candidate for member in self.members))


def stops_improving(problem: Problem, trials: Trials, searcher: str) -> Callable[[Search], bool]:
    """A test of whether a search's latest topologies have hardly helped the committee."""

    def loss_of(candidates: Sequence[Candidate]) -> float:
        if not (ranked := _ranked(map(trials.of, candidates))):
            return np.nan
        blends = Blends(problem, ranked)
        return float(blends.loss(blends.shares()))

    def settled(search: Search) -> bool:
        seen = list(search.seen)
        patience = PATIENCE.get(searcher, USUAL_PATIENCE) * max(len(search.space.free_axes) - 1, 1)
        if not problem.validates or search.space.size <= SHORT_GRID or len(seen) <= patience:
            return False
        return loss_of(seen) >= (1 - LEAST_GAIN) * loss_of(seen[:-patience])

    return settled


def train_committee(
    study: Study, trials: Trials, tried: Iterable[Trial], best: Candidate | None = None
) -> Committee:
    """A search with a rule of its own may say which of the topologies is `best`."""
    problem, sound = study.problem, [trial for trial in tried if not trial.outcome.failed]
    ranked = _ranked(sound, best)
    pool, shares, ties = ranked[:1], np.ones(1), ranked[:1]
    if problem.validates:
        jobs = [] if trials.cut_short else _variants(problem, ranked)
        variants = trials.train(jobs, likely_next(problem, trials))
        pool = ranked + [trial for trial in variants if not trial.outcome.failed]
        shares = Blends(problem, pool).shares()
        ties = list(_ties(study, sound, ranked[0]))
    honest, honest_single = _cross_fitted(study, pool, len(ranked), sound)

    chosen = {trial.job: trial for trial in (ties[0], *compress(pool, shares))}
    finals = _finals(problem, trials, list(chosen.values()))
    order = [
        at for at in np.argsort(-shares, kind="stable") if shares[at] and pool[at].job in finals
    ]
    if ties[0].job not in finals or not order:
        raise MlpfitError("The final training failed, so there is no model.")
    members = [pool[at] for at in order]
    model = _model(problem, [finals[member.job] for member in members], shares[order])
    single = _most_typical(problem, _model(problem, [finals[ties[0].job]], np.ones(1)), model)
    model = _calibrated(problem, model, members, honest)
    single = _calibrated(problem, single, ties[:1], honest_single)
    return Committee(pool[0], members, model, ties, single, honest, honest_single)


def likely_next(problem: Problem, trials: Trials, search: Search | None = None) -> Guesses:
    """The jobs that would follow if the searches ended now, the longest first.

    While `search` goes on, its best topologies may yet change, so their final training waits.
    """

    @lru_cache(1)  # idle slots ask after every event
    def variants(topologies: int) -> list[Job]:
        return _variants(problem, _ranked(trials.used.values()), search.asked if search else ())

    @lru_cache(1)
    def finals(jobs: tuple[Job, ...]) -> list[Job]:
        pool = _ranked(trials.used.values()) + trials.known(jobs)
        members = compress(pool, Blends(problem, pool).shares())
        return [trial.refit_job() for trial in members if not search or trial.recipe != PLAIN]

    def likely() -> list[Job]:
        jobs = variants(len(trials.used))
        if problem.needs_refit and (done := trials.known(jobs)):
            jobs = jobs + finals(tuple(trial.job for trial in done))
        return sorted(jobs, key=lambda job: -problem.shape(job).weight_count)

    return likely if problem.validates else tuple


def fold_models(problem: Problem, trial: Trial) -> list[Model]:
    """A validated trial's networks, one a fold, each in the coding of its own training rows."""
    sizes = problem.shape(trial.job).sizes
    return [
        Model(
            **dict(problem.coding_of(fold.train, trial.recipe)),
            networks=[Network(sizes=sizes, weights=weights.tolist())],
        )
        for fold, weights in zip(problem.folds, trial.arrays["weights"], strict=True)
    ]


def _ranked(tried: Iterable[Trial], best: Candidate | None = None) -> list[Trial]:
    sound = [trial for trial in tried if not trial.outcome.failed]
    sound.sort(key=lambda trial: (trial.candidate != best, trial.outcome, str(trial.candidate)))
    return sound[:CONSIDERED]


def _variants(
    problem: Problem, ranked: Sequence[Trial], pending: Sequence[Candidate] = ()
) -> list[Job]:
    """Every other recipe for the largest topology, and a few ramps for the best of the rest.

    Validation sees one network at a time, and so underrates large ones, whose mean gains most.
    """
    if not (candidates := [*(trial.candidate for trial in ranked), *pending]):
        return []
    largest = max(candidates, key=lambda candidate: problem.shape(Job(candidate)).weight_count)
    recipes = problem.other_recipes(ranked[0].unexplained if ranked else 1)
    jobs = [Job(largest, recipe=recipe) for recipe in reversed(recipes)]  # slowest first
    if "coarse" in recipes and len(problem.inputs) < MANY_ROWS:
        rest = [trial.candidate for trial in ranked if trial.candidate != largest]
        jobs += [Job(candidate, recipe="coarse") for candidate in rest[:1]]
    return jobs


def _ties(
    study: Study, tried: list[Trial], best: Trial, seen: Any = slice(None)
) -> Iterator[Trial]:
    """Those that tests on the `seen` rows cannot tell from the best, fewest weights first."""
    sample = sample_of(study, study.split.train[best.arrays["rows"][seen]], cross_validated=True)
    for trial in sorted(tried, key=lambda trial: (trial.outcome.weights, str(trial.candidate))):
        own, bests = (each.arrays["predictions"][seen] for each in (trial, best))
        if trial is best or sample.as_good(own, bests, study.problem.metric):
            yield trial


def _cross_fitted(
    study: Study, pool: list[Trial], searched: int, tried: list[Trial]
) -> list[np.ndarray]:
    """For each fold, the answers of the committee and the topology that the others would choose.

    The first `searched` trials of the pool are the search's own.
    """
    problem, rows = study.problem, pool[0].arrays["rows"]
    predictions = np.array([trial.arrays["predictions"] for trial in pool])
    committee, single = np.empty_like(predictions[0]), np.empty_like(predictions[0])
    for fold in problem.folds:
        held = np.isin(rows, fold.held)
        others = held if held.all() else ~held
        blends = Blends(problem, pool, others)
        best = pool[0 if held.all() else blends.loss(np.eye(len(pool))[:searched]).argmin()]
        smallest = next(_ties(study, tried, best, others)) if problem.validates else best
        committee[held] = np.tensordot(blends.shares(), predictions[:, held], 1)
        single[held] = smallest.arrays["predictions"][held]
    return [committee, single]


def _finals(problem: Problem, trials: Trials, chosen: list[Trial]) -> dict[Job, Trial]:
    """By the job that validated them, the networks as they are after training on all rows."""
    if not problem.needs_refit:
        return {trial.job: trial for trial in chosen}
    longest_first = sorted(chosen, key=lambda trial: -trial.outcome.weights)
    refits = trials.train([trial.refit_job() for trial in longest_first])
    each = zip(longest_first, refits, strict=True)
    return {trial.job: refit for trial, refit in each if not refit.outcome.failed}


def _model(problem: Problem, finals: Sequence[Trial], shares: np.ndarray) -> Model:
    recipes = list(dict.fromkeys([PLAIN, *(trial.recipe for trial in finals)]))
    rows = np.arange(len(problem.inputs))
    networks = [
        Network(
            sizes=problem.shape(trial.job).sizes,
            weights=weights.tolist(),
            coding=recipes.index(trial.recipe),
            member=member,
        )
        for member, trial in enumerate(finals)
        for weights in trial.arrays["weights"]
    ]
    return Model(
        **dict(problem.coding),
        codings=[problem.coding_of(rows, recipe).inputs for recipe in recipes[1:]],
        networks=networks,
        shares=(shares / shares.sum()).tolist(),
        rows_seen=record_of(problem.inputs),
    )


def _most_typical(problem: Problem, model: Model, committee: Model) -> Model:
    """Of the model's networks, the one that agrees most with the committee."""
    rows = problem.inputs.iloc[:: len(problem.inputs) // PROBE_ROWS + 1]
    consensus = committee.values(rows)
    gaps = (model.network_values(rows) - consensus) / (consensus.std(axis=0) + 1e-300)
    typical = model.networks[np.square(gaps).sum(axis=(1, 2)).argmin()]
    return model.model_copy(update={"networks": [typical]})


def _calibrated(problem: Problem, model: Model, members: list[Trial], honest: np.ndarray) -> Model:
    each = np.array([member.arrays["predictions"] for member in members])
    validation = Validation(members[0].arrays["rows"], honest, each) if problem.validates else None
    return model.calibrated(problem.inputs, problem.targets, validation)
