"""A genetic algorithm."""

from typing import Annotated

from annotated_types import Ge

from mlpfit.searchers.engine import Search, Steps
from mlpfit.searchers.settings import Share
from mlpfit.space import Candidate


def genetic(
    search: Search,
    *,
    crossover: Share = 0.7,
    mutation: Share = 0.1,
    population: Annotated[int, Ge(2)] = 10,
) -> Steps:
    """Breed by binary tournaments, uniform crossover and per-gene mutation, keeping one elite."""
    rng, space = search.rng, search.space

    def tournament(parents: list[Candidate]) -> Candidate:
        return min(rng.choices(parents, k=2), key=search.rank)

    def child(mother: Candidate, father: Candidate) -> Candidate:
        donors = (mother, father) if rng.random() < crossover else (mother,)
        genes = {
            axis: scale.draw(rng) if rng.random() < mutation else rng.choice(donors)[axis]
            for axis, scale in space.scales.items()
        }
        return space.cell(genes)

    parents = sorted(search.seen, key=search.rank)[:population]  # from a warm start
    parents += search.sample(population - len(parents))
    while True:
        yield parents
        children = [child(tournament(parents), tournament(parents)) for _ in range(population - 1)]
        if all(cell in search.seen for cell in children):
            children[-1] = search.untried()  # an immigrant, or an inbred population would stall
        parents = [min(parents, key=search.rank), *children]
