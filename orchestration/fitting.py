"""The main job: search, then train the chosen topologies on all the training rows."""

from collections.abc import Sequence

from mlpfit.models.fitted.committee import committee_of, single_of
from mlpfit.models.fitted.model import Model
from mlpfit.orchestration.answer import Fit
from mlpfit.orchestration.options import Fitting
from mlpfit.orchestration.plan import Plan
from mlpfit.orchestration.start import cells_of
from mlpfit.orchestration.study import Study
from mlpfit.searchers.catalogue import configure
from mlpfit.searchers.engine import Search, Steps
from mlpfit.space import Candidate


def fit(study: Study, goal: Fitting) -> Plan[Fit]:
    """The plan, made at once so that bad settings are refused before anything starts."""
    if study.problem.start:
        return _train_further(study, study.problem.start)
    strategy = configure(goal.searcher, goal.searcher_settings())
    return _search_and_deliver(study, Search(strategy, study.space, study.seed, goal.budget))


def deliver(
    study: Study, search: Search, tried: Sequence[Candidate], chosen: Sequence[Candidate]
) -> Plan[Fit]:
    finals = yield from study.refit(chosen)
    members = [study.journal[final.candidate] for final in finals]
    committee = committee_of(study.problem, finals, members)
    single = single_of(study.problem, committee, finals[0], members[0])
    return Fit(study, search, [study.journal[cell] for cell in tried], members, committee, single)


def _search_and_deliver(study: Study, search: Search) -> Plan[Fit]:
    yield from study.explore([search])
    members = study.members(search.seen, search.best)
    return (yield from deliver(study, search, list(search.seen), members))


def _train_further(study: Study, model: Model) -> Plan[Fit]:
    cells = cells_of(model, study.space)

    def all_at_once(_: Search) -> Steps:
        yield cells

    search = Search(all_at_once, study.space)
    yield from study.explore([search])
    sound = [cell for cell, outcome in search.seen.items() if not outcome.failed]
    return (yield from deliver(study, search, list(search.seen), sound))
