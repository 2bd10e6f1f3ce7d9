"""The base of the references of token tasks, and the uniform guess."""

from abc import abstractmethod
from dataclasses import dataclass

import torch
from torch import Tensor

from icl_lab.core.prompts import Answers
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
