"""What a predictor gives for a batch of prompts."""

from dataclasses import dataclass, field

import torch
from torch import Tensor


@dataclass(frozen=True)
class Answers:
    """A predictor's answers to a batch of queries."""

    predictions: Tensor  # [batch, queries], NaN where no answer can be given
    # For two classes [batch, queries], of label 1. For more, [batch, queries, classes].
    logits: Tensor | None = None
    diagnostics: dict[str, Tensor] = field(default_factory=dict)  # a sampler's, each [batch]

    @property
    def probabilities(self) -> Tensor | None:
        """The probabilities that `logits` give, in the same shape, or None without logits."""
        if self.logits is None:
            return None
        logits = self.logits.double()
        return logits.softmax(-1) if self.has_class_axis else logits.sigmoid()

    @property
    def has_class_axis(self) -> bool:
        return self.logits is not None and self.logits.ndim > self.predictions.ndim

    def credit(self, targets: Tensor) -> Tensor:
        """Return 1 for each right answer and 0 for each other, as [batch, queries]. Where k classes
        tie for first place, each is worth 1/k: what breaking the tie at random earns on average."""
        is_right = (self.predictions == targets).double()
        if self.logits is None:
            return is_right
        if not self.has_class_axis:
            return is_right.masked_fill(self.logits == 0, 0.5)
        is_first = (self.logits == self.logits.amax(-1, keepdim=True)) & ~self.logits.isneginf()
        has_target = is_first.gather(-1, targets.long().clamp_min(0)[..., None])[..., 0]
        tied = is_first.sum(-1)
        return torch.where(tied > 1, has_target.double() / tied, is_right)

    @classmethod
    def from_logits(cls, logits: Tensor, **diagnostics: Tensor) -> "Answers":
        """Answer each query with its likeliest class. `logits` are [batch, queries] for two
        classes, and else [batch, queries, classes]."""
        # A NaN stays NaN, so that it cannot pass for label 0 and score as chance.
        if logits.ndim == 3:
            labels = logits.argmax(-1).float().masked_fill(logits.isnan().any(-1), torch.nan)
            return cls(labels, logits, diagnostics)
        return cls(torch.where(logits.isnan(), logits, (logits > 0).float()), logits, diagnostics)

    @classmethod
    def from_probabilities(cls, probabilities: Tensor) -> "Answers":
        """Answer each query with its likeliest class, from probabilities in the shape that
        `from_logits` takes."""
        has_class_axis = probabilities.ndim == 3
        return cls.from_logits(probabilities.log() if has_class_axis else probabilities.logit())
