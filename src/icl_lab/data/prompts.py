"""Prompts, answers, and the protocol of whatever turns the one into the other."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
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
    tasks: Tensor | None = None  # [batch, dim]: in arithmetic, the coefficients

    def _map(self, change: Callable[[Tensor], Tensor]) -> "Prompts":
        return Prompts(
            **{key: change(part) for key, part in vars(self).items() if part is not None}
        )

    def to(self, device: torch.device) -> "Prompts":
        # A blocking copy to CUDA would wait for the last step to end.
        return self._map(lambda part: part.to(device, non_blocking=device.type == "cuda"))

    def rows(self, which: Tensor | slice) -> "Prompts":
        return self._map(lambda part: part[which])

    def first_points(self, count: int) -> "Prompts":
        """The same queries after a shorter context."""
        x, y, clean_y = (part[:, :count] for part in (self.x, self.y, self.clean_y))
        return replace(self, x=x, y=y, clean_y=clean_y)


@dataclass(frozen=True)
class Answers:
    predictions: Tensor  # [batch, queries], NaN where no answer can be given
    logits: Tensor | None = None  # of label 1, for classes: unlike probabilities, never saturated
    diagnostics: dict[str, Tensor] = field(default_factory=dict)  # a sampler's, each [batch]

    @property
    def probabilities(self) -> Tensor | None:
        """Of label 1, for classes."""
        return None if self.logits is None else self.logits.double().sigmoid()

    @classmethod
    def from_logits(cls, logits: Tensor, **diagnostics: Tensor) -> "Answers":
        # A NaN stays one, so that it cannot pass for label 0 and score as chance.
        return cls(torch.where(logits.isnan(), logits, (logits > 0).float()), logits, diagnostics)


class Predictor(Protocol):
    """Whatever answers a prompt. It is never handed the targets."""

    def predict(self, x: Tensor, y: Tensor, queries: Tensor) -> Answers: ...


def ask(predictor: Predictor, prompts: Prompts) -> Answers:
    return predictor.predict(prompts.x, prompts.y, prompts.queries)
