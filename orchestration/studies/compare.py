"""Searchers side by side: how many topologies each needs to get close to the best one."""

from collections.abc import Sequence

from mlpfit.orchestration.options import Comparing
from mlpfit.orchestration.records.result import Answer
from mlpfit.orchestration.studies import methods
from mlpfit.orchestration.studies.committee import likely_next, train_committee
from mlpfit.orchestration.studies.conclusion import Conclusion
from mlpfit.orchestration.studies.contest import Contest
from mlpfit.orchestration.studies.convergence import Surface
from mlpfit.orchestration.studies.rivals import slow_rivals
from mlpfit.orchestration.studies.study import Study
from mlpfit.orchestration.studies.trials import Trials
from mlpfit.searchers.engine import Search
from mlpfit.space import Candidate, Outcome


def compare(study: Study, trials: Trials) -> Answer:
    """Run each searcher with many seeds on shared trials, and make a model of the best of them."""
    problem, space, task = study.problem, study.space, study.settings.task
    assert isinstance(task, Comparing)

    def explore(searches: list[Search]) -> dict[Candidate, Outcome]:
        trials.search(searches, likely_next(problem, trials))
        return {cell: trials.used[cell].outcome for cell in sorted(trials.used, key=_by_values)}

    contest = Contest(task.strategies(), task, study.seed)
    rivals = slow_rivals(study)
    comparison = contest.run(study.table.name, space, explore)
    tried = [trials.used[cell] for cell in sorted(trials.used, key=_by_values)]
    conclusion = Conclusion(study, tried, train_committee(study, trials, tried), rivals)
    result = study.result(
        comparison=comparison,
        fit=conclusion.record(),
        methods=methods.of_comparison(task, space) | methods.of_fit(conclusion),
        cut_short=comparison.cut_short,
    )
    return conclusion.answer(result)


def replay(surfaces: Sequence[Surface], task: Comparing, seed: int) -> Answer:
    """Compare on stored tables of scores, with no training."""
    contest = Contest(task.strategies(), task, seed)
    return contest.answer(contest.replay(surfaces), surfaces[0].space)


def _by_values(cell: Candidate) -> list[float]:
    return list(cell.values())
