"""A Gaussian process with an RBF kernel, whose settings are fitted to each context."""

import torch
from torch import Tensor

# Length scales are in units of the root mean square length of the context's x.
LENGTH_SCALES = tuple(2.0**power for power in range(-3, 5))
NOISE_RATIOS = tuple(10.0**power for power in range(-6, 2))  # noise variance / signal variance


def gaussian_process(x: Tensor, y: Tensor, queries: Tensor) -> Tensor:
    """Return the posterior mean, [batch, queries], at the length scale and noise of greatest
    marginal likelihood. The signal's variance has a closed form, and does not change the mean."""
    unit = x.square().sum(-1).mean(-1).sqrt().clamp_min(1e-30)[:, None, None]
    distances = torch.cdist(
        torch.cat([x, queries], 1) / unit, x / unit, compute_mode="donot_use_mm_for_euclid_dist"
    )
    points, ratios = x.shape[1], x.new_tensor(NOISE_RATIOS)
    misfits, means = [], []
    for scale in LENGTH_SCALES:
        kernel = (-((distances / scale) ** 2) / 2).exp()
        eigenvalues, axes = torch.linalg.eigh(kernel[:, :points])
        variances = eigenvalues.clamp_min(0)[..., None] + ratios  # [batch, points, ratios]
        along_axes = axes.mT @ y[..., None]
        signal = (along_axes.square() / variances).mean(1)
        misfits.append(points * signal.log() + variances.log().sum(1))  # −2 log likelihood
        means.append(kernel[:, points:] @ (axes @ (along_axes / variances)))
    # One point fits every setting equally, and rounding must not choose among them.
    best = torch.cat(misfits, -1).round(decimals=8).argmin(-1)
    return torch.cat(means, -1).take_along_dim(best[:, None, None], -1)[..., 0]
