"""The Gauss-Newton matrix JᵀJ, where nearly all of Levenberg-Marquardt's time goes."""

import math

import numpy as np
from scipy.linalg import get_blas_funcs, get_lapack_funcs

from mlpfit.models.training.arrays import Array, dot, empty, library_of, like
from mlpfit.models.training.objective import Objective, Point

GOLDEN = 0.6180339887  # offsets by its multiples never repeat and spread evenly


def curvature(objective: Objective, point: Point, max_rows: int, step: int) -> Array:
    """The upper triangle of each network's JᵀJ; with many rows or outputs, an estimate of it."""
    _, outputs, rows = point.outputs.shape
    if rows > max_rows:
        objective, point = _sampled(objective, point, max_rows, offset=step * GOLDEN % 1)
    probes = list(like(point.outputs, np.eye(outputs)[:, :, None]))
    if (passes := math.ceil(max_rows / rows)) < outputs:
        probes = [objective.random_probe(step * passes + at) / passes**0.5 for at in range(passes)]
    networks, weights = point.weights.shape
    total = empty(point.weights, networks, weights, weights)
    total[:] = 0
    for probe in probes:
        deltas = objective.jacobian_deltas(point, probe)
        if library_of(total) is not np:  # a GPU wants one call for the whole batch
            jacobian = _jacobian(point.activations, deltas, weights)
            total.baddbmm_(jacobian, jacobian.mT)
            continue
        # One network at a time stays in the cache, and BLAS's symmetric product halves the work.
        syrk = get_blas_funcs("syrk", [total])
        for at, matrix in enumerate(total):
            factors = [s[at] for s in point.activations], [d[at] for d in deltas]
            jacobian = _jacobian(*factors, weights)
            syrk(1, jacobian.T, beta=1, c=matrix.T, trans=1, lower=1, overwrite_c=1)
    return total


class Cholesky:
    """Factorises symmetric matrices, given by their upper triangles, and may overwrite them."""

    def __init__(self, matrices: Array) -> None:
        self._xp, self._lower = library_of(matrices), matrices.mT
        if self._xp is np:
            potrf = get_lapack_funcs("potrf", [matrices])
            faults = np.array([potrf(m, lower=1, clean=0, overwrite_a=1)[1] for m in self._lower])
        else:
            self._lower, faults = self._xp.linalg.cholesky_ex(self._lower)
        self.succeeded = faults == 0

    def solve(self, vectors: Array) -> Array:
        if self._xp is not np:
            solve = self._xp.linalg.solve_triangular
            half = solve(self._lower, vectors[..., None], upper=False)
            return solve(self._lower.mT, half, upper=True)[..., 0]
        trsv, each = get_blas_funcs("trsv", [vectors]), zip(self._lower, vectors, strict=True)
        return np.stack([trsv(m, trsv(m, v, lower=1), lower=1, trans=1) for m, v in each])

    def inverse_diagonal(self) -> Array:
        if self._xp is not np:
            eye = like(self._lower, np.eye(self._lower.shape[1]))
            return (self._xp.linalg.solve_triangular(self._lower, eye, upper=False) ** 2).sum(1)
        trtri = get_lapack_funcs("trtri", [self._lower])
        inverses = (trtri(m, lower=1)[0].T for m in self._lower)
        return np.stack([dot(inverse, inverse) for inverse in inverses])


def _jacobian(activations: list[Array], deltas: list[Array], weights: int) -> Array:
    """[..., weight, row], from one outer product for each layer."""
    *batch, _, rows = activations[0].shape
    jacobian, start = empty(activations[0], *batch, weights, rows), 0
    for activation, delta in zip(activations, deltas, strict=True):
        units, fan_in = delta.shape[-2], activation.shape[-2]
        block = jacobian[..., start : start + units * fan_in, :].reshape(
            *batch, units, fan_in, rows
        )
        library_of(delta).multiply(delta[..., None, :], activation[..., None, :, :], out=block)
        start += units * fan_in
    return jacobian


def _sampled(
    objective: Objective, point: Point, count: int, offset: float
) -> tuple[Objective, Point]:
    """Rows drawn in proportion to the size of their Jacobian, weighted to keep JᵀJ unbiased."""
    xp, deltas = library_of(point.weights), objective.deltas(point, objective.row_weights)
    each = zip(point.activations, deltas, strict=True)
    sizes: Array = sum((activation**2).sum(1) * (delta**2).sum(1) for activation, delta in each)
    rows, factors = [], []
    for own in xp.asarray(sizes, dtype=xp.float64):
        cumulative = own.cumsum(0)
        spacing = cumulative[-1] / count
        marks = like(own, np.arange(count) + offset) * spacing
        rows.append(xp.searchsorted(cumulative, marks, side="right").clip(max=len(own) - 1))
        factors.append(xp.sqrt(spacing / own[rows[-1]]))
    return objective.on_rows(point, rows, like(sizes, xp.stack(factors)))
