"""Causal attention in which a context is encoded once for all of its queries."""

import torch
from torch import Tensor
from torch.nn import functional as F

BAND = 128  # tokens. Shorter bands skip more of the future, and take more calls


def attend(q: Tensor, k: Tensor, v: Tensor, queries: int) -> Tensor:
    """Attention over [batch, heads, tokens, head width].

    The last `queries` tokens each see the tokens before them all, and themselves, but never one
    another. So each gets what it would get as the last token of its own prompt.
    """
    if queries <= 1:
        return causal(q, k, v)
    sizes = [q.shape[2] - queries, queries]
    (q_context, q_own), (k_context, k_own), (v_context, v_own) = (
        part.split(sizes, 2) for part in (q, k, v)
    )
    q_own = q_own * q.shape[-1] ** -0.5
    scores = torch.cat([q_own @ k_context.mT, (q_own * k_own).sum(-1, keepdim=True)], -1)
    weights = scores.softmax(-1)  # [batch, heads, queries, context + 1]
    seen = weights[..., :-1] @ v_context + weights[..., -1:] * v_own
    return torch.cat([causal(q_context, k_context, v_context), seen], 2)


def plain_bias(tokens: int, queries: int, device: torch.device) -> Tensor:
    """The same rule, as a matrix to add to the attention scores."""
    place = torch.arange(tokens, device=device)
    sees = (place[:, None] == place) | ((place[:, None] > place) & (place < tokens - queries))
    return torch.where(sees, 0, -torch.inf)


def causal(q: Tensor, k: Tensor, v: Tensor, stride: int = 1) -> Tensor:
    """Each token sees itself and those before it. `q` holds every `stride`th token."""
    is_fused = not (q.dtype == torch.bfloat16 and q.is_cpu)  # there its backward pass is slow
    if is_fused and stride == 1:
        return F.scaled_dot_product_attention(q, k, v, is_causal=True)
    future = q.new_full((k.shape[2], k.shape[2]), -torch.inf).triu(1)[::stride]
    if is_fused:
        return F.scaled_dot_product_attention(q, k, v, future)
    shape, scale = q.shape[:2], q.shape[-1] ** -0.5
    q, k, v = (part.flatten(0, 1) for part in (q, k, v))
    bands, end = [], 0
    for some, bias in zip(q.split(BAND // stride, 1), future.split(BAND // stride), strict=True):
        end += len(bias) * stride
        scores = torch.baddbmm(bias[:, :end], some, k[:, :end].mT, alpha=scale)
        bands.append(scores.softmax(-1) @ v[:, :end])
    return torch.cat(bands, 1).unflatten(0, shape)
