"""The Gauss-Newton matrix JᵀJ, where nearly all of Levenberg-Marquardt's time goes."""

import math

import torch
from scipy.linalg import get_blas_funcs, get_lapack_funcs
from torch import Tensor

from mlpfit.models.training.objective import Objective, Point

GOLDEN = 0.6180339887  # offsets by its multiples never repeat and spread evenly


def in_one_piece(batch: Tensor) -> bool:
    """A GPU wants one call for the whole batch; a CPU is faster with BLAS on each matrix."""
    return batch.is_cuda


def curvature(objective: Objective, point: Point, max_rows: int, step: int) -> Tensor:
    """The upper triangle of each network's JᵀJ; with many rows or outputs, an estimate of it."""
    _, outputs, rows = point.outputs.shape
    if rows > max_rows:
        objective, point = _sampled(objective, point, max_rows, offset=step * GOLDEN % 1)
    probes = list(torch.eye(outputs).to(point.outputs)[:, :, None])
    if (passes := math.ceil(max_rows / rows)) < outputs:
        probes = [objective.random_probe(step * passes + at) / passes**0.5 for at in range(passes)]
    networks, weights = point.weights.shape
    total = point.weights.new_zeros(networks, weights, weights)
    for probe in probes:
        deltas = objective.jacobian_deltas(point, probe)
        if in_one_piece(total):
            jacobian = _jacobian(point.activations, deltas, weights)
            total.baddbmm_(jacobian, jacobian.mT)
            continue
        # One network at a time stays in the cache, and BLAS's symmetric product halves the work.
        for at, matrix in enumerate(total.numpy()):
            factors = [s[at] for s in point.activations], [d[at] for d in deltas]
            syrk = get_blas_funcs("syrk", [matrix])
            jacobian = _jacobian(*factors, weights)
            syrk(1, jacobian.numpy().T, beta=1, c=matrix.T, trans=1, lower=1, overwrite_c=1)
    return total


class Cholesky:
    """Factorises symmetric matrices, given by their upper triangles, and may overwrite them."""

    def __init__(self, matrices: Tensor) -> None:
        if in_one_piece(matrices):
            self.lower, faults = torch.linalg.cholesky_ex(matrices.mT)
        else:
            potrf = get_lapack_funcs("potrf", [matrices.numpy()])
            self.lower = matrices.mT
            faults = torch.tensor(
                [potrf(m, lower=1, clean=0, overwrite_a=1)[1] for m in self.lower.numpy()]
            )
        self.succeeded = faults == 0

    def solve(self, vectors: Tensor) -> Tensor:
        half = torch.linalg.solve_triangular(self.lower, vectors[..., None], upper=False)
        return torch.linalg.solve_triangular(self.lower.mT, half, upper=True)[..., 0]

    def inverse_diagonal(self) -> Tensor:
        if in_one_piece(self.lower):
            eye = torch.eye(self.lower.shape[1]).to(self.lower)
            inverses = torch.linalg.solve_triangular(self.lower, eye, upper=False)
            return inverses.square().sum(1)
        trtri = get_lapack_funcs("trtri", [self.lower.numpy()])
        inverse_of = (torch.from_numpy(trtri(m, lower=1)[0].T) for m in self.lower.numpy())
        return torch.stack([inverse.square_().sum(1) for inverse in inverse_of])


def _jacobian(activations: list[Tensor], deltas: list[Tensor], weights: int) -> Tensor:
    """[..., weight, row], from one outer product for each layer."""
    *batch, _, rows = activations[0].shape
    jacobian, start = activations[0].new_empty(*batch, weights, rows), 0
    for activation, delta in zip(activations, deltas, strict=True):
        units, fan_in = delta.shape[-2], activation.shape[-2]
        middle = start + units * fan_in
        block = jacobian[..., start:middle, :].unflatten(-2, (units, fan_in))
        torch.mul(delta.unsqueeze(-2), activation.unsqueeze(-3), out=block)
        jacobian[..., middle : middle + units, :] = delta
        start = middle + units
    return jacobian


def _sampled(
    objective: Objective, point: Point, count: int, offset: float
) -> tuple[Objective, Point]:
    """Rows drawn in proportion to the size of their Jacobian, weighted to keep JᵀJ unbiased."""
    deltas = objective.deltas(point, objective.row_weights)
    sizes = torch.stack(
        [
            (activation.square().sum(1) + 1) * delta.square().sum(1)
            for activation, delta in zip(point.activations, deltas, strict=True)
        ]
    ).sum(0)
    cumulative = sizes.double().cumsum(1)
    spacing = cumulative[:, -1:] / count
    marks = (torch.arange(count, device=sizes.device) + offset) * spacing
    rows = torch.searchsorted(cumulative, marks, right=True).clamp_(max=sizes.shape[1] - 1)
    return objective.on_rows(point, rows, (spacing / sizes.gather(1, rows)).sqrt().to(sizes))
