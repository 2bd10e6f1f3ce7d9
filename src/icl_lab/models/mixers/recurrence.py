"""The recurrence behind linear attention, Mamba-2 and the delta rules, a chunk at a time.

Each head keeps a matrix S. A token decays it by a, writes to it, and reads it:

    S ← a·S + k·uᵀ        output = Sᵀq

It writes u = v or, by the delta rule, u = β·(v − a·Sᵀk). Within a chunk this is a few matrix
products, as in attention. Only S passes between chunks, so time and memory are linear in length.
"""

from collections.abc import Callable
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional as F

from icl_lab.models.mixers.base import Causal

CHUNK = 32


class Inputs(NamedTuple):
    """Each is [batch, heads, tokens, ...]. Heads that share q and k give them one head."""

    q: Tensor  # [..., key width]
    k: Tensor
    v: Tensor  # [..., value width]
    log_decay: Tensor | None = None  # [..., 1]: log a. Without it, a is 1
    beta: Tensor | None = None  # [..., 1]. Without it, u is v

    def map(self, change: Callable[[Tensor], Tensor]) -> "Inputs":
        q, k, v, *gates = self
        changed = (None if gate is None else change(gate) for gate in gates)
        return Inputs(change(q), change(k), change(v), *changed)


def recur(inputs: Inputs, structure: Causal, chunk: int = CHUNK) -> Tensor:
    """Every token's output, [batch, heads, tokens, value width]."""
    tokens = inputs.q.shape[2]
    if structure.queries <= 1:
        return _scan(inputs, chunk)[0]
    context = structure.context_tokens(tokens)
    outputs, state = _scan(inputs.map(lambda part: part[:, :, :context]), chunk)
    # Each query is a chunk of its own, and all of them start from the context's last state.
    shape = structure.queries, structure.query_tokens
    queries = _Chunks(inputs.map(lambda part: part[:, :, context:].unflatten(2, shape)))
    written = queries.written
    if queries.erasing is not None:
        written = written - (queries.erasing.flatten(2, 3) @ state).unflatten(2, shape)
    answers = (queries.scores @ written).flatten(2, 3) + queries.reading.flatten(2, 3) @ state
    return torch.cat([outputs, answers], 2)


class _Chunks:
    """All that can be computed of each chunk before the state S at its start is known.

    Its tokens write U = written − erasing·S, and their outputs are scores·U + reading·S. The
    state at its end is kept·S + keysᵀ·U. Each tensor is [batch, heads, chunks, chunk, ...].
    """

    def __init__(self, inputs: Inputs) -> None:
        q, k, v, log_decay, beta = inputs
        self.reading, self.keys, self.written = q, k, v
        self.kept: Tensor | None = None
        self.erasing: Tensor | None = None

        # between[i, j] is how much of token j's write is left at token i.
        between = q.new_ones(q.shape[3], q.shape[3]).tril()
        decayed_keys = k
        if log_decay is not None:
            so_far = log_decay.cumsum(3)
            # Masked before `exp` too, which would overflow above the diagonal.
            between = ((so_far - so_far.mT) * between).exp() * between
            since_start = so_far.exp()
            self.reading, decayed_keys = q * since_start, k if beta is None else k * since_start
            self.keys = k * (so_far[..., -1:, :] - so_far).exp()
            self.kept = since_start[..., -1:, :]
        self.scores = q @ k.mT * between

        if beta is not None:
            # Each u depends on those before it, which makes a triangular system. The solver
            # takes its diagonal for 1, and reads only what is below.
            overlaps = (beta * k) @ k.mT * between
            identity = torch.eye(q.shape[3], dtype=q.dtype, device=q.device)
            inverse = torch.linalg.solve_triangular(
                overlaps, identity, upper=False, unitriangular=True
            )
            weights = inverse * beta.mT
            self.written, self.erasing = weights @ v, weights @ decayed_keys


def _scan(inputs: Inputs, most: int) -> tuple[Tensor, Tensor]:
    """The outputs of one sequence, and its last state [batch, heads, key width, value width]."""
    batch, heads, tokens, value_width = inputs.v.shape
    state = inputs.v.new_zeros(batch, heads, inputs.k.shape[-1], value_width)
    if not tokens:
        return inputs.v, state
    count = -(-tokens // most)
    length = -(-tokens // count)  # as even as can be, so that little is padding

    def cut(part: Tensor) -> Tensor:
        """A token of zeros neither decays the state nor writes to it."""
        if padding := count * length - tokens:
            part = F.pad(part, (0, 0, 0, padding))
        return part.contiguous().unflatten(2, (count, length))

    def by_chunk(part: Tensor | None) -> list[Tensor]:
        """Indexing in the loop would give each chunk a gradient as large as the whole."""
        return [] if part is None else list(part.unbind(2))

    chunks = _Chunks(inputs.map(cut))
    keys, written = by_chunk(chunks.keys), by_chunk(chunks.written)
    kept, erasing = by_chunk(chunks.kept), by_chunk(chunks.erasing)
    starts = []
    for index in range(count):
        starts.append(state)
        if erasing:
            written[index] = written[index] - erasing[index] @ state
        if kept:
            state = kept[index] * state
        state = state + keys[index].mT @ written[index]
    all_written = torch.stack(written, 2) if erasing else chunks.written
    outputs = chunks.scores @ all_written + chunks.reading @ torch.stack(starts, 2)
    return outputs.flatten(2, 3)[:, :, :tokens], state
