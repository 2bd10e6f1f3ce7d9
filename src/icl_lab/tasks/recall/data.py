"""The settings of `recall`, and its sampler.

Token 0 is blank. The rest of the vocabulary's lower half are keys, and its upper half are values.
"""

from typing import Literal, Self

import torch
from pydantic import Field, model_validator
from torch import Tensor

from icl_lab.config.settings import Settings
from icl_lab.core.prompts import UNSCORED, Sequences
from icl_lab.core.spaces import MAX_TOKENS, Tokens
from icl_lab.core.streams import Stream
from icl_lab.errors import InputError, located
from icl_lab.tokens.task import MAX_VOCABULARY, TokenTask

BLANK = 0
LENGTH = "Tokens in a sequence. `null` is 3 × `pairs`: the pairs and their queries, with no gaps."


class Size(Settings):
    """The number of pairs in a sequence, and its length."""

    pairs: int = Field(
        ge=1, le=MAX_TOKENS // 3, description="The number of keys, each with its value."
    )
    length: int | None = Field(None, ge=3, le=MAX_TOKENS, description=LENGTH)

    @property
    def tokens(self) -> int:
        return self.length or 3 * self.pairs

    @property
    def has_gaps(self) -> bool:
        return self.tokens > 3 * self.pairs


class RecallData(TokenTask):
    """The keys of `recall`, and the sampling of its sequences. `RecallTask` adds the tests and
    references."""

    vocabulary: int = Field(
        128,
        ge=4,
        le=MAX_VOCABULARY,
        description="The number of distinct tokens: a blank, the keys, and as many values.",
    )
    pairs: int = Field(
        16, ge=1, le=MAX_TOKENS // 3, description="The number of keys, each with its value."
    )
    length: int | None = Field(None, ge=3, le=MAX_TOKENS, description=LENGTH)
    also: tuple[Size, ...] = Field(
        (),
        description="More sizes to train on, such as `[{pairs: 4, length: 32}]`. Each batch has "
        "one of all the sizes, at random.",
    )
    filler: Literal["blank", "random"] = Field(
        "blank",
        description="What fills the gaps: token 0, or at random any token of the lower half that "
        "is no key of that sequence.",
    )
    gap_power: float = Field(
        0.01,
        gt=0,
        le=10,
        description="The nth place after the pairs holds a query with a weight of n to the power "
        "of this − 1. At 1 all places are alike, and below it the early ones are likelier.",
    )

    @model_validator(mode="after")
    def _check_sizes(self) -> Self:
        self.check_size(self.size)
        for index, size in enumerate(self.also):
            with located(f"also.{index}"):
                self.check_size(size)
        return self

    def check_size(self, size: Size) -> None:
        if size.pairs > (keys := self.first_value - 1):
            raise InputError(
                f"pairs is {size.pairs}, and a vocabulary of {self.vocabulary} has {keys} keys"
            )
        if size.tokens < 3 * size.pairs:
            raise InputError(
                f"length is {size.length}, and {size.pairs} pairs take {3 * size.pairs}"
            )

    def unused(self) -> set[str]:
        return set() if any(size.has_gaps for size in self.sizes) else {"filler", "gap_power"}

    @property
    def size(self) -> Size:
        return Size(pairs=self.pairs, length=self.length)

    @property
    def sizes(self) -> tuple[Size, ...]:
        return self.size, *self.also

    @property
    def first_value(self) -> int:
        return self.vocabulary // 2

    @property
    def label(self) -> str:
        return f"recall-{self.pairs}pairs-{self.size.tokens}tokens"

    @property
    def y_space(self) -> Tokens:
        return Tokens(self.vocabulary)

    @property
    def context_points(self) -> int:
        return 2 * self.pairs

    @property
    def prompt_length(self) -> int:
        return max(size.tokens for size in self.sizes)

    def sample(self, count: int, stream: Stream) -> Sequences:
        return self.draw(self.size, count, stream)

    def batch(self, size: int, seed: int, step: int) -> Sequences:
        stream = Stream(seed, "train", step)
        return self.draw(self.sizes[int(stream.integers(len(self.sizes), 1))], size, stream)

    def draw(self, size: Size, count: int, stream: Stream) -> Sequences:
        pairs, context = size.pairs, 2 * size.pairs
        all_keys = 1 + _shuffled(self.first_value - 1, count, stream)
        values = self.first_value + _shuffled(self.vocabulary - self.first_value, count, stream)
        keys, values = all_keys[:, :pairs], values[:, :pairs]

        tokens = torch.full((count, size.tokens), BLANK)
        if self.filler == "random":  # never one of its keys, which would be an unscored query
            spare = torch.cat([tokens[:, :1], all_keys[:, pairs:]], 1)
            tokens = spare.gather(1, stream.integers(spare.shape[1], count, size.tokens))
        tokens[:, 0:context:2], tokens[:, 1:context:2] = keys, values

        # The largest of log weight + Gumbel noise are a weighted draw without replacement. The
        # first of them tends to be early, so they are dealt to the keys in a random order.
        log_weights = (self.gap_power - 1) * torch.arange(1, size.tokens - context + 1).log()
        noise = torch.from_numpy(stream.generator.gumbel(size=(count, len(log_weights))))
        places = context + (log_weights + noise).topk(pairs).indices
        places = places.gather(1, _shuffled(pairs, count, stream))
        targets = torch.full_like(tokens, UNSCORED).scatter(1, places, values)
        return Sequences.split(tokens.scatter(1, places, keys), targets, context)


def _shuffled(numbers: int, count: int, stream: Stream) -> Tensor:
    """Return `count` random permutations of 0 to `numbers` − 1."""
    rows = torch.arange(numbers).repeat(count, 1).numpy()
    return torch.from_numpy(stream.generator.permuted(rows, axis=1))
