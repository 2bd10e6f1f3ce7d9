"""The base of the references of token tasks, and the uniform guess."""

from abc import abstractmethod
from dataclasses import dataclass

import torch
from torch import Tensor

from icl_lab.core.answers import Answers
from icl_lab.core.suites import ReferencePredictor

UNIFORM = "uniform"


class TokenReference(ReferencePredictor):
    @abstractmethod
    def probabilities(self, tokens: Tensor, first: int) -> Tensor:
        """Predict what follows each of `tokens` [batch, tokens] from the place `first` on, given
        that token and those before it. Returns [batch, tokens − first, vocabulary], in float64."""

    def predict(self, context: Tensor, queries: Tensor) -> Answers:
        tokens = torch.cat([context, queries], 1)
        return Answers.from_probabilities(self.probabilities(tokens, context.shape[1]))


@dataclass(frozen=True)
class UniformToken(TokenReference):
    vocabulary: int

    def probabilities(self, tokens: Tensor, first: int) -> Tensor:
        shape = (*tokens[:, first:].shape, self.vocabulary)
        return torch.full(shape, 1 / self.vocabulary, dtype=torch.float64)


def shown_so_far(tokens: Tensor, first: int, vocabulary: int) -> Tensor:
    """Return which tokens a sequence has shown up to and including each place from `first` on,
    as [batch, tokens − first, vocabulary]."""
    batch, length = tokens.shape
    first_places = torch.full((batch, vocabulary), length)
    first_places.scatter_reduce_(1, tokens, torch.arange(length).expand(batch, -1), "amin")
    return first_places[:, None] <= torch.arange(first, length)[:, None]
