"""The recurrence behind linear attention, Mamba-2 and the delta rules, a chunk at a time.

Each head keeps a matrix S. A token decays it by a, writes to it, and reads it:

    S ← a·S + k·uᵀ        output = Sᵀq

It writes u = v, or u = step·v or, by the delta rule, u = β·(v − a·Sᵀk). Within a chunk this is a
few matrix products, as in attention. Only S passes between chunks, so time and memory are linear
in length.
"""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.nn import functional as F

from icl_lab.models.mixers.base import Causal
from icl_lab.models.mixers.state_passing import PassStates, inverse_of

CHUNK = 32


class RecurrenceInputs(NamedTuple):
    """The terms of the recurrence, each [batch, heads, tokens, ...]. Where the heads share q and k,
    those have one head."""

    q: Tensor  # [..., key width]
    k: Tensor
    v: Tensor  # [..., value width]
    log_decay: Tensor | None = None  # [..., 1]: log a. Without it, a is 1
    beta: Tensor | None = None  # [..., 1]. Only the delta rule has it
    step: Tensor | None = None  # [..., 1]. Only Mamba-2 has it

    def map(self, change: Callable[[Tensor], Tensor]) -> "RecurrenceInputs":
        q, k, v, *gates = self
        changed = (None if gate is None else change(gate) for gate in gates)
        return RecurrenceInputs(change(q), change(k), change(v), *changed)


def recur(inputs: RecurrenceInputs, structure: Causal, chunk: int = CHUNK) -> Tensor:
    """Run the recurrence, and return every token's output, [batch, heads, tokens, value width]."""
    tokens = inputs.q.shape[2]
    if structure.queries <= 1:
        return _scan(inputs, chunk)[0]
    context = structure.context_tokens(tokens)
    outputs, state = _scan(inputs.map(lambda part: part[:, :, :context]), chunk)
    # Each query is a chunk of its own, and all of them start from the context's last state.
    shape = structure.queries, structure.query_tokens
    queries = _Chunks(inputs.map(lambda part: part[:, :, context:].unflatten(2, shape)))
    written = queries.written
    if queries.overlaps is not None and queries.erasing is not None:
        erased = (queries.erasing.flatten(2, 3) @ state).unflatten(2, shape)
        written = inverse_of(queries.overlaps) @ (written - erased)
    answers = (queries.scores @ written).flatten(2, 3) + queries.reading.flatten(2, 3) @ state
    return torch.cat([outputs, answers], 2)


class _DecayBetween(torch.autograd.Function):
    """exp(so_far[i] − so_far[j]) where `is_past[i, j]` is 1, and 0 elsewhere. The backward pass is
    written out: autograd's would go over each of these square matrices six times, and not three."""

    @staticmethod
    def forward(ctx: Any, so_far: Tensor, is_past: Tensor) -> Tensor:
        # Masked before the power too, which would overflow above the diagonal. It is a power of 2,
        # since `exp` is three times as slow on AMD's processors.
        exponent = (so_far - so_far.mT).mul_(is_past / math.log(2))
        # The last operation must not be in place: the compiler of torch 2.11 silently drops the
        # gradient of such a result (pytorch/pytorch#180642).
        between = exponent.exp2_() * is_past
        ctx.save_for_backward(between)
        return between

    @staticmethod
    def backward(ctx: Any, d_between: Tensor) -> tuple[Tensor, None]:
        d_exponent = d_between * ctx.saved_tensors[0]
        return (d_exponent.sum(-1) - d_exponent.sum(-2))[..., None], None


class _Chunks:
    """All that can be computed of each chunk before the state S at its start is known.

    Its tokens write U = written or, by the delta rule, the U that solves
    U + overlaps·U = written − erasing·S. Each u depends on those before it, so only what is below
    the diagonal of `overlaps` counts. The outputs are scores·U + reading·S, and the state at the
    chunk's end is kept·S + keysᵀ·U. In each tensor, the last axis but one is the chunk's tokens.
    """

    def __init__(self, inputs: RecurrenceInputs) -> None:
        q, k, v, log_decay, beta, step = inputs
        matches = q @ k.mT  # before k's other uses, so that its gradient is not left transposed
        self.reading, self.keys = q, k
        self.written = v if step is None else step * v
        self.kept: Tensor | None = None
        self.erasing: Tensor | None = None
        self.overlaps: Tensor | None = None

        # between[i, j] is how much of token j's write is left at token i.
        between = q.new_ones(q.shape[-2], q.shape[-2]).tril()
        if log_decay is not None:
            so_far = log_decay.cumsum(-2)
            between = _DecayBetween.apply(so_far, between)  # type: ignore[no-untyped-call]
            since_start = so_far.exp()
            self.reading = q * since_start
            self.keys = k * (so_far[..., -1:, :] - so_far).exp()
            self.kept = since_start[..., -1:, :]
        self.scores = matches * between

        if beta is not None:
            self.written, self.erasing = beta * v, beta * k
            self.overlaps = self.erasing @ k.mT * between
            if log_decay is not None:
                self.erasing = self.erasing * since_start


def _scan(inputs: RecurrenceInputs, most: int) -> tuple[Tensor, Tensor]:
    """Run the recurrence over one sequence, in chunks of at most `most` tokens. Return the outputs,
    and the last state [batch, heads, key width, value width]."""
    batch, heads, tokens, value_width = inputs.v.shape
    if not tokens:
        return inputs.v, inputs.v.new_zeros(batch, heads, inputs.k.shape[-1], value_width)
    count = -(-tokens // most)
    length = -(-tokens // count)  # as even as can be, so that little is padding

    # Outside this function, memory holds a token's heads side by side. Going by way of that order,
    # in and out, spares a copy of each tensor and of its gradient.
    def cut(part: Tensor) -> Tensor:
        """Reshape to [chunks, batch, heads, tokens of a chunk, ...]."""
        by_token = part.transpose(1, 2)
        if padding := count * length - tokens:  # zeros neither decay the state nor write to it
            by_token = F.pad(by_token, (0, 0, 0, 0, 0, padding))
        return by_token.unflatten(1, (count, length)).permute(1, 0, 3, 2, 4).contiguous()

    chunks = _Chunks(inputs.map(cut))
    terms = chunks.keys, chunks.written, chunks.kept, chunks.erasing, chunks.overlaps
    flattened = (None if term is None else term.flatten(1, 2) for term in terms)
    passed = PassStates.apply(*flattened)  # type: ignore[no-untyped-call]
    written, starts, last = passed
    outputs = chunks.scores.flatten(0, 2).bmm(written.flatten(0, 1))
    outputs.baddbmm_(chunks.reading.flatten(0, 2), starts.flatten(0, 1))
    by_token = outputs.unflatten(0, (count, batch, heads)).permute(1, 0, 3, 2, 4).flatten(1, 2)
    return by_token[:, :tokens].transpose(1, 2), last.unflatten(0, (batch, heads))
