"""The signal-to-noise ratio figure (SNRF): is there anything but white noise in a model's errors?

Signal that a model has not learned makes the residuals of neighbouring rows alike. The idea is
Liu, Starzyk and Zhu's (2007). The threshold is our own: it allows for rows that are each other's
neighbours and for repeated inputs, so that white noise raises a false alarm 5% of the time.
"""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse, stats
from scipy.spatial import KDTree

from mlpfit.errors import InputError

FALSE_ALARM_RATE = 0.05
ROUNDING = 1e-4  # of the largest residual: how far float32 predictions can set two copies apart


@dataclass(frozen=True)
class SnrfResult:
    """The test of one output."""

    rho: float  # the share of the residuals' energy that neighbours have in common
    threshold: float  # the rho that white noise exceeds 5% of the time
    output: int  # the column of the residuals

    @property
    def snrf(self) -> float:
        """Signal energy over noise energy."""
        return self.rho / (1 - self.rho) if self.rho < 1 else math.inf

    @property
    def signal(self) -> float:
        return self.rho / self.threshold

    @property
    def signal_remains(self) -> bool:
        return self.signal > 1


def snrf(inputs: ArrayLike, residuals: ArrayLike) -> SnrfResult:
    """Test any model's training residuals for signal that it has not learned.

    `inputs` is (rows,) or (rows, inputs), and `residuals` is (rows,) or (rows, outputs). Each
    output is tested separately, and the one with the most signal is returned. A pass means only
    that nothing shows between neighbours: few rows in many dimensions can hide a signal.
    """
    residuals = _as_columns(residuals, "residuals")
    return NoiseTest(inputs, residuals, tolerance=ROUNDING).result(residuals)


class NoiseTest:
    """The test for many sets of residuals on the same rows: neighbours are found only once.

    Copied rows share a residual and would imitate signal, so only one of them counts. Copies have
    equal inputs, and targets that differ by at most `tolerance` times the largest target.
    """

    def __init__(self, inputs: ArrayLike, targets: ArrayLike, *, tolerance: float = 0) -> None:
        inputs, targets = _as_columns(inputs, "inputs"), _as_columns(targets, "targets")
        if len(inputs) != len(targets):
            raise InputError(
                f"The inputs have {len(inputs)} rows and the outputs {len(targets)}: "
                "give both for the same rows."
            )
        sites, site_of_row = np.unique(inputs, axis=0, return_inverse=True)
        site_of_row = site_of_row.ravel()
        spread = inputs.std(axis=0)
        neighbour = _neighbour_of(sites / np.where(spread > 0, spread, 1))
        self._shape = targets.shape
        self._weights = [
            _Weights(site_of_row, neighbour, _distinct_rows(site_of_row, target, tolerance))
            for target in targets.T
        ]

    def result(self, residuals: ArrayLike) -> SnrfResult:
        """The test of the output with the most signal."""
        residuals = _as_columns(residuals, "residuals")
        if residuals.shape != self._shape:
            raise InputError(
                f"The residuals have shape {residuals.shape}: give one for each target, "
                f"as {self._shape}."
            )
        results = [
            SnrfResult(weights.rho(residuals[:, output]), weights.threshold, output)
            for output, weights in enumerate(self._weights)
        ]
        return max(results, key=lambda result: result.signal)

    def signal(self, residuals: ArrayLike) -> float:
        """The largest rho / threshold over the outputs. Above 1, signal remains."""
        return self.result(residuals).signal


class _Weights:
    """W[i, j], the weight of row j as a neighbour of row i.

    Rows with equal inputs form a site. A row's weight is shared equally by the other rows of its
    site or, if it is alone there, by the rows of the neighbouring site. Keeping W between sites
    rather than rows saves a site of n rows from costing n².
    """

    def __init__(self, site_of_row: np.ndarray, neighbour: np.ndarray, rows: np.ndarray) -> None:
        if len(rows) < 2:
            raise InputError("The noise test compares rows: give at least two that differ.")
        self.rows, self.site_of_row = rows, site_of_row[rows]
        size = np.bincount(self.site_of_row)
        sites, is_shared = np.arange(len(size)), size > 1
        partner = np.where(is_shared, sites, neighbour)
        self.between_sites = sparse.csr_array(
            (1 / (size[partner] - is_shared), (sites, partner)), shape=(len(size), len(size))
        )
        self.within_site = self.between_sites.diagonal()
        self.threshold = self._threshold(size)

    def rho(self, residuals: np.ndarray) -> float:
        """Σ W[i, j] e[i] e[j] / Σ e[i]², over pairs of different rows."""
        e = residuals[self.rows]
        if not e.any():
            return 0.0
        e = e / np.abs(e).max()
        sums, squares = np.bincount(self.site_of_row, e), np.bincount(self.site_of_row, e**2)
        signal_energy = sums @ (self.between_sites @ sums) - self.within_site @ squares
        return float(signal_energy / squares.sum())

    def _threshold(self, size: np.ndarray) -> float:
        """z √(V / (N (N + 2))), with V = Σ W[i, j]² + Σ W[i, j] W[j, i]."""
        w, n = self.between_sites, len(self.rows)
        variance = size @ ((w * (w + w.T)) @ size) - 2 * size @ self.within_site**2
        # z is the normal 1.645, unless sites of three rows or more skew rho as in a chi-square.
        third_moment = 8 * np.sum(self.within_site**3 * size * (size - 1) * (size - 2))
        z = stats.pearson3.isf(FALSE_ALARM_RATE, third_moment / variance**1.5)
        return float(z * math.sqrt(variance / (n * (n + 2))))


def _neighbour_of(sites: np.ndarray) -> np.ndarray:
    """For each of the sorted sites, the nearest other; with one input, the one before in a ring."""
    own = np.arange(len(sites))
    if sites.shape[1] == 1:
        return np.roll(own, 1)
    first, second = KDTree(sites).query(sites, k=2)[1].T
    return np.where(first == own, second, first)


def _distinct_rows(site_of_row: np.ndarray, target: np.ndarray, tolerance: float) -> np.ndarray:
    """The numbers of the rows that are left when copies count once."""
    order = np.lexsort((target, site_of_row))
    is_new_site = np.diff(site_of_row[order]) > 0
    is_new_target = np.diff(target[order]) > tolerance * np.abs(target).max()
    return order[np.r_[True, is_new_site | is_new_target]]


def _as_columns(values: ArrayLike, name: str) -> np.ndarray:
    try:
        array = np.asarray(values, dtype=float)
    except (TypeError, ValueError) as error:
        raise InputError(f"The {name} must be an array of numbers: {error}.") from error
    if array.ndim not in (1, 2) or array.size == 0:
        raise InputError(f"The {name} have shape {array.shape}: give (rows,) or (rows, columns).")
    if not np.isfinite(array).all():
        raise InputError(f"The {name} hold NaN or infinity: drop or fill those rows.")
    return array.reshape(len(array), -1)
