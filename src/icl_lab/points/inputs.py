"""The distributions of x, built in or a user's."""

import math
from abc import ABC, abstractmethod
from functools import cache
from typing import Annotated, ClassVar

import torch
from pydantic import AfterValidator
from torch import Tensor

from icl_lab.core.arrays import as_float64
from icl_lab.core.streams import SHARED_SEED, Stream
from icl_lab.plugins.discovery import classes_in
from icl_lab.plugins.loading import users_code
from icl_lab.plugins.registry import INPUTS, Registry, find
from icl_lab.points.task import NOT_REPEATABLE

CHECKED_POINTS = 512


def stretches(spreads: Tensor, stream: Stream, count: int) -> Tensor:
    """Draw matrices [count, dim, dim] that scale x by `spreads` along random axes, and keep its
    mean square."""
    dim = len(spreads)
    spreads = spreads * (dim / spreads.square().sum()) ** 0.5
    axes = torch.linalg.qr(stream.normal(count, dim, dim)).Q
    return axes * spreads @ axes.mT


class Inputs(ABC):
    """A distribution of x. A subclass with a `name` in this file is a choice of `data.inputs`."""

    name: ClassVar[str]
    is_standardised: ClassVar[bool] = True  # each coordinate has mean 0 and, on average, variance 1

    @abstractmethod
    def draw(self, stream: Stream, *shape: int) -> Tensor:
        """Draw independent points, along the last axis of `shape`."""

    def check(self, dim: int) -> None:  # noqa: B027
        """Refuse, before any work, to draw points that break what the lab assumes."""


class Normal(Inputs):
    name = "normal"

    def draw(self, stream: Stream, *shape: int) -> Tensor:
        return stream.normal(*shape)


class Uniform(Inputs):
    name = "uniform"

    def draw(self, stream: Stream, *shape: int) -> Tensor:
        return (2 * stream.uniform(*shape) - 1) * 3**0.5


class Skewed(Inputs):
    name = "skewed"

    def draw(self, stream: Stream, *shape: int) -> Tensor:
        x = stream.normal(*shape)
        return x @ _skew(shape[-1]).to(x.device)


@cache
def _skew(dim: int) -> Tensor:
    """Return the stretch of skewed inputs, which is the same for every prompt and every seed."""
    return stretches(1 / torch.arange(1.0, dim + 1), Stream(SHARED_SEED, "skewed inputs"), 1)[0]


class RandomSigns(Inputs):
    name = "signs"

    def draw(self, stream: Stream, *shape: int) -> Tensor:
        return torch.where(stream.uniform(*shape) < 0.5, -1.0, 1.0)


class PluginInputs(Inputs):
    """The points that a user's function draws."""

    is_standardised = False

    def draw(self, stream: Stream, *shape: int) -> Tensor:
        plugin, count, dim = find(INPUTS, self.name), math.prod(shape[:-1]), shape[-1]
        if not count:
            return torch.empty(shape)
        with users_code(plugin.function):
            x = as_float64(plugin.function(stream.generator, count, dim)).float()
        if x.shape != (count, dim):
            raise plugin.refusal(f"gives shape {list(x.shape)}, and must give [{count}, {dim}]")
        if not x.isfinite().all():
            raise plugin.refusal("gives NaN or infinity")
        return x.reshape(shape)

    def check(self, dim: int) -> None:
        plugin = find(INPUTS, self.name)
        x, again = (
            self.draw(Stream(SHARED_SEED, "check/x"), CHECKED_POINTS, dim) for _ in range(2)
        )
        if not torch.equal(x, again):
            raise plugin.refusal(NOT_REPEATABLE)
        first, second = x.chunk(2)
        standard_error = ((first.var(0) + second.var(0)) / len(first)).sqrt()
        if ((first - second).mean(0).abs() > 7 * standard_error).any():
            raise plugin.refusal(
                "gives points in an order. They must be independent: one draw makes many prompts"
            )


INPUT_DISTRIBUTIONS = Registry[Inputs](
    INPUTS, lambda: classes_in(Inputs, "points.inputs"), PluginInputs
)
InputsName = Annotated[str, AfterValidator(INPUT_DISTRIBUTIONS.resolve)]
