"""Passing the state from chunk to chunk: the only part of `recurrence.py` that needs a loop.

A chunk that starts from the state S writes U, and ends with the state kept·S + keysᵀ·U. U is
`written` or, by the delta rule, inverse·(written − erasing·S).
"""

from itertools import pairwise
from typing import Any

import torch
from torch import Tensor
from torch.autograd.function import once_differentiable


def inverse_of(overlaps: Tensor) -> Tensor:
    """Return (I + L)⁻¹, where L is what lies below the diagonal of `overlaps`."""
    identity = torch.eye(overlaps.shape[-1], dtype=overlaps.dtype, device=overlaps.device)
    inverse: Tensor = torch.linalg.solve_triangular(
        overlaps, identity, upper=False, unitriangular=True
    )
    return inverse


class PassStates(torch.autograd.Function):
    """Computes each chunk's U, each chunk's first state, and the state after the last chunk.
    Arguments are [chunks, batch × heads, rows, columns], and None where the mixer has no such term.

    The backward pass is written out. Autograd's would solve a second triangular system, and take
    every gradient inside the loop, where only the state's has to be.
    """

    @staticmethod
    def forward(
        ctx: Any,
        keys: Tensor,
        written: Tensor,
        kept: Tensor | None,
        erasing: Tensor | None,
        overlaps: Tensor | None,
    ) -> tuple[Tensor, Tensor, Tensor]:
        chunks, heads, _, key_width = keys.shape
        kept = keys.new_ones(chunks, 1, 1, 1) if kept is None else kept
        states = written.new_empty(chunks + 1, heads, key_width, written.shape[-1])
        states[0] = 0
        inverse = None if overlaps is None else inverse_of(overlaps)
        u = written if inverse is None else written.clone()
        for i, (start, end) in enumerate(pairwise(states)):
            if inverse is not None and erasing is not None:
                u[i] = inverse[i].bmm(u[i].baddbmm_(erasing[i], start, alpha=-1))
            torch.mul(kept[i], start, out=end).baddbmm_(keys[i].mT, u[i])
        starts = states[:-1]
        ctx.save_for_backward(keys, kept, erasing, inverse, u, starts)
        return u, starts, states[-1]

    @staticmethod
    @once_differentiable
    def backward(
        ctx: Any, d_u: Tensor, d_starts: Tensor, d_last: Tensor
    ) -> tuple[Tensor | None, ...]:
        """Return the gradients of `forward`'s arguments. `d_x` is the loss's gradient with respect
        to x."""
        keys, kept, erasing, inverse, u, starts = ctx.saved_tensors
        d_states = starts.new_empty(len(starts) + 1, *d_last.shape)
        d_states[-1] = d_last
        d_written, d_ends = d_u.clone(), d_states[1:]
        for i in reversed(range(len(keys))):
            d_start, d_end = d_states[i], d_ends[i]
            torch.addcmul(d_starts[i], kept[i], d_end, out=d_start)
            d_written[i].baddbmm_(keys[i], d_end)
            if inverse is not None:
                d_written[i] = inverse[i].mT.bmm(d_written[i])
                d_start.baddbmm_(erasing[i].mT, d_written[i], alpha=-1)

        d_kept = d_erasing = d_overlaps = None
        if ctx.needs_input_grad[2]:
            d_kept = (d_ends * starts).sum((-2, -1), keepdim=True)
        if inverse is not None:
            d_erased = -d_written
            d_erasing, d_overlaps = d_erased @ starts.mT, (d_erased @ u.mT).tril_(-1)
        return u @ d_ends.mT, d_written, d_kept, d_erasing, d_overlaps
