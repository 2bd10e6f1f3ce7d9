"""Markov chains of any order, many at a time.

A history is the last `order` tokens, read as a number in base `states`. A chain has a row for each
history: the probabilities of the next token.
"""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from icl_lab.core.streams import Stream

# A small concentration draws probabilities that round to 0. With this floor, every chain has one
# stationary distribution, and every sequence has a finite log likelihood.
MIN_PROBABILITY = 1e-10


@dataclass(frozen=True)
class Chains:
    """A batch of Markov chains of one order."""

    rows: Tensor  # [chains, histories, states], in float64
    start: Tensor  # [chains, histories]: the probabilities of the first `order` tokens
    order: int

    @classmethod
    def of(cls, rows: Tensor, order: int, start: str) -> "Chains":
        rows = rows.double().clamp_min(MIN_PROBABILITY)
        rows = rows / rows.sum(-1, keepdim=True)
        if start == "stationary":
            return cls(rows, stationary(rows), order)
        return cls(rows, torch.full_like(rows[..., 0], 1 / rows.shape[1]), order)

    @property
    def states(self) -> int:
        return self.rows.shape[2]

    def pick(self, which: Tensor) -> "Chains":
        return Chains(self.rows[which], self.start[which], self.order)

    def table(self, seen: int) -> Tensor:
        """Return the probabilities of the token after `seen` tokens, for each history. With fewer
        than `order` tokens seen, a history is all of them, and the probabilities are those of the
        start."""
        if seen >= self.order:
            return self.rows
        joint = self.start.view(len(self.start), self.states**seen, self.states, -1).sum(-1)
        return joint / joint.sum(-1, keepdim=True)

    def walk(self, length: int, stream: Stream) -> Tensor:
        """Draw one sequence from each chain, [chains, length]. NumPy is faster than torch at such
        small steps."""
        count, histories = self.start.shape
        draws = stream.generator.random((length, count, 1))
        edges = [self.table(seen).cumsum(-1)[..., :-1].numpy() for seen in range(self.order + 1)]
        chain, history, tokens = np.arange(count), np.zeros(count, dtype=np.int64), []
        for seen in range(length):
            token = (draws[seen] >= edges[min(seen, self.order)][chain, history]).sum(-1)
            history = (history * self.states + token) % histories
            tokens.append(token)
        return torch.from_numpy(np.stack(tokens, 1))


def histories_in(tokens: Tensor, states: int, order: int) -> Tensor:
    """Return the history that ends at each of `tokens` [batch, tokens]."""
    histories = torch.zeros_like(tokens)
    for back in range(min(order, tokens.shape[1])):
        histories[:, back:] += tokens[:, : tokens.shape[1] - back] * states**back
    return histories


def stationary(rows: Tensor) -> Tensor:
    """Return each chain's stationary distribution over histories, [chains, histories]."""
    count, histories, states = rows.shape
    following = (torch.arange(histories)[:, None] * states + torch.arange(states)) % histories
    moves = rows.new_zeros(count, histories, histories)
    moves.scatter_(2, following.expand(count, -1, -1), rows)
    # π(I − P) = 0 and Σπ = 1 together are π(I − P + J) = 1, where J is all ones.
    system = torch.eye(histories) - moves + 1
    shares = torch.linalg.solve(system.mT, rows.new_ones(count, histories, 1))[..., 0]
    shares = shares.clamp_min(MIN_PROBABILITY**2)
    return shares / shares.sum(-1, keepdim=True)
