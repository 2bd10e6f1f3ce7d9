"""Cutting a linear layer's output into parts, and a part into heads."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F


def projections(linear: nn.Linear, h: Tensor, count: int) -> list[Tensor]:
    """As `linear(h).chunk(count, -1)`. A CPU is faster with the weights cut instead, since the
    output's gradient would have to be joined again."""
    if not h.is_cpu:
        return list(linear(h).chunk(count, -1))
    if torch.is_autocast_enabled("cpu"):  # or each part would cast it again
        h = h.to(torch.get_autocast_dtype("cpu"))
    biases = [None] * count if linear.bias is None else linear.bias.chunk(count)
    return [F.linear(h, *part) for part in zip(linear.weight.chunk(count), biases, strict=True)]


def by_head(h: Tensor, heads: int) -> Tensor:
    """From [batch, tokens, width] to [batch, heads, tokens, head width]."""
    return h.unflatten(-1, (heads, -1)).transpose(1, 2)
