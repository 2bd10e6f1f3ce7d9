"""SwiGLU with its backward pass written out, so that gradients can reuse its memory."""

from typing import Any

import torch
from torch import Tensor

from icl_lab.models.fast_paths.norm import add_norm_gradient, normalise


def add_gated_mlp(h: Tensor, up: Tensor, down: Tensor) -> Tensor:
    """Return `h + down(silu(gate) * value)`, where `up` gives the gate and then the value from
    `norm(h)`."""
    return AddGatedMLP.apply(h, up, down)  # type: ignore[no-untyped-call]


class AddGatedMLP(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, h: Tensor, up: Tensor, down: Tensor) -> Tensor:
        normed, ctx.norm = normalise(h)
        rows = normed.flatten(0, 1)
        both = up.mm(rows.T)  # [2 × hidden, batch × tokens], so that each half is contiguous
        gate, value = both.chunk(2)
        sigmoid = gate.sigmoid()
        hidden = gate.mul_(sigmoid) * value  # `gate` now holds its silu
        ctx.save_for_backward(h, rows, up, down, both, sigmoid, hidden)
        return hidden.T.mm(down.T).view_as(h).add_(h)

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        h, rows, up, down, both, sigmoid, hidden = ctx.saved_tensors
        (silu, value), grad_columns = both.chunk(2), grad.flatten(0, 1).T
        grad_down = grad_columns.mm(hidden.T)
        # The slope of silu is sigmoid + silu × (1 − sigmoid). This is that, times the value.
        slope = hidden.lerp_(value, sigmoid)
        grad_hidden = torch.mm(down.T, grad_columns, out=sigmoid)
        # Each half of `both` is overwritten by its gradient.
        torch.mul(silu, grad_hidden, out=value)
        torch.mul(slope, grad_hidden, out=silu)
        grad_h = add_norm_gradient(grad, both.T.mm(up).view_as(h), h, ctx.norm)
        return grad_h, both.mm(rows), grad_down
