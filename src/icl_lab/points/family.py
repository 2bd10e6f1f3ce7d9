"""A family of functions: the distribution that a prompt's function is drawn from."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import ClassVar

import torch
from torch import Tensor

from icl_lab.core.streams import Stream
from icl_lab.points.inputs import Inputs


@dataclass(frozen=True)
class Family(ABC):
    """A distribution of functions. Each function is made from a row of standard normal numbers, so
    one posterior sampler serves all families.

    A subclass with a `name`, in a task's folder, is a choice of that task's `data.families`.
    """

    name: ClassVar[str]
    aliases: ClassVar[tuple[str, ...]] = ()  # other names that a file may give it
    has_sign_labels: ClassVar[bool] = False  # the values are ±1, even in regression
    suits_sampler: ClassVar[bool] = True  # whether its posterior can be sampled, for Bayes

    @abstractmethod
    def parameter_count(self, dim: int) -> int: ...

    @abstractmethod
    def margin(self, parameters: Tensor, x: Tensor) -> Tensor:
        """Evaluate many functions at once: [batch, functions, parameters] and
        [batch, points, dim] to a new tensor [batch, functions, points]."""

    def labels(self, parameters: Tensor, x: Tensor) -> Tensor:
        """Label points by many functions at once, in the shapes of `margin`. With two classes,
        the label is the margin's sign."""
        return self.margin(parameters, x).gt_(0)

    def draw(self, count: int, dim: int, stream: Stream) -> Tensor:
        return stream.normal(count, self.parameter_count(dim))

    def true_parameters(self, drawn: Tensor, dim: int) -> Tensor:
        """Turn rows of `draw` into the parameters of the family's own formula: [batch, count]."""
        return drawn

    def label(self, parameters: Tensor, x: Tensor) -> Tensor:
        """Return the classes [batch, points] that one function for each row gives `x`."""
        return self.labels(parameters[:, None], x)[:, 0]

    def value(self, parameters: Tensor, x: Tensor) -> Tensor:
        """Return the real values [batch, points] that one function for each row gives `x`."""
        return self.margin(parameters[:, None], x)[:, 0]

    def mean_square(self, dim: int, inputs: Inputs) -> float | None:
        """Return the mean square of its values over all functions, if that has a closed form."""
        return 1 if self.has_sign_labels else None

    def with_classes(self, classes: int) -> "Family":
        """Return this family as it labels so many classes."""
        return self if classes == 2 else LargestOf(self, classes)

    def check(self, inputs: Inputs, dim: int, has_classes: bool) -> None:  # noqa: B027
        """Refuse, before any work, functions that break what the lab assumes."""


@dataclass(frozen=True)
class LargestOf(Family):
    """A family for over two classes: it has a function of `family` for each class, and the largest
    gives the label."""

    family: Family
    classes: int

    def parameter_count(self, dim: int) -> int:
        return self.classes * self.family.parameter_count(dim)

    def true_parameters(self, drawn: Tensor, dim: int) -> Tensor:
        by_class = drawn.chunk(self.classes, -1)
        return torch.cat([self.family.true_parameters(block, dim) for block in by_class], -1)

    def margin(self, parameters: Tensor, x: Tensor) -> Tensor:
        """Return the label itself. A running maximum is several times as fast as `argmax` here."""
        first, *others = parameters.chunk(self.classes, -1)
        largest = self.family.margin(first, x)
        labels = torch.zeros_like(largest)
        for label, block in enumerate(others, 1):
            score = self.family.margin(block, x)
            torch.maximum(largest, score, out=largest)
            torch.maximum(labels, score.eq_(largest).mul_(label), out=labels)
        return labels

    def labels(self, parameters: Tensor, x: Tensor) -> Tensor:
        return self.margin(parameters, x)
