"""The settings of `markov`, and its sampler."""

from functools import lru_cache
from typing import Literal, Self

import torch
from pydantic import Field, model_validator
from torch import Tensor

from icl_lab.core.prompts import Sequences
from icl_lab.core.spaces import MAX_TOKENS, Tokens
from icl_lab.core.streams import SHARED_SEED, Stream
from icl_lab.errors import InputError
from icl_lab.tasks.markov.chains import Chains
from icl_lab.tokens.task import TokenTask

MAX_CHAIN_NUMBERS = 65_536
MAX_POOL_NUMBERS = 20_000_000
MAX_SOLVED_HISTORIES = 256  # a stationary distribution takes a linear system of this size


class MarkovData(TokenTask):
    """The keys of `markov`, and the sampling of its sequences. `MarkovTask` adds the tests and
    references."""

    states: int = Field(2, ge=2, le=256, description="The tokens are 0 to `states` − 1.")
    order: int = Field(1, ge=1, le=15, description="How many tokens the next one depends on.")
    length: int = Field(100, ge=2, le=MAX_TOKENS, description="Tokens in a sequence.")
    concentration: float = Field(
        1.0,
        ge=0.01,
        le=1000,
        description="The concentration of the Dirichlet prior on each row of a chain. Under 1, "
        "rows are peaked.",
    )
    start: Literal["uniform", "stationary"] = Field(
        "uniform", description="The distribution of the first `order` tokens."
    )
    pool: int | None = Field(
        None,
        ge=1,
        description="Train on so many fixed chains, the same for every seed. `null` draws a new "
        "chain for each sequence.",
    )

    @model_validator(mode="after")
    def _check_sizes(self) -> Self:
        numbers = self.histories * self.states
        if numbers > MAX_CHAIN_NUMBERS:
            raise InputError(f"states to the power of order + 1 is over {MAX_CHAIN_NUMBERS:,}")
        if self.length <= self.order:
            raise InputError(f"length is {self.length}, and must be over the order, {self.order}")
        if (self.pool or self.start == "stationary") and self.histories > MAX_SOLVED_HISTORIES:
            raise InputError(
                "a pool or a stationary start takes states to the power of order up to "
                f"{MAX_SOLVED_HISTORIES}, not {self.histories}"
            )
        if self.pool and self.pool > (most := MAX_POOL_NUMBERS // self.histories**2):
            raise InputError(f"pool is {self.pool:,}, and at most {most:,} such chains fit")
        return self

    @property
    def histories(self) -> int:
        return self.states**self.order

    @property
    def label(self) -> str:
        pool = f"-pool{self.pool}" if self.pool else ""
        return f"markov-{self.states}states-order{self.order}{pool}"

    @property
    def y_space(self) -> Tokens:
        return Tokens(self.states)

    @property
    def context_points(self) -> int:
        return self.length - 1

    def chains_of(self, rows: Tensor) -> Chains:
        """Make chains from their rows of probabilities, which may be flattened."""
        return Chains.of(rows.view(-1, self.histories, self.states), self.order, self.start)

    def new_chains(self, count: int, stream: Stream) -> Chains:
        prior = torch.full((self.states,), self.concentration, dtype=torch.float64)
        return self.chains_of(stream.dirichlet(prior, count * self.histories))

    def pool_chains(self) -> Chains:
        return _pool(self)

    def sample(self, count: int, stream: Stream) -> Sequences:
        if self.pool:
            chains = self.pool_chains().pick(stream.integers(self.pool, count))
        else:
            chains = self.new_chains(count, stream)
        tokens, rows = chains.walk(self.length + 1, stream), chains.rows.flatten(1).float()
        return Sequences.split(tokens[:, :-1], tokens[:, 1:], self.context_points, rows, self.order)


@lru_cache(maxsize=8)
def _pool(data: MarkovData) -> Chains:
    """Draw the fixed pool of chains. A smaller pool is the start of a larger one."""
    assert data.pool
    return data.new_chains(data.pool, Stream(SHARED_SEED, "markov pool"))
