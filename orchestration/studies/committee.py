"""From the topologies that were tried to the models: choose members, and train them on all rows."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np

from mlpfit.errors import MlpfitError
from mlpfit.models.fitted.committee import choose_members, committee_of, single_of
from mlpfit.models.fitted.model import Model, Network
from mlpfit.models.training.problem import Job, Problem, Trial
from mlpfit.orchestration.execution.executor import Guesses
from mlpfit.orchestration.studies.trials import Trials
from mlpfit.space import Candidate


@dataclass(frozen=True)
class Committee:
    members: list[Trial]  # as they were validated, the best first
    model: Model
    single: Model  # one network of the best member
    # Predictions [row, output] of the folds' held rows, each by a choice made without its fold.
    honest: np.ndarray
    honest_single: np.ndarray


def members_among(
    problem: Problem, tried: Iterable[Trial], best: Candidate | None = None
) -> list[Trial]:
    """The committee's topologies. A search with a rule of its own may say which is `best`."""
    sound = [trial for trial in tried if not trial.outcome.failed]
    if not sound:
        return sound
    sound.sort(key=lambda trial: (trial.candidate != best, trial.outcome, str(trial.candidate)))
    return choose_members(problem, sound)


def train_committee(problem: Problem, trials: Trials, members: list[Trial]) -> Committee:
    """Train the members' networks further, on all the training rows."""
    finals = members
    if problem.needs_refit:
        longest_first = sorted(members, key=lambda member: -member.outcome.weights)
        refits = trials.train([member.refit_job() for member in longest_first])
        sound = {trial.candidate: trial for trial in refits if not trial.outcome.failed}
        if not sound:
            raise MlpfitError(
                f"The final training failed, so there is no model: {refits[0].error}."
            )
        members = [member for member in members if member.candidate in sound]
        finals = [sound[member.candidate] for member in members]
    model = committee_of(problem, finals, members)
    single = single_of(problem, model, finals[0], members[0])
    return Committee(members, model, single, *_cross_fitted(problem, trials.used.values(), members))


def _cross_fitted(
    problem: Problem, tried: Iterable[Trial], members: list[Trial]
) -> list[np.ndarray]:
    """For each fold, the answers of the committee and the topology that the others would choose."""
    sound, rows = [trial for trial in tried if not trial.outcome.failed], members[0].arrays["rows"]
    honest = [np.empty_like(members[0].arrays["predictions"]) for _ in range(2)]
    for fold in problem.folds:
        held, chosen = np.isin(rows, fold.held), members
        if not held.all():
            others = []
            for trial in sound:
                arrays = {"rows": rows[~held], "predictions": trial.arrays["predictions"][~held]}
                loss = problem.loss(problem.score(*arrays.values()))
                others.append(
                    replace(trial, outcome=replace(trial.outcome, loss=loss), arrays=arrays)
                )
            by_cell = {trial.candidate: trial for trial in sound}
            chosen = [by_cell[trial.candidate] for trial in members_among(problem, others)]
        answers = np.array([trial.arrays["predictions"][held] for trial in chosen])
        honest[0][held], honest[1][held] = answers.mean(axis=0), answers[0]
    return honest


def likely_finals(problem: Problem, trials: Trials) -> Guesses:
    """The final training that would follow if the search ended now."""

    @lru_cache(1)  # idle slots ask ten times a second
    def after(count: int) -> list[Job]:
        members = members_among(problem, trials.used.values()) if problem.needs_refit else []
        return [member.refit_job() for member in members]

    return lambda: after(len(trials.used))


def fold_models(problem: Problem, trial: Trial) -> list[Model]:
    """A validated trial's networks, one a fold, each in the coding of its own training rows."""
    sizes = problem.shape(trial.candidate).sizes
    return [
        Model(
            **dict(problem.coding_of(fold.train)),
            networks=[Network(sizes=sizes, weights=weights.tolist())],
        )
        for fold, weights in zip(problem.folds, trial.arrays["weights"], strict=True)
    ]
