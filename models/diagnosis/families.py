"""Finds rows that differ in one input only, such as a concrete mix at several ages."""

from typing import NamedTuple

import numpy as np

FEWEST_FAMILIES = 10
RELATED_SHARE = 0.4  # of the distinct rows must have a sibling
BEYOND_CHANCE = 0.7  # the most families, as a share of what unrelated inputs would give


class Families(NamedTuple):
    input: int  # the column that varies within a family
    labels: np.ndarray  # one a row, from 0


def find_families(inputs: np.ndarray) -> Families | None:
    """The families among the rows of `inputs` [row, input], in which NaN is an empty cell.

    Inputs with few values coincide by chance, and in a full factorial design every input makes
    families. Neither counts: the other inputs must repeat far more than they do when shuffled.
    """
    rng = np.random.default_rng(0)
    codes = np.array([np.unique(column, return_inverse=True)[1] for column in inputs.T])
    # A row's key is a sum of random numbers, one a cell, so an input is left out by subtraction.
    cells = np.array([rng.integers(2**48, size=code.max() + 1)[code] for code in codes])
    keys = cells.sum(axis=0)
    distinct = cells[:, np.unique(keys, return_index=True)[1]]
    # Two-valued columns stay in line, since they may spell one category between them.
    shuffled = np.where(codes.max(axis=1)[:, None] > 1, rng.permuted(distinct, axis=1), distinct)
    found = []
    pairs = zip(distinct.sum(axis=0) - distinct, shuffled.sum(axis=0) - shuffled, strict=True)
    for column, (others, by_chance) in enumerate(pairs):
        sizes = np.unique(others, return_counts=True)[1]
        related = sizes[sizes > 1].sum() >= RELATED_SHARE * sizes.sum()
        if related and FEWEST_FAMILIES <= len(sizes) <= BEYOND_CHANCE * len(np.unique(by_chance)):
            found.append((len(sizes), column))
    if not found:
        return None
    column = min(found)[1]
    return Families(column, np.unique(keys - cells[column], return_inverse=True)[1])
