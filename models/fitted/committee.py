"""From final trials to models with conformal intervals."""

import math
from collections.abc import Sequence

import numpy as np

from mlpfit.models.data.splits import record_of
from mlpfit.models.fitted.codings import encode
from mlpfit.models.fitted.model import Model, Network
from mlpfit.models.options import COVERAGES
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
        margins=_margins(problem, validated),
        rows_seen=record_of(problem.inputs, problem.start.rows_seen if problem.start else ""),
    )


def single_of(problem: Problem, committee: Model, final: Trial, validated: Trial) -> Model:
    """Of the best topology's networks, the one that agrees most with the committee."""
    own = committee_of(problem, [final], [validated])
    inputs = encode(own.inputs, problem.inputs.iloc[:: len(problem.inputs) // PROBE_ROWS + 1])
    consensus = committee.average(inputs).T
    gaps = (own.answers(inputs) - consensus) / (consensus.std(axis=1, keepdims=True) + 1e-300)
    typical = own.networks[np.square(gaps).sum(axis=(1, 2)).argmin()]
    return Model.model_validate(own.model_dump() | {"networks": [typical]})


def _margins(problem: Problem, validated: Sequence[Trial]) -> dict[int, list[float]]:
    """Conformal quantiles of the errors that the networks made on rows they had not seen."""
    if problem.has_classes or not problem.validates:
        return {}
    truth = problem.targets.to_numpy()[validated[0].arrays["rows"]]
    predicted = np.mean([trial.arrays["predictions"] for trial in validated], axis=0)
    errors = np.log(predicted / truth) if problem.training.log_target else predicted - truth
    ordered = np.sort(abs(errors), axis=0)
    ranks = {percent: math.ceil((len(ordered) + 1) * percent / 100) for percent in COVERAGES}
    return {p: ordered[rank - 1].tolist() for p, rank in ranks.items() if rank <= len(ordered)}
