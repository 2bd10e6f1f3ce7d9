"""Causal attention in which a context is encoded once for all of its queries."""

import torch
from torch import Tensor
from torch.nn import functional as F


def attend(q: Tensor, k: Tensor, v: Tensor, queries: int) -> Tensor:
    """Attention over [batch, heads, tokens, head width].

    The last `queries` tokens each see the tokens before them all, and themselves, but never one
    another. So each gets what it would get as the last token of its own prompt.
    """
    if queries <= 1:
        return _causal(q, k, v)
    sizes = [q.shape[2] - queries, queries]
    (q_context, q_own), (k_context, k_own), (v_context, v_own) = (
        part.split(sizes, 2) for part in (q, k, v)
    )
    q_own = q_own * q.shape[-1] ** -0.5
    scores = torch.cat([q_own @ k_context.mT, (q_own * k_own).sum(-1, keepdim=True)], -1)
    weights = scores.softmax(-1)  # [batch, heads, queries, context + 1]
    seen = weights[..., :-1] @ v_context + weights[..., -1:] * v_own
    return torch.cat([_causal(q_context, k_context, v_context), seen], 2)


def plain_bias(tokens: int, queries: int, device: torch.device) -> Tensor:
    """The same rule, as a matrix to add to the attention scores."""
    place = torch.arange(tokens, device=device)
    sees = (place[:, None] == place) | ((place[:, None] > place) & (place < tokens - queries))
    return torch.where(sees, 0, -torch.inf)


def _causal(q: Tensor, k: Tensor, v: Tensor) -> Tensor:
    if q.dtype == torch.bfloat16 and q.is_cpu:  # the fused kernel's backward pass is slow here
        future = q.new_full((q.shape[2], q.shape[2]), -torch.inf).triu(1)
        return (q * q.shape[-1] ** -0.5 @ k.mT + future).softmax(-1) @ v
    return F.scaled_dot_product_attention(q, k, v, is_causal=True)
