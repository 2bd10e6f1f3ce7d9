"""The strategies for a Markov chain: counting n-grams, and retrieving a chain from the pool."""

from dataclasses import dataclass

import torch
from torch import Tensor

from icl_lab.tasks.markov.chains import histories_in, stationary
from icl_lab.tasks.markov.data import MarkovData
from icl_lab.tokens.references import TokenReference


@dataclass(frozen=True)
class NGrams(TokenReference):
    """Counts what has followed the last `order` tokens, and adds the concentration to each count.

    At the chain's own order, with a uniform start and no pool, that is the Bayes predictor.
    """

    data: MarkovData
    order: int

    @property
    def ignores_rule(self) -> bool:
        return self.order == 0  # counting single tokens ignores what follows what

    def probabilities(self, tokens: Tensor, first: int) -> Tensor:
        states, (batch, length) = self.data.states, tokens.shape
        row, histories = torch.arange(batch), histories_in(tokens, states, self.order)
        counts = torch.zeros(batch, states**self.order, states, dtype=torch.float64)
        rows = counts.new_empty(batch, length - first, states)
        for place in range(length):
            if place >= self.order:  # so a whole history came before it. Order 0 has only one
                counts[row, histories[:, place - 1], tokens[:, place]] += 1
            if place >= first:
                rows[:, place - first] = counts[row, histories[:, place]]
        rows += self.data.concentration
        return rows / rows.sum(-1, keepdim=True)


@dataclass(frozen=True)
class Retrieval(TokenReference):
    """Mixes the rows of the pool's chains, each by its likelihood. That is the pool's Bayes
    predictor. With `by_unigrams`, the likelihood takes the tokens to be independent draws from
    the chain's stationary distribution, and so ignores their order."""

    data: MarkovData
    by_unigrams: bool = False

    def probabilities(self, tokens: Tensor, first: int) -> Tensor:
        pool, (batch, length) = self.data.pool_chains(), tokens.shape
        histories = histories_in(tokens, pool.states, pool.order)
        if self.by_unigrams:
            shares = stationary(pool.rows).view(len(pool.rows), -1, pool.states).sum(1)
        log_likelihood = pool.rows.new_zeros(len(pool.rows), batch)
        mixed = pool.rows.new_empty(batch, length - first, pool.states)
        history = tokens.new_zeros(batch)
        for place in range(length):
            token = tokens[:, place]
            likelihood = (
                shares[:, token] if self.by_unigrams else pool.table(place)[:, history, token]
            )
            log_likelihood += likelihood.log()
            history = histories[:, place]
            if place >= first:
                rows = pool.table(place + 1)[:, history]  # [pool, batch, states]
                mixed[:, place - first] = (log_likelihood.softmax(0)[..., None] * rows).sum(0)
        return mixed

    def cost(self, points: int) -> float:
        return 100.0 * points * (self.data.pool or 0)
