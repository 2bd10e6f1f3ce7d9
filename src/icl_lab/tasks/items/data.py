"""The settings of `items`, and its prompts: those of training, and those of the three tests."""

from dataclasses import replace
from functools import lru_cache
from typing import Self

import torch
from pydantic import Field, model_validator
from torch import Tensor

from icl_lab.core.prompts import Points
from icl_lab.core.spaces import Classes, Reals
from icl_lab.core.streams import SHARED_SEED, Stream
from icl_lab.core.task import Task
from icl_lab.errors import InputError
from icl_lab.points.task import MAX_CLASSES

MAX_MEAN_NUMBERS = 20_000_000


class ItemPrompts(Points):
    """Labelled items, of which a model is trained on the query alone."""

    @property
    def training_targets(self) -> Tensor:
        return self.targets

    def repeats(self) -> Tensor:
        """Number the items by their labels, so that two items of one label count as a repeat."""
        return torch.cat([self.y, self.targets], 1).long()


class ItemData(Task):
    """The keys of `items`, and the sampling of its prompts. `ItemTask` adds the tests and
    references."""

    prompt_type = ItemPrompts

    classes: int = Field(
        512,
        ge=2,
        description="The number of classes. Each has a fixed mean from N(0, I / dim), which is the "
        "same for every seed.",
    )
    labels: int = Field(
        32,
        ge=2,
        le=MAX_CLASSES,
        description="The number of labels. Class c has the label c modulo this.",
    )
    dim: int = Field(32, ge=1, le=1000, description="The width of an item.")
    shots: int = Field(8, ge=1, le=1000, description="Labelled items before the query.")
    burst: int = Field(
        2, ge=1, description="Items of each class in a bursty prompt. It divides `shots`."
    )
    bursty_share: float = Field(
        1.0,
        ge=0,
        le=1,
        description="The share of training prompts that are bursty, with the query's class in the "
        "context. In the others, every item's class is drawn on its own.",
    )
    zipf: float = Field(
        0.0,
        ge=0,
        le=5,
        description="The exponent of the classes' Zipf distribution: the nth class has a weight of "
        "1 / n to this power.",
    )
    spread: float = Field(
        0.1,
        ge=1e-3,
        le=100,
        description="The noise ε within a class: an item is (mean + ε × noise) / √(1 + ε²).",
    )

    @model_validator(mode="after")
    def _check_sizes(self) -> Self:
        if self.shots % self.burst:
            raise InputError(f"burst is {self.burst}, and must divide shots, {self.shots}")
        if self.labels > self.classes:
            raise InputError(f"labels is {self.labels}, and there are only {self.classes} classes")
        if self.classes * self.dim > MAX_MEAN_NUMBERS:
            raise InputError(f"classes × dim is over {MAX_MEAN_NUMBERS:,}")
        return self

    def unused(self) -> set[str]:
        return set() if self.bursty_share else {"burst"}

    @property
    def label(self) -> str:
        return f"items-{self.classes}classes"

    @property
    def x_space(self) -> Reals:
        return Reals(dim=self.dim)

    @property
    def y_space(self) -> Classes:
        return Classes(self.labels)

    @property
    def context_points(self) -> int:
        return self.shots

    @property
    def means(self) -> Tensor:  # [classes, dim]
        return _means(self.classes, self.dim)

    @property
    def shares(self) -> Tensor:  # [classes]
        weights = torch.arange(1, self.classes + 1, dtype=torch.float64) ** -self.zipf
        return weights / weights.sum()

    def sample(self, count: int, stream: Stream) -> ItemPrompts:
        classes, bursts = self._classes(stream, count, self.shots + 1), self._bursts(count, stream)
        is_bursty = stream.uniform(count, 1) < self.bursty_share
        return self._of_known(classes.gather(1, bursts).where(is_bursty, classes), stream)

    def new_classes(self, count: int, stream: Stream) -> ItemPrompts:
        """Draw bursts of classes that were never trained on, with random labels."""
        means = stream.normal(count, self.shots, self.dim) / self.dim**0.5
        labels, bursts = (
            stream.integers(self.labels, count, self.shots),
            self._bursts(count, stream),
        )
        return self._of(
            means.take_along_dim(bursts[..., None], 1), labels.gather(1, bursts), stream
        )

    def shifted_labels(self, count: int, stream: Stream) -> ItemPrompts:
        """Draw bursts of known classes, each under the next label. The context gives the target."""
        classes = self._classes(stream, count, self.shots).gather(1, self._bursts(count, stream))
        return self.with_next_labels(self._of_known(classes, stream))

    def absent_class(self, count: int, stream: Stream) -> ItemPrompts:
        """Draw known classes, where no item of the context is of the query's."""
        classes = self._classes(stream, count, self.shots + 1)
        context, query = classes[:, :-1], classes[:, -1:]
        while (clashes := context == query).any():
            context[clashes] = self._classes(stream, int(clashes.sum()))
        return self._of_known(classes, stream)

    def with_next_labels(self, prompts: ItemPrompts) -> ItemPrompts:
        y, targets = ((part + 1) % self.labels for part in (prompts.y, prompts.targets))
        return replace(prompts, y=y, clean_y=y, targets=targets)

    def _classes(self, stream: Stream, *shape: int) -> Tensor:
        return torch.from_numpy(stream.generator.choice(self.classes, shape, p=self.shares.numpy()))

    def _bursts(self, count: int, stream: Stream) -> Tensor:
        """Draw the number of each item's burst, and then the query's, which is 0:
        [count, shots + 1]."""
        bursts = stream.uniform(count, self.shots).argsort(1) // self.burst
        return torch.cat([bursts, bursts.new_zeros(count, 1)], 1)

    def _of_known(self, classes: Tensor, stream: Stream) -> ItemPrompts:
        return self._of(self.means[classes], classes % self.labels, stream)

    def _of(self, means: Tensor, labels: Tensor, stream: Stream) -> ItemPrompts:
        noise = stream.normal(*means.shape) / self.dim**0.5
        items = (means + self.spread * noise) / (1 + self.spread**2) ** 0.5
        return ItemPrompts.split(items, labels.float(), labels.float(), self.shots, None)


@lru_cache(maxsize=4)
def _means(classes: int, dim: int) -> Tensor:
    return Stream(SHARED_SEED, "class means").normal(classes, dim) / dim**0.5
