from itertools import islice, product
from random import Random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from mlpfit.errors import InputError
from mlpfit.space import FAILED, Candidate, Outcome, Space, Topologies

spaces = st.one_of(
    st.dictionaries(st.sampled_from("abcd"), st.integers(1, 4).map(range), min_size=1).map(Space),
    st.builds(
        Topologies,
        l1=st.sampled_from([range(3), range(1, 4), (0,)]),
        l2=st.integers(1, 3).map(range),
        decay=st.sampled_from([(0,), (0, 5, 10)]),
    ),
)


def test_the_default_grid_has_420_cells():
    cells = [(cell["l1"], cell["l2"]) for cell in Topologies()]
    assert cells == list(product(range(1, 21), range(21)))


@given(spaces, st.integers())
def test_size_draws_and_listing_agree(space, seed):
    cells = list(space)
    assert len(cells) == len(set(cells)) == space.size
    assert space.draw(Random(seed)) in cells


@given(spaces)
def test_neighbours_are_mutual_and_inside_the_space(space):
    for cell in space:
        around = space.neighbours(cell)
        assert cell not in around
        assert len(set(around)) == len(around)
        assert set(around) <= set(space)
        assert all(cell in space.neighbours(other) for other in around)


@pytest.mark.parametrize(("l1", "l2", "count"), [(5, 5, 8), (5, 0, 5), (20, 20, 3)])
def test_a_cell_on_a_plane_has_up_to_eight_neighbours(l1, l2, count):
    assert len(Topologies().neighbours(Candidate(l1=l1, l2=l2))) == count


def test_many_axes_are_stepped_one_at_a_time():
    space = Space({f"x{n}": range(3) for n in range(30)})
    assert len(space.neighbours(Candidate.fromkeys(space.axes, 1))) == 60


def test_a_long_axis_is_never_listed():
    assert list(islice(Space({"x": range(10**15)}), 2)) == [{"x": 0}, {"x": 1}]


def test_no_first_layer_means_no_second():
    assert [str(cell) for cell in Topologies(l1=(0, 1), l2=(0, 1))] == ["0:0", "1:0", "1:1"]


@pytest.mark.parametrize("axes", [{"l1": ()}, {"l1": (2, 2)}, {"l1": (0, 1), "l2": (1, 2)}])
def test_impossible_axes_are_refused(axes):
    with pytest.raises(InputError, match="l1"):
        Topologies(**axes)


def test_outcomes_order_by_loss_and_then_by_weights():
    assert Outcome(-1, 99) < Outcome(1, 5) < Outcome(1, 6) < FAILED
