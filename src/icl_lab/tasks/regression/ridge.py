"""Bayesian linear regression on each of several sets of coordinates, with its evidence.

Each function gives −2 log evidence, up to what the noise alone adds, [batch, supports], and the
posterior means at the queries, [batch, supports, queries].
"""

import math
from fractions import Fraction

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

# Beyond this, float64 rounds a number by more than a hundred-thousandth of the noise.
LARGEST_ROUNDED = 1e11


def ridge(
    x: Tensor, y: Tensor, queries: Tensor, supports: Tensor, scale: float, noise: float
) -> tuple[Tensor, Tensor]:
    """Fit each of the `supports`, with normal weights of standard deviation `scale`. Return −2 log
    evidence and the posterior means."""
    whitened = torch.cat([scale * x, y[..., None]], -1) / noise
    misfit, means = _by_qr(whitened, scale * queries, supports)
    for row in (whitened.abs() > LARGEST_ROUNDED).flatten(1).any(1).nonzero()[:, 0]:
        for index, support in enumerate(supports):
            parts = x[row][:, support], y[row], queries[row][:, support]
            misfit[row, index], means[row, index] = _in_fractions(*parts, scale, noise)
    return misfit, means


def _by_qr(points: Tensor, queries: Tensor, supports: Tensor) -> tuple[Tensor, Tensor]:
    """Fit by QR decomposition, for standard normal weights and noise. The prior is a further point
    for each weight. Unlike the normal equations, QR does not square x, which would lose the prior
    beside a large x."""
    if points.shape[1] > points.shape[2]:
        points = torch.linalg.qr(points, mode="r").R  # as few rows, with the same least squares
    kept = supports.shape[1]
    columns = F.pad(supports, (0, 1), value=points.shape[2] - 1)
    seen = points[:, :, columns].transpose(1, 2)  # [batch, supports, points, kept + 1]
    prior = F.pad(torch.eye(kept, dtype=points.dtype), (0, 1, 0, 1))
    r = torch.linalg.qr(torch.cat([seen, prior.expand(*seen.shape[:2], -1, -1)], 2), mode="r").R
    factor = r[..., :kept, :kept]
    weights = torch.linalg.solve_triangular(factor, r[..., :kept, kept:], upper=True)
    log_determinant = 2 * factor.diagonal(dim1=-2, dim2=-1).abs().log().sum(-1)
    means = (queries[:, :, supports].transpose(1, 2) @ weights)[..., 0]
    return r[..., kept, kept].square() + log_determinant, means


def _in_fractions(
    x: Tensor, y: Tensor, queries: Tensor, scale: float, noise: float
) -> tuple[float, Tensor]:
    """Fit one context and one support by Gauss-Jordan elimination, with no rounding at all."""
    exact = np.vectorize(Fraction, otypes=[object])
    seen = np.column_stack([Fraction(scale) * exact(x.numpy()), exact(y.numpy())]) / Fraction(noise)
    kept = x.shape[1]
    system = seen.T @ seen + np.diag([1] * kept + [0]).astype(object)
    determinant = Fraction(1)
    for index in range(kept):
        determinant *= system[index, index]
        pivot_row = system[index] / system[index, index]
        system = system - np.outer(system[:, index], pivot_row)
        system[index] = pivot_row
    log_determinant = math.log(determinant.numerator) - math.log(determinant.denominator)
    means = Fraction(scale) * exact(queries.numpy()) @ system[:kept, kept]
    return float(system[kept, kept]) + log_determinant, torch.from_numpy(means.astype(float))
