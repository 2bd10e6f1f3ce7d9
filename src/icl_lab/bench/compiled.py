"""A second peer: the usual recipe's GPT-2, written in plain torch and run under `torch.compile`."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from icl_lab.bench.usual import PeerModel
from icl_lab.runs.config import RunConfig


class _Block(nn.Module):
    def __init__(self, width: int, heads: int) -> None:
        super().__init__()
        self.heads = heads
        self.attention_norm, self.mlp_norm = nn.LayerNorm(width), nn.LayerNorm(width)
        self.qkv, self.mix = nn.Linear(width, 3 * width), nn.Linear(width, width)
        self.up, self.down = nn.Linear(width, 4 * width), nn.Linear(4 * width, width)

    def forward(self, h: Tensor) -> Tensor:
        qkv = self.qkv(self.attention_norm(h)).unflatten(-1, (3, self.heads, -1))
        q, k, v = qkv.permute(2, 0, 3, 1, 4)  # each [batch, heads, tokens, head width]
        seen = F.scaled_dot_product_attention(q, k, v, is_causal=True)
        h = h + self.mix(seen.transpose(1, 2).flatten(2))
        return h + self.down(F.gelu(self.up(self.mlp_norm(h)), approximate="tanh"))


class _Body(nn.Module):
    def __init__(self, tokens: int, width: int, layers: int, heads: int) -> None:
        super().__init__()
        self.positions = nn.Parameter(0.02 * torch.randn(tokens, width))
        self.blocks = nn.Sequential(*(_Block(width, heads) for _ in range(layers)))
        self.norm = nn.LayerNorm(width)

    def forward(self, tokens: Tensor) -> Tensor:
        return self.norm(self.blocks(tokens + self.positions[: tokens.shape[1]]))


class CompiledModel(PeerModel):
    """It needs a C++ compiler, and its first step takes up to a minute."""

    def __init__(self, config: RunConfig, device: str) -> None:
        super().__init__(config, device)
        self.compile(mode="reduce-overhead" if self.device.type == "cuda" else "default")

    def new_body(self, tokens: int, width: int, layers: int, heads: int) -> nn.Module:
        return _Body(tokens, width, layers, heads)

    def last_states(self, tokens: Tensor) -> Tensor:
        return self.body(tokens)
