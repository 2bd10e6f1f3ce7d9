"""Transformer blocks whose attention is steered by a matrix of biases."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from icl_lab.models.projections import by_head, projections
from icl_lab.models.sites import Site, attention_pattern

OWN_EXAMPLE_BIAS = 4.0


def norm(h: Tensor) -> Tensor:
    return F.layer_norm(h, h.shape[-1:])


def attention_bias(examples: Tensor, seen: Tensor, shared: int, heads: int) -> Tensor:
    """[1, heads, tokens, seen tokens], from the number of the example that each token is in.

    The first `shared` examples are the context, which all tokens see. Each later one is a query,
    which only its own tokens see. Half of the heads lean towards a token's own example, which is
    all that a model is told of where examples begin and end.
    """
    is_own = examples[:, None] == seen
    leans = (torch.arange(heads, device=seen.device) < heads / 2)[:, None, None]
    return torch.where(is_own | (seen < shared), OWN_EXAMPLE_BIAS * (leans & is_own), -torch.inf)[
        None
    ]


def causal(bias: Tensor) -> Tensor:
    return bias + bias.new_full(bias.shape[-2:], -torch.inf).triu(1)


class Attention(nn.Module):
    def __init__(self, width: int, heads: int) -> None:
        super().__init__()
        self.head_count = heads
        self.q, self.kv = nn.Linear(width, width, False), nn.Linear(width, 2 * width, False)
        self.pattern = Site()  # [batch, heads, tokens, seen tokens]
        self.heads = Site()  # [batch, tokens, heads, head width]
        self.mix = nn.Linear(width, width, False)
        nn.init.zeros_(self.mix.weight)

    def forward(self, h: Tensor, seen: Tensor, bias: Tensor) -> Tensor:
        parts = self.q(h), *projections(self.kv, seen, 2)
        q, k, v = (by_head(part, self.head_count) for part in parts)
        # On a CPU the fused kernel is the slower in bf16, and beside what the compiler writes.
        is_slow = q.is_cpu and (q.dtype == torch.bfloat16 or torch.compiler.is_compiling())
        if self.pattern.is_hooked or is_slow:
            heads = self.pattern(attention_pattern(q, k, bias)) @ v
        else:
            heads = F.scaled_dot_product_attention(q, k, v, bias.to(q.dtype))
        return self.mix(self.heads(heads.transpose(1, 2)).flatten(2))


class Block(nn.Module):
    def __init__(self, width: int, heads: int, reads_encoder: bool = False) -> None:
        super().__init__()
        self.attention = Attention(width, heads)
        self.cross = Attention(width, heads) if reads_encoder else None
        # Gated, which learns products much sooner than a plain MLP does.
        self.up, self.down = nn.Linear(width, 6 * width, False), nn.Linear(3 * width, width, False)
        nn.init.zeros_(self.down.weight)
        self.residual = Site()  # [batch, tokens, width]

    def forward(self, h: Tensor, bias: Tensor, *encoded_and_bias: Tensor) -> Tensor:
        normed = norm(h)
        h = h + self.attention(normed, normed, bias)
        if self.cross is not None:
            h = h + self.cross(norm(h), *encoded_and_bias)
        gate, value = projections(self.up, norm(h), 2)
        return self.residual(h + self.down(F.silu(gate) * value))
