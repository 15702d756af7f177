from itertools import cycle, islice

from mlpfit.searchers.engine import Search
from mlpfit.space import Outcome, Space

LINE = Space({"x": range(10)})
CELLS = list(LINE)
KNOWN = {cell: Outcome(10 - cell["x"]) for cell in LINE}


def scripted(*batches, told=None):
    def strategy(search):
        for batch in batches:
            outcomes = yield [CELLS[x] for x in batch]
            if told is not None:
                told.append([outcome.loss for outcome in outcomes])

    return strategy


def test_repeats_are_answered_but_cost_nothing():
    told = []
    search = Search(scripted([1, 1, 2], [2], [2, 0], told=told), LINE)
    assert search.advance(KNOWN) == []
    assert told == [[9, 9, 8], [8], [8, 10]]
    assert [cell["x"] for cell in search.seen] == [1, 2, 0]
    assert search.moves == [1, 1, 3]
    assert (search.stop, search.best) == ("finished", {"x": 2})


def test_a_strategy_waits_for_its_whole_batch():
    search = Search(scripted([1, 2], [3]), LINE)
    assert search.advance({CELLS[2]: Outcome(1)}) == [CELLS[1]]
    assert not search.seen


def test_the_budget_cuts_a_batch_short():
    search = Search(scripted([0, 1], [2, 3, 4]), LINE, budget=3)
    search.advance(KNOWN)
    assert (search.stop, list(search.seen)) == ("budget", CELLS[:3])


def test_a_budget_beyond_the_space_uses_it_up():
    search = Search(scripted(range(10)), LINE, budget=99)
    search.advance(KNOWN)
    assert search.stop == "exhausted"


def test_reaching_the_goal_stops_the_search():
    search = Search(scripted([0], [5], [9]), LINE, goal=5)
    search.advance(KNOWN)
    assert (search.stop, search.best) == ("goal", {"x": 5})


def test_a_strategy_that_goes_in_circles_is_stopped():
    def circling(search):
        for cell in cycle(CELLS[:2]):
            yield [cell]

    search = Search(circling, LINE)
    search.advance(KNOWN)
    assert search.stop == "stalled"


def test_a_strategy_s_own_rank_beats_the_lowest_loss():
    search = Search(scripted([0, 9]), LINE)
    search.rank = lambda cell: cell["x"]
    search.advance(KNOWN)
    assert search.best == {"x": 0}


def test_a_sample_is_distinct_and_untried():
    search = Search(scripted([0, 1, 2], [3]), LINE)
    search.advance({cell: KNOWN[cell] for cell in CELLS[:3]})
    assert sorted(cell["x"] for cell in search.sample(99)) == list(range(3, 10))


def test_likely_cells_are_the_untried_hints_and_then_the_nearest():
    search = Search(scripted([4], [5]), LINE)
    search.advance({CELLS[4]: Outcome(1)})
    search.hints = [CELLS[4], CELLS[0]]
    assert [cell["x"] for cell in islice(search.likely(), 3)] == [0, 6, 3]


def test_nothing_is_likely_once_the_budget_is_spoken_for():
    assert list(Search(scripted([4, 5]), LINE, budget=2).likely()) == []
