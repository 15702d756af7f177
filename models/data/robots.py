"""How many steps a robot needs to find an object on a grid, under three ways of exploring.

The task is that of the topology-search paper (DOI 10.1007/s42452-020-2060-5). The simulator is
our own.
"""

from collections.abc import Callable, Sequence

import numpy as np
import pandas as pd
from numpy.random import Generator
from scipy import ndimage

ROWS = 400
MAPS_PER_ROW = 16  # with a single map, about half of the target's variance is luck
EPISODES = 30
MIN_SIDE, MAX_SIDE = 4, 12
MAX_OBSTACLE_SHARE = 0.15
EXPLORATION, LEARNING_RATE, DISCOUNT = 0.1, 0.5, 0.95

Map = tuple[np.ndarray, tuple[int, int]]  # which cells are free, and the goal; the start is (0, 0)
Move = Callable[[np.ndarray, np.ndarray], np.ndarray]  # (current, previous) cells -> next cells


class World:
    """Many maps as one graph of numbered cells, so that all of their robots move at once."""

    def __init__(self, maps: Sequence[Map]) -> None:
        side = max(max(free.shape) for free, _ in maps) + 1  # a spare row and column are the walls
        is_free = np.zeros((len(maps), side, side), dtype=bool)
        is_goal = np.zeros_like(is_free)
        for number, (free, goal) in enumerate(maps):
            is_free[number, : free.shape[0], : free.shape[1]] = free
            is_goal[number][goal] = True

        cells = np.flatnonzero(is_free)
        adjacent = cells[:, None] + [-side, -1, 1, side]
        is_open = is_free.ravel()[adjacent]
        open_first = np.take_along_axis(adjacent, np.argsort(~is_open, kind="stable"), axis=1)
        self.exits = np.searchsorted(cells, open_first)  # a cell's first `n_exits` are real
        self.n_exits = is_open.sum(axis=1)
        self.is_goal = is_goal[is_free]
        self.starts = np.searchsorted(cells, np.arange(len(maps)) * side**2)

    def steps_to_goal(self, move: Move, robots_per_map: int = 1) -> np.ndarray:
        """The length of one episode for each robot, as (maps, robots)."""
        here = previous = np.repeat(self.starts, robots_per_map)
        walking = np.arange(len(here))
        lengths = np.zeros(len(here), dtype=int)
        step = 0
        while len(walking):
            step += 1
            here, previous = move(here, previous), here
            arrived = self.is_goal[here]
            lengths[walking[arrived]] = step
            walking, here, previous = walking[~arrived], here[~arrived], previous[~arrived]
        return lengths.reshape(-1, robots_per_map)


Policy = Callable[[World, int, Generator], np.ndarray]  # episode lengths as (maps, episodes)


def random_walk(world: World, episodes: int, rng: Generator) -> np.ndarray:
    """Take any exit."""

    def move(here: np.ndarray, _previous: np.ndarray) -> np.ndarray:
        return world.exits[here, _random_below(world.n_exits[here], rng)]

    return world.steps_to_goal(move, episodes)


def no_step_back(world: World, episodes: int, rng: Generator) -> np.ndarray:
    """Take any exit but the way back, unless there is no other."""

    def move(here: np.ndarray, previous: np.ndarray) -> np.ndarray:
        # Draw from all exits but the last, which then stands in for the way back.
        n_exits, has_moved = world.n_exits[here], here != previous
        drawn = world.exits[here, _random_below(n_exits - has_moved, rng)]
        back = np.flatnonzero(drawn == previous)
        drawn[back] = world.exits[here[back], n_exits[back] - 1]
        return drawn

    return world.steps_to_goal(move, episodes)


def q_learning(world: World, episodes: int, rng: Generator) -> np.ndarray:
    """Mostly take the best exit known so far. What is learned lasts between episodes."""
    q = np.where(np.arange(4) < world.n_exits[:, None], 0.0, -np.inf)
    best_q = np.zeros(len(q))

    def move(here: np.ndarray, _previous: np.ndarray) -> np.ndarray:
        is_best = q[here] == best_q[here, None]
        greedy = np.argmax(is_best + rng.random(is_best.shape), axis=1)  # ties fall at random
        explores = rng.random(len(here)) < EXPLORATION
        taken = np.where(explores, _random_below(world.n_exits[here], rng), greedy)
        there = world.exits[here, taken]
        q[here, taken] += LEARNING_RATE * (-1 + DISCOUNT * best_q[there] - q[here, taken])
        best_q[here] = q[here].max(axis=1)
        return there

    return np.hstack([world.steps_to_goal(move) for _ in range(episodes)])


def robot_frame(policy: Policy) -> pd.DataFrame:
    """Random conditions, each with its longest episode, averaged over several maps."""
    rng = np.random.default_rng(0)
    width, height = rng.integers(MIN_SIDE, MAX_SIDE, size=(2, ROWS), endpoint=True)
    obstacles = rng.integers(0, (MAX_OBSTACLE_SHARE * width * height).astype(int), endpoint=True)
    distance = rng.integers(2, width + height - 2, endpoint=True)
    frame = pd.DataFrame(
        {"width": width, "height": height, "obstacles": obstacles, "distance": distance}
    )
    maps = [draw_map(rng, *row) for row in frame.to_numpy() for _ in range(MAPS_PER_ROW)]
    longest = policy(World(maps), EPISODES, rng).max(axis=1)
    return frame.assign(max_steps=longest.reshape(ROWS, MAPS_PER_ROW).mean(axis=1))


def draw_map(rng: Generator, width: int, height: int, obstacles: int, distance: int) -> Map:
    """A goal at a Manhattan distance from the start, and obstacles that leave a way to it."""
    x = int(rng.integers(max(0, distance - height + 1), min(distance + 1, width)))
    goal = (x, distance - x)
    while True:
        free = rng.permutation(width * height).reshape(width, height) >= obstacles
        regions, _ = ndimage.label(free)
        if free[goal] and regions[goal] == regions[0, 0]:
            return free, goal


def _random_below(limits: np.ndarray, rng: Generator) -> np.ndarray:
    """A random integer below each limit, or 0 for a limit of 0."""
    return (rng.random(len(limits)) * limits).astype(int)
