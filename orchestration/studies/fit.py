"""The main study: search, choose a committee, train it on all the training rows, and score it."""

from mlpfit.orchestration.options import BUDGET
from mlpfit.orchestration.records.result import Answer
from mlpfit.orchestration.studies import methods
from mlpfit.orchestration.studies.committee import likely_next, stops_improving, train_committee
from mlpfit.orchestration.studies.conclusion import Conclusion
from mlpfit.orchestration.studies.rivals import slow_rivals
from mlpfit.orchestration.studies.start import check_nothing_is_lost, saved_topologies
from mlpfit.orchestration.studies.study import Study
from mlpfit.orchestration.studies.trials import Trials
from mlpfit.searchers.engine import Search


def fit(study: Study, trials: Trials) -> Answer:
    problem, task = study.problem, study.settings.task
    if study.start:
        check_nothing_is_lost(study.start, study.table, study.settings)
        search = Search(saved_topologies(study.start), study.space)
    else:
        [(name, strategy)] = task.strategies().items()
        settled = None if task.budget else stops_improving(problem, trials, name)
        search = Search(strategy, study.space, study.seed, task.budget or BUDGET, settled=settled)

    rivals = slow_rivals(study)
    ends_soon = task.searcher == "surrogate" and not task.budget
    trials.search([search], likely_next(problem, trials, search), ends_soon)
    tried = [trials.used[candidate] for candidate in search.seen]
    committee = train_committee(study, trials, tried, search.best)
    conclusion = Conclusion(study, tried, committee, rivals, search)

    result = study.result(
        fit=conclusion.record(),
        methods=methods.of_fit(conclusion),
        cut_short=search.stop == "time",
    )
    return conclusion.answer(result)
