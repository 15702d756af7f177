"""Searchers run with many seeds on shared outcomes, wherever those come from."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

from mlpfit.orchestration.options import Comparing
from mlpfit.orchestration.records.result import Answer, Comparison, Race, Result, Tried
from mlpfit.orchestration.studies import methods
from mlpfit.orchestration.studies.convergence import (
    Run,
    Surface,
    course_of,
    differences_between,
    standing_of,
)
from mlpfit.searchers import shapes
from mlpfit.searchers.catalogue import configure
from mlpfit.searchers.engine import Search, Strategy
from mlpfit.space import Candidate, Outcome, Space, Topologies

Explorer = Callable[[list[Search]], Mapping[Candidate, Outcome]]
"""Runs searches to their ends, and returns the outcomes that they saw."""


@dataclass(frozen=True)
class Contest:
    strategies: Mapping[str, Strategy]
    task: Comparing
    seed: int

    def run(self, name: str, space: Space, explore: Explorer) -> Comparison:
        """Compare on a space whose outcomes are yet to be found."""
        budget, seeds = self.task.budget, range(self.seed, self.seed + self.task.seeds)
        if (budget or space.size) >= space.size:
            for strategy in self.strategies.values():
                Search(strategy, space)  # one that cannot search this space says so now
            # Every cell will be asked for, so find them all at once, in a fair order.
            everything = configure("random", {"batch": space.size})  # no slot waits for a batch
            outcomes = explore([Search(everything, space, self.seed)])
            return self.replay([Surface(name, space, outcomes)])
        searches = {
            label: [Search(strategy, space, seed, budget) for seed in seeds]
            for label, strategy in self.strategies.items()
        }
        surface = Surface(name, space, explore([s for own in searches.values() for s in own]))
        goal = surface.goal(self.task)
        runs = {label: [Run.of(s, surface, goal) for s in own] for label, own in searches.items()}
        return self._comparison(runs, [surface])

    def replay(self, surfaces: Sequence[Surface]) -> Comparison:
        """Compare on surfaces that are known in full. There, a run ends when it converges."""
        runs: dict[str, list[Run]] = {label: [] for label in self.strategies}
        for at, surface in enumerate(surfaces):
            goal, first = surface.goal(self.task), self.seed + at * self.task.seeds
            for label, strategy in self.strategies.items():
                for seed in range(first, first + self.task.seeds):
                    search = Search(strategy, surface.space, seed, self.task.budget, goal)
                    search.advance(surface.outcomes)
                    search.cut_short(surface.outcomes)  # only if a time limit left gaps
                    runs[label].append(Run.of(search, surface, goal))
        return self._comparison(runs, surfaces)

    def answer(self, comparison: Comparison, space: Space, loss: str = "loss") -> Answer:
        """The record of a comparison that ends with no model."""
        assert comparison.evidence
        first, *others = comparison.evidence.tables
        result = Result(
            table=f"{1 + len(others)} stored tables" if others else first,
            searchers=list(self.strategies),
            budget=self.task.budget,
            axes={axis: list(v) for axis, v in space.axes.items()} if _layered(space) else {},
            loss=loss,
            comparison=comparison,
            methods=methods.of_comparison(self.task, space if _layered(space) else None),
        )
        return Answer(result)

    def _comparison(self, runs: Mapping[str, list[Run]], surfaces: Sequence[Surface]) -> Comparison:
        courses = {label: course_of(own) for label, own in runs.items()}
        cut_short = any(run.search.stop == "time" for own in runs.values() for run in own)
        first = surfaces[0]
        return Comparison(
            searchers={label: standing_of(c.evaluations, c.moves) for label, c in courses.items()},
            differences=[] if cut_short else differences_between(runs),
            cut_short=cut_short,
            tolerance=self.task.tolerance,
            goal=self.task.goal,
            seeds=self.task.seeds,
            topologies=sum(len(surface.outcomes) for surface in surfaces),
            evidence=Race(
                tables=[surface.name for surface in surfaces],
                surface=[Tried(candidate=c, loss=o.loss) for c, o in first.outcomes.items()],
                courses=courses,
                unit="topologies" if _layered(first.space) else "configurations",
            ),
        )


def _layered(space: Space) -> bool:
    return isinstance(space, Topologies) or shapes.describes(space)
