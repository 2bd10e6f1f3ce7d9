"""Positions that act inside a mixer. Both depend only on how far back a token looks."""

import torch
from torch import Tensor, nn

ROTARY_BASE = 10_000
FARTHEST = 64  # every token from this far back has the same relative position


def rotate(vectors: Tensor, positions: Tensor) -> Tensor:
    """Apply rotary positions to queries or keys [..., tokens, head width]. Coordinate i pairs with
    i + half, and each pair turns at its own frequency."""
    half = vectors.shape[-1] // 2
    frequencies = ROTARY_BASE ** (-torch.arange(half, device=vectors.device) / half)
    angles = positions[:, None] * frequencies
    cos, sin = angles.cos().to(vectors.dtype), angles.sin().to(vectors.dtype)
    first, second = vectors.chunk(2, -1)
    return torch.cat([first * cos - second * sin, first * sin + second * cos], -1)


class RelativePositions(nn.Module):
    """A learned vector for each distance, which is added to the key (Shaw et al., 2018)."""

    def __init__(self, head_width: int) -> None:
        super().__init__()
        self.vectors = nn.Parameter(0.02 * torch.randn(FARTHEST + 1, head_width))

    def forward(self, q: Tensor, positions: Tensor) -> Tensor:
        """Return what the positions add to the attention scores,
        [batch, heads, tokens, seen tokens]."""
        distances = (positions[:, None] - positions).clamp(0, FARTHEST)
        by_distance = q * q.shape[-1] ** -0.5 @ self.vectors.mT
        return by_distance.gather(-1, distances.expand(*q.shape[:2], -1, -1))
