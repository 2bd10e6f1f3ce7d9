"""Causal softmax attention with its projections, and with its backward pass written out.

For a narrow model this beats torch's fused kernel in three ways. The queries go in bands, each
against the keys up to its own end, which skips most masked scores. The weights are kept and not
computed again. And tokens lie along the last axis, so that heads are split and joined with no copy.
"""

from functools import cache
from typing import Any

import torch
from torch import Tensor

from icl_lab.models.fast_paths.norm import add_norm_gradient, normalise

BAND = 64  # tokens. Shorter bands skip more masked scores, in more calls
MAX_TOKENS = 256  # the kept weights grow with the square of the tokens
MAX_WIDTH = 128  # wider, the projections take most of the time, and are slower in this layout


def suits(tokens: int, width: int) -> bool:
    return BAND < tokens <= MAX_TOKENS and width <= MAX_WIDTH


def add_attention(h: Tensor, qkv: Tensor, mix: Tensor, heads: int) -> Tensor:
    """Return `h + attention(norm(h))` for `h` [batch, tokens, width], from the two weights of a
    `SoftmaxAttention`."""
    return AddCausalAttention.apply(h, qkv, mix, heads)  # type: ignore[no-untyped-call]


class AddCausalAttention(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, h: Tensor, qkv: Tensor, mix: Tensor, heads: int) -> Tensor:
        batch, tokens, width = h.shape
        normed, ctx.norm = normalise(h)
        by_head = _swap_rows(qkv * _row_scales(width, heads), 3, heads).expand(batch, -1, -1)
        # Each is [batch × heads, head width, tokens].
        q, k, v = by_head.bmm(normed.mT).view(batch * heads, 3, -1, tokens).unbind(1)
        ctx.heads, ctx.bands, seen = heads, [], []
        for start in range(0, tokens, BAND):
            end = min(start + BAND, tokens)
            queries, keys, values = q[..., start:end], k[..., :end], v[..., :end]
            scores = queries.mT.bmm(keys).add_(_future_mask(start, end))
            pattern = torch.softmax(scores, -1, out=scores)  # [batch × heads, band, end]
            seen.append(values.bmm(pattern.mT))
            ctx.bands.append((queries, keys, values, pattern))
        joined = torch.cat(seen, 2).view(batch, width, tokens)
        mix_each = mix.T.expand(batch, -1, -1)
        ctx.save_for_backward(h, normed, by_head, mix_each, joined)
        return joined.mT.bmm(mix_each).add_(h)

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor, Tensor, Tensor, None]:
        h, normed, by_head, mix_each, joined = ctx.saved_tensors
        batch, tokens, width = h.shape
        grad_mix = grad.mT.bmm(joined.mT).sum(0)
        grad_seen = mix_each.bmm(grad.mT).view(batch * ctx.heads, -1, tokens).split(BAND, 2)
        grads_q, grads_k, grads_v = [], [], []
        for grad_band, (queries, keys, values, pattern) in zip(grad_seen, ctx.bands, strict=True):
            grads_v.append(grad_band.bmm(pattern))
            grad_scores = grad_band.mT.bmm(values)
            torch._softmax_backward_data(grad_scores, pattern, -1, h.dtype, grad_input=grad_scores)
            grads_q.append(keys.bmm(grad_scores.mT))
            grads_k.append(queries.bmm(grad_scores))
        del ctx.bands
        parts = [torch.cat(grads_q, 2), _overlaid(grads_k), _overlaid(grads_v)]
        grad_qkv = torch.cat(parts, 1).view(batch, -1, tokens)
        grad_weights = _swap_rows(grad_qkv.bmm(normed).sum(0), ctx.heads, 3)
        grad_h = add_norm_gradient(grad, grad_qkv.mT.bmm(by_head), h, ctx.norm)
        return grad_h, grad_weights * _row_scales(width, ctx.heads), grad_mix, None


def _swap_rows(matrix: Tensor, outer: int, inner: int) -> Tensor:
    """Regroup rows that stand as [outer, inner, head width] into [inner, outer, head width]."""
    return matrix.view(outer, inner, -1).transpose(0, 1).reshape(matrix.shape)


def _overlaid(by_band: list[Tensor]) -> Tensor:
    """Add up the bands' parts, which cover ever more of the first tokens."""
    *shorter, total = by_band
    for part in shorter:
        total[..., : part.shape[-1]].add_(part)
    return total


@cache
def _row_scales(width: int, heads: int) -> Tensor:
    """Return what to multiply each row of `qkv` by, so that the scores need no scaling."""
    return torch.tensor([(width // heads) ** -0.5, 1, 1]).repeat_interleave(width)[:, None]


@cache
def _future_mask(start: int, end: int) -> Tensor:
    """Return −inf where a token from `start` to `end` would see a later one, and 0 elsewhere."""
    return torch.full((end - start, end), -torch.inf).triu(start + 1)
