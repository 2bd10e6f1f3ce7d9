"""A block's layer norm without gains, for the fast paths that write out their backward pass."""

import torch
from torch import Tensor

EPSILON = 1e-5  # as in `nn.LayerNorm`

Moments = tuple[Tensor, Tensor]  # of each token: its mean, and 1 / its standard deviation


def normalise(h: Tensor) -> tuple[Tensor, Moments]:
    """Return the layer norm of `h`. A group norm with one group gives it sooner for short rows."""
    width = h.shape[-1]
    rows = h.numel() // width
    normed, mean, inverse_spread = torch.native_group_norm(
        h.contiguous(), None, None, rows, 1, width, 1, EPSILON
    )
    return normed, (mean, inverse_spread)


def add_norm_gradient(grad: Tensor, grad_normed: Tensor, h: Tensor, moments: Moments) -> Tensor:
    """Return the gradient of `h`: `grad` along the residual stream, plus that through the norm."""
    through_norm, _, _ = torch.ops.aten.native_layer_norm_backward.default(
        grad_normed, h, h.shape[-1:], *moments, None, None, (True, False, False)
    )
    return through_norm.add_(grad)
