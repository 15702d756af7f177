"""From final trials to models with conformal intervals."""

from collections.abc import Sequence

import numpy as np

from mlpfit.models.data.splits import record_of
from mlpfit.models.fitted.model import Model, Network, Validation
from mlpfit.models.training.problem import Problem, Trial

MEMBERS, CONSIDERED = 5, 40  # topologies
PROBE_ROWS = 2000


def choose_members(problem: Problem, ranked: Sequence[Trial]) -> list[Trial]:
    """The first trial, then each time the one that most improves the average in validation.

    That beats the top of the ranking, whose networks tend to make the same errors.
    """
    members, rest = [ranked[0]], list(ranked[1:CONSIDERED] if problem.validates else ())
    rows = ranked[0].arrays["rows"]

    def loss_with(trial: Trial) -> float:
        average = np.mean([member.arrays["predictions"] for member in (*members, trial)], axis=0)
        return problem.loss(problem.score(rows, average))

    while rest and len(members) < MEMBERS:
        members.append(rest.pop(int(np.argmin([loss_with(trial) for trial in rest]))))
    return members


def committee_of(problem: Problem, finals: Sequence[Trial], validated: Sequence[Trial]) -> Model:
    """All the networks of the final trials. The validated ones tell how far off they may be."""
    networks = [
        Network(sizes=problem.shape(trial.candidate).sizes, weights=weights.tolist())
        for trial in finals
        for weights in trial.arrays["weights"]
    ]
    return Model(
        inputs=problem.coding.inputs,
        targets=problem.coding.targets,
        networks=networks,
        rows_seen=record_of(problem.inputs, problem.start.rows_seen if problem.start else ""),
    ).calibrated(problem.inputs, problem.targets, _validation(problem, validated))


def single_of(problem: Problem, committee: Model, final: Trial, validated: Trial) -> Model:
    """Of the best topology's networks, the one that agrees most with the committee."""
    own = committee_of(problem, [final], [validated])
    rows = problem.inputs.iloc[:: len(problem.inputs) // PROBE_ROWS + 1]
    consensus = committee.values(rows)
    gaps = (own.network_values(rows) - consensus) / (consensus.std(axis=0) + 1e-300)
    typical = own.networks[np.square(gaps).sum(axis=(1, 2)).argmin()]
    return Model.model_validate(own.model_dump() | {"networks": [typical]})


def _validation(problem: Problem, validated: Sequence[Trial]) -> Validation | None:
    """What the networks predicted for rows that they had not seen."""
    if problem.has_classes or not problem.validates:
        return None
    rows = validated[0].arrays["rows"]
    members = np.array([trial.arrays["predictions"] for trial in validated])
    return Validation(rows, members.mean(axis=0), members)
