"""A sequence of tokens as a prompt.

Its first tokens are the context `x`, and the rest are the `queries`, which a test scores. Both have
a width of 1. Unlike points, a query sees the queries before it. There are no labels, so `y` is 0.
"""

from abc import abstractmethod
from dataclasses import dataclass

import torch
from torch import Tensor

from icl_lab.core.prompts import Answers, Prompts
from icl_lab.core.suites import ReferencePredictor

UNIFORM = "uniform"


@dataclass(frozen=True)
class TokenPrompts(Prompts):
    @classmethod
    def of(
        cls, tokens: Tensor, targets: Tensor, context: int, parameters: Tensor | None = None
    ) -> "TokenPrompts":
        """From tokens and their targets, each [batch, tokens]. The first `context` are `x`."""
        x, queries = tokens[:, :context, None], tokens[:, context:, None]
        y = torch.zeros(x.shape[:2])
        return cls(x, y, targets[:, :context], queries, targets[:, context:], None, parameters)

    def first_points(self, count: int) -> "TokenPrompts":
        """The start of each sequence: `count` tokens, and the next one as the query."""
        tokens, targets = tokens_of(self)[:, : count + 1], targets_of(self)[:, : count + 1]
        return self.of(tokens, targets, tokens.shape[1] - 1, self.parameters)


def joined(x: Tensor, queries: Tensor) -> Tensor:
    """The whole sequences, [batch, tokens]."""
    return torch.cat([x, queries], 1)[..., 0].long()


def tokens_of(prompts: Prompts) -> Tensor:
    return joined(prompts.x, prompts.queries)


def targets_of(prompts: Prompts) -> Tensor:
    return torch.cat([prompts.clean_y, prompts.targets], 1)


class TokenReference(ReferencePredictor):
    @abstractmethod
    def chances(self, tokens: Tensor, first: int) -> Tensor:
        """The answer after each of `tokens` [batch, tokens] from the place `first` on, given that
        token and those before it. [batch, tokens − first, vocabulary], in float64."""

    def predict(self, x: Tensor, y: Tensor, queries: Tensor) -> Answers:
        return Answers.from_probabilities(self.chances(joined(x, queries), x.shape[1]))


@dataclass(frozen=True)
class Uniform(TokenReference):
    vocabulary: int

    def chances(self, tokens: Tensor, first: int) -> Tensor:
        shape = (*tokens[:, first:].shape, self.vocabulary)
        return torch.full(shape, 1 / self.vocabulary, dtype=torch.float64)
