"""Prompts, answers, and the protocol of the predictors that answer prompts.

A prompt is a context and the queries to answer after it. Its kinds are `Points` and `Sequences`.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import islice
from typing import Any, Protocol, Self, TypeVar

import torch
from torch import Tensor
from torch.nn import functional as F

from icl_lab.core.answers import Answers
from icl_lab.core.arrays import shortest_floats, to_device
from icl_lab.core.spaces import Space

MAX_POINTS = 10_000  # in a context
UNSCORED = -1  # the target of a token that has none

# All that a predictor is shown: the parts of the context, and last the queries. Each tensor is
# [batch, length, ...]. Points give (x, y, queries), and sequences give (context, queries).
Inputs = tuple[Tensor, ...]


class Prompts(ABC):
    """A batch of contexts with their queries, and the truth about both. Each kind is a frozen
    dataclass, whose tensors all have the batch as their first axis."""

    queries: Tensor  # [batch, queries, ...]
    targets: Tensor  # [batch, queries]: the right answers, without noise
    # [batch, count]: of the function behind each prompt, padded with NaN where one has fewer
    parameters: Tensor | None

    @property
    @abstractmethod
    def inputs(self) -> Inputs:
        """The arguments of a predictor's `predict`, and of a network's `forward`."""

    @property
    @abstractmethod
    def training_targets(self) -> Tensor:
        """The targets that a causal model is trained on. The last ones are the queries'."""

    @abstractmethod
    def first_points(self, count: int) -> Self:
        """Return the same prompts with contexts of at most `count` points or tokens."""

    @abstractmethod
    def lines(self, x_space: Space, y_space: Space) -> Iterator[dict[str, Any]]:
        """Yield the prompts as the lines of `icl sample`."""

    def mean_over_queries(self, values: Tensor) -> Tensor:
        """Average `values` [batch, queries] over the queries that are scored. Returns [batch]."""
        return values.mean(1)

    def repeats(self) -> Tensor | None:
        """Number the context's inputs and the queries, so that equal numbers mark an input that
        recurs: [batch, context + queries]. Return None if inputs never recur."""
        return None

    def __len__(self) -> int:
        return len(self.queries)

    @property
    def context_length(self) -> int:
        return self.inputs[0].shape[1]

    def tensors(self) -> dict[str, Tensor]:
        return {name: part for name, part in vars(self).items() if isinstance(part, Tensor)}

    def shapes(self) -> list[torch.Size]:
        return [part.shape for part in self.tensors().values()]

    def with_tensors(self, **tensors: Tensor) -> Self:
        return type(self)(**vars(self) | tensors)

    def _map(self, change: Callable[[Tensor], Tensor]) -> Self:
        return self.with_tensors(**{name: change(part) for name, part in self.tensors().items()})

    def to(self, device: torch.device) -> Self:
        return self._map(lambda part: to_device(part, device))

    def clone(self) -> Self:
        return self._map(torch.clone)

    def rows(self, which: Tensor | slice | list[int]) -> Self:
        """Return the prompts at these indices of the batch."""
        return self._map(lambda part: part[which])

    def first_query(self) -> Self:
        """Return the same contexts, each with its first query alone."""
        return self.with_tensors(queries=self.queries[:, :1], targets=self.targets[:, :1])


Batch = TypeVar("Batch", bound=Prompts)


def concatenate(batches: Sequence[Batch]) -> Batch:
    """Join batches of one kind and one length into a single batch."""
    parts = [batch.tensors() for batch in batches]
    joined = {name: torch.cat([part[name] for part in parts]) for name in parts[0]}
    return batches[0].with_tensors(**joined)


def rebatched(batches: Iterable[Batch], count: int) -> Iterator[Batch]:
    """Join each `count` batches, which are of one kind and one length, into one."""
    remaining = iter(batches)
    while some := list(islice(remaining, count)):
        yield concatenate(some)


@dataclass(frozen=True)
class Points(Prompts):
    """Contexts of labelled points. Each query is answered from its context alone."""

    x: Tensor  # [batch, points, dim]
    y: Tensor  # [batch, points], as shown: noise included
    clean_y: Tensor  # [batch, points]
    queries: Tensor  # [batch, queries, dim]
    targets: Tensor
    parameters: Tensor | None = None

    @classmethod
    def split(
        cls, x: Tensor, y: Tensor, clean_y: Tensor, points: int, parameters: Tensor | None
    ) -> Self:
        """Cut rows of labelled points: the first `points` are the context, the rest queries."""
        context = x[:, :points], y[:, :points], clean_y[:, :points]
        return cls(*context, x[:, points:], clean_y[:, points:], parameters)

    @property
    def inputs(self) -> tuple[Tensor, Tensor, Tensor]:
        return self.x, self.y, self.queries

    @property
    def training_targets(self) -> Tensor:
        return torch.cat([self.clean_y, self.targets], 1)

    def first_points(self, count: int) -> Self:
        """Return the same queries after a shorter context."""
        x, y, clean_y = (part[:, :count] for part in (self.x, self.y, self.clean_y))
        return replace(self, x=x, y=y, clean_y=clean_y)

    def lines(self, x_space: Space, y_space: Space) -> Iterator[dict[str, Any]]:
        for row in range(len(self)):
            line = {
                "x": x_space.to_json(self.x[row]),
                "y": y_space.to_json(self.y[row]),
                "queries": x_space.to_json(self.queries[row]),
                "targets": y_space.to_json(self.targets[row]),
            }
            if self.parameters is not None:
                padded = self.parameters[row]
                line["parameters"] = x_space.to_json(padded[~padded.isnan()])
            yield line


@dataclass(frozen=True)
class OrderedPoints(Points):
    """Points that come in an order. A query is labelled as the point after its context is, and as a
    rule that point is the only query."""

    def first_points(self, count: int) -> Self:
        """Return the first `count` points of each prompt, with the next one as its query."""
        if count >= self.context_length:
            return self
        return self.split(self.x, self.y, self.clean_y, count, self.parameters).first_query()


@dataclass(frozen=True)
class Sequences(Prompts):
    """Sequences of tokens, with a target after each token or else `UNSCORED`.

    Training takes every target. A test scores those of the last tokens, which are the queries.
    Unlike a point, a query also sees the queries before it.
    """

    context: Tensor  # [batch, context tokens]
    context_targets: Tensor
    queries: Tensor  # [batch, queries]
    targets: Tensor
    parameters: Tensor | None = None
    order: int = 1  # how many tokens in a row must match to count as a repeat

    @classmethod
    def split(
        cls,
        tokens: Tensor,
        targets: Tensor,
        context: int,
        parameters: Tensor | None = None,
        order: int = 1,
    ) -> Self:
        """Cut `tokens` and their `targets`, each [batch, tokens], after the first `context`."""
        before = tokens[:, :context], targets[:, :context]
        return cls(*before, tokens[:, context:], targets[:, context:], parameters, order)

    @property
    def inputs(self) -> tuple[Tensor, Tensor]:
        return self.context, self.queries

    @property
    def tokens(self) -> Tensor:
        """The whole sequences, [batch, tokens]."""
        return torch.cat([self.context, self.queries], 1)

    @property
    def training_targets(self) -> Tensor:
        """The target of each of `tokens`."""
        return torch.cat([self.context_targets, self.targets], 1)

    def first_points(self, count: int) -> Self:
        """Return the first `count` tokens of each sequence, with the next one as its query."""
        tokens, targets = self.tokens[:, : count + 1], self.training_targets[:, : count + 1]
        return self.split(tokens, targets, tokens.shape[1] - 1, self.parameters, self.order)

    def mean_over_queries(self, values: Tensor) -> Tensor:
        is_scored = self.targets != UNSCORED
        return values.where(is_scored, 0).sum(1) / is_scored.sum(1)

    def repeats(self) -> Tensor:
        n_grams = F.pad(self.tokens, (self.order - 1, 0)).unfold(1, self.order, 1)
        _, numbers = n_grams.flatten(0, 1).unique(dim=0, return_inverse=True)
        return numbers.view(len(self), -1)

    def lines(self, x_space: Space, y_space: Space) -> Iterator[dict[str, Any]]:
        rows = zip(self.tokens.tolist(), self.training_targets.tolist(), strict=True)
        for row, (tokens, targets) in enumerate(rows):
            line = {"tokens": tokens, "targets": [None if t == UNSCORED else t for t in targets]}
            if self.parameters is not None:
                line["parameters"] = shortest_floats(self.parameters[row])
            yield line


class Predictor(Protocol):
    """Anything that answers prompts: a model, a baseline or a Bayes predictor. It is never handed
    the targets."""

    @abstractmethod
    def predict(self, *inputs: Any, **named_inputs: Any) -> Answers:
        """Answer the `inputs` of its task's kind of prompt. As with a torch module's `forward`,
        each predictor spells out its own: `(x, y, queries)` or `(context, queries)`."""


def ask(predictor: Predictor, prompts: Prompts) -> Answers:
    """Return a predictor's answers to a batch."""
    return predictor.predict(*prompts.inputs)
