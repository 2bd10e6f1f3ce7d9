"""Prompts, answers, and the protocol of whatever turns the one into the other."""

from dataclasses import dataclass
from typing import Protocol

import torch
from torch import Tensor


@dataclass(frozen=True)
class Prompts:
    """A batch of contexts with their queries, and the truth about both."""

    x: Tensor  # [batch, points, dim]
    y: Tensor  # [batch, points], as shown: noise included
    clean_y: Tensor  # [batch, points]
    queries: Tensor  # [batch, queries, dim]
    targets: Tensor  # [batch, queries], always clean

    def to(self, device: torch.device) -> "Prompts":
        return Prompts(**{name: part.to(device) for name, part in vars(self).items()})

    def first_points(self, count: int) -> "Prompts":
        """The same queries after a shorter context."""
        x, y, clean_y = (part[:, :count] for part in (self.x, self.y, self.clean_y))
        return Prompts(x, y, clean_y, self.queries, self.targets)


@dataclass(frozen=True)
class Answers:
    predictions: Tensor  # [batch, queries]
    logits: Tensor  # [batch, queries], of label 1: unlike probabilities, they do not saturate

    @classmethod
    def from_logits(cls, logits: Tensor) -> "Answers":
        # A NaN stays one, so that it cannot pass for label 0 and score as chance.
        return cls(torch.where(logits.isnan(), logits, (logits > 0).float()), logits)


class Predictor(Protocol):
    """Whatever answers a prompt. It is never handed the targets."""

    def predict(self, x: Tensor, y: Tensor, queries: Tensor) -> Answers: ...


def ask(predictor: Predictor, prompts: Prompts) -> Answers:
    return predictor.predict(prompts.x, prompts.y, prompts.queries)
