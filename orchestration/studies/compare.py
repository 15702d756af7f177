"""Searchers side by side: how many topologies each needs to get close to the best one."""

from collections.abc import Mapping, Sequence

from mlpfit.orchestration.options import Comparing
from mlpfit.orchestration.records.result import Answer, Comparison, Race, Result, Tried
from mlpfit.orchestration.studies import methods
from mlpfit.orchestration.studies.committee import likely_finals, members_among, train_committee
from mlpfit.orchestration.studies.conclusion import Conclusion
from mlpfit.orchestration.studies.convergence import (
    Run,
    Surface,
    course_of,
    differences_between,
    standing_of,
)
from mlpfit.orchestration.studies.study import Study
from mlpfit.orchestration.studies.trials import Trials
from mlpfit.searchers.catalogue import configure
from mlpfit.searchers.engine import Search


def compare(study: Study, trials: Trials) -> Answer:
    """Run each searcher with many seeds on shared trials, and make a model of the best of them."""
    problem, space, task = study.problem, study.space, study.settings.task
    assert isinstance(task, Comparing)
    seeds = range(study.seed, study.seed + task.seeds)
    whole_grid = (task.budget or space.size) >= space.size
    if whole_grid:  # every cell will be asked for, so train them all at once, in a fair order
        searches = {"": [Search(configure("random", {}), space, study.seed)]}
    else:
        searches = {
            name: [Search(strategy, space, seed, task.budget) for seed in seeds]
            for name, strategy in task.strategies().items()
        }
    trials.search([s for own in searches.values() for s in own], likely_finals(problem, trials))

    tried = sorted(trials.used.values(), key=lambda trial: list(trial.candidate.values()))
    surface = Surface(study.table.name, space, {trial.candidate: trial.outcome for trial in tried})
    if whole_grid:
        runs = _replayed([surface], task, study.seed)
    else:
        runs = {
            name: [Run.of(search, surface, task.tolerance) for search in own]
            for name, own in searches.items()
        }
    comparison = _comparison(runs, [surface], task)

    committee = train_committee(problem, trials, members_among(problem, tried))
    conclusion = Conclusion(study, tried, committee)
    result = study.result(
        comparison=comparison,
        fit=conclusion.record(),
        methods=methods.of_comparison(task, space) | methods.of_fit(conclusion),
        cut_short=comparison.cut_short,
    )
    return conclusion.answer(result)


def replay(surfaces: Sequence[Surface], task: Comparing, seed: int) -> Answer:
    """Compare on stored tables of scores, with no training."""
    space = surfaces[0].space
    result = Result(
        table=surfaces[0].name if len(surfaces) == 1 else f"{len(surfaces)} stored tables",
        searchers=list(task.strategies()),
        budget=task.budget,
        axes={axis: list(values) for axis, values in space.axes.items()},
        comparison=_comparison(_replayed(surfaces, task, seed), surfaces, task),
        methods=methods.of_comparison(task, space),
    )
    return Answer(result)


def _replayed(surfaces: Sequence[Surface], task: Comparing, seed: int) -> dict[str, list[Run]]:
    """Each searcher's runs on surfaces that are known in full. They end when they converge."""
    runs: dict[str, list[Run]] = {}
    for name, strategy in task.strategies().items():
        for at, surface in enumerate(surfaces):
            goal = surface.goal(task.tolerance)
            for offset in range(at * task.seeds, (at + 1) * task.seeds):
                search = Search(strategy, surface.space, seed + offset, task.budget, goal)
                search.advance(surface.outcomes)
                search.cut_short(surface.outcomes)  # only if a time limit left gaps
                runs.setdefault(name, []).append(Run.of(search, surface, task.tolerance))
    return runs


def _comparison(
    runs: Mapping[str, list[Run]], surfaces: Sequence[Surface], task: Comparing
) -> Comparison:
    courses = {name: course_of(own) for name, own in runs.items()}
    cut_short = any(run.search.stop == "time" for own in runs.values() for run in own)
    first = [Tried(candidate=c, loss=outcome.loss) for c, outcome in surfaces[0].outcomes.items()]
    return Comparison(
        searchers={name: standing_of(c.evaluations, c.moves) for name, c in courses.items()},
        differences=[] if cut_short else differences_between(courses),
        cut_short=cut_short,
        tolerance=task.tolerance,
        seeds=task.seeds,
        topologies=sum(len(surface.outcomes) for surface in surfaces),
        evidence=Race(
            tables=[surface.name for surface in surfaces], surface=first, courses=courses
        ),
    )
