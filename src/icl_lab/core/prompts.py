"""Prompts, answers, and the protocol of whatever turns the one into the other."""

from abc import abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Protocol

import torch
from torch import Tensor

MAX_POINTS = 10_000  # in a context
UNSCORED = -1  # the target of a token that has none


@dataclass(frozen=True)
class Prompts:
    """A batch of contexts with their queries, and the truth about both."""

    x: Tensor  # [batch, points, dim]
    y: Tensor  # [batch, points], as shown: noise included
    clean_y: Tensor  # [batch, points]
    queries: Tensor  # [batch, queries, dim]
    targets: Tensor  # [batch, queries], always clean
    tasks: Tensor | None = None  # [batch, dim]: in arithmetic, the coefficients
    # [batch, count]: of the function behind each prompt, padded with NaN where one has fewer
    parameters: Tensor | None = None

    def _map(self, change: Callable[[Tensor], Tensor]) -> "Prompts":
        return type(self)(
            **{key: change(part) for key, part in vars(self).items() if part is not None}
        )

    def to(self, device: torch.device) -> "Prompts":
        # A blocking copy to CUDA would wait for the last step to end.
        return self._map(lambda part: part.to(device, non_blocking=device.type == "cuda"))

    def rows(self, which: Tensor | slice | list[int]) -> "Prompts":
        return self._map(lambda part: part[which])

    def first_points(self, count: int) -> "Prompts":
        """The same queries after a shorter context."""
        x, y, clean_y = (part[:, :count] for part in (self.x, self.y, self.clean_y))
        return replace(self, x=x, y=y, clean_y=clean_y)

    def first_query(self) -> "Prompts":
        return replace(self, queries=self.queries[:, :1], targets=self.targets[:, :1])

    @classmethod
    def split(
        cls, x: Tensor, y: Tensor, clean_y: Tensor, points: int, parameters: Tensor | None
    ) -> "Prompts":
        """From rows of labelled points: the first `points` are the context, the rest queries."""
        context = x[:, :points], y[:, :points], clean_y[:, :points]
        return cls(*context, x[:, points:], clean_y[:, points:], parameters=parameters)


@dataclass(frozen=True)
class OrderedPrompts(Prompts):
    """Prompts whose points come in an order. Each has one query: the point after its context."""

    def first_points(self, count: int) -> Prompts:
        """Return the first `count` points of each prompt, with the next one as its query."""
        if count >= self.x.shape[1]:
            return self
        return self.split(self.x, self.y, self.clean_y, count, self.parameters).first_query()


def asking_every_token(tokens: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """Sequences [batch, tokens] as x, y and queries: the context is empty, and each token asks."""
    return tokens[:, :0, None], tokens[:, :0], tokens[..., None]


@dataclass(frozen=True)
class Answers:
    predictions: Tensor  # [batch, queries], NaN where no answer can be given
    # For two classes [batch, queries], of label 1. For more, [batch, queries, classes].
    logits: Tensor | None = None
    diagnostics: dict[str, Tensor] = field(default_factory=dict)  # a sampler's, each [batch]

    @property
    def probabilities(self) -> Tensor | None:
        """In the shape of `logits`."""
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
        # A NaN stays NaN, so that it cannot pass for label 0 and score as chance.
        if logits.ndim == 3:
            labels = logits.argmax(-1).float().masked_fill(logits.isnan().any(-1), torch.nan)
            return cls(labels, logits, diagnostics)
        return cls(torch.where(logits.isnan(), logits, (logits > 0).float()), logits, diagnostics)

    @classmethod
    def from_probabilities(cls, chances: Tensor) -> "Answers":
        return cls.from_logits(chances.log() if chances.ndim == 3 else chances.logit())


class Predictor(Protocol):
    """Whatever answers a prompt. It is never handed the targets."""

    @abstractmethod
    def predict(self, x: Tensor, y: Tensor, queries: Tensor) -> Answers: ...


def ask(predictor: Predictor, prompts: Prompts) -> Answers:
    return predictor.predict(prompts.x, prompts.y, prompts.queries)
