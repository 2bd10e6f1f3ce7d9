"""Families of classification functions. A new family is one small class in `FAMILIES`."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from typing import Annotated

import torch
from pydantic import AfterValidator
from torch import Tensor
from torch.nn import functional as F

from icl_lab.data.streams import Stream
from icl_lab.errors import InputError, unknown
from icl_lab.plugins import registry
from icl_lab.plugins.loading import users_code
from icl_lab.plugins.registry import FAMILY, Plugin


class Family(ABC):
    """Functions that label x by the sign of a margin. Every parameter is standard normal."""

    name: str
    long_name: str

    @abstractmethod
    def parameter_count(self, dim: int) -> int: ...

    @abstractmethod
    def margin(self, parameters: Tensor, x: Tensor) -> Tensor:
        """Of many functions at once: [batch, functions, parameters] and [batch, points, dim] to a
        new tensor [batch, functions, points]."""

    def draw(self, count: int, dim: int, stream: Stream) -> Tensor:
        return stream.normal(count, self.parameter_count(dim))

    def label(self, parameters: Tensor, x: Tensor) -> Tensor:
        """By one function for each row: [batch, points]."""
        return self.labels(parameters[:, None], x)[:, 0]

    def value(self, parameters: Tensor, x: Tensor) -> Tensor:
        """As `label`, for regression."""
        return self.margin(parameters[:, None], x)[:, 0]

    def labels(self, parameters: Tensor, x: Tensor) -> Tensor:
        return self.margin(parameters, x).gt_(0)


def _linear(w: Tensor, x: Tensor) -> Tensor:
    return w @ x.mT


def _quadratic(a: Tensor, x: Tensor) -> Tensor:
    dim = x.shape[-1]
    if a.shape[1] > dim:  # the points' products are then the smaller tensor
        return _linear(a, (x[..., None] * x[..., None, :]).flatten(2))
    return (x[:, None] @ a.unflatten(-1, (dim, dim)) * x[:, None]).sum(-1)


class Linear(Family):
    """w·x > 0"""

    name, long_name = "LC", "linear_classification"

    def parameter_count(self, dim: int) -> int:
        return dim

    def margin(self, parameters: Tensor, x: Tensor) -> Tensor:
        return _linear(parameters, x)


class Checkerboard(Family):
    """(w1·x)(w2·x) > 0"""

    name, long_name = "CC", "checkerboard_classification"

    def parameter_count(self, dim: int) -> int:
        return 2 * dim

    def margin(self, parameters: Tensor, x: Tensor) -> Tensor:
        w1, w2 = parameters.chunk(2, -1)
        return _linear(w1, x).mul_(_linear(w2, x))


class Quadratic(Family):
    """x'Ax > 0"""

    name, long_name = "QC", "quadratic_classification"

    def parameter_count(self, dim: int) -> int:
        return dim * dim

    def margin(self, parameters: Tensor, x: Tensor) -> Tensor:
        return _quadratic(parameters, x)


class Residual(Family):
    """x_j > τ. The axis j is the largest of `dim` parameters, which makes it uniform."""

    name, long_name = "R", "residual_classification"

    def parameter_count(self, dim: int) -> int:
        return dim + 1

    def margin(self, parameters: Tensor, x: Tensor) -> Tensor:
        axis = F.one_hot(parameters[..., :-1].argmax(-1), x.shape[-1]).to(x.dtype)
        return _linear(axis, x).sub_(parameters[..., -1:])


class GeneralQuadratic(Family):
    """x'Ax + w·x + b > 0"""

    name, long_name = "GQ", "general_quadratic_classification"

    def parameter_count(self, dim: int) -> int:
        return dim * dim + dim + 1

    def margin(self, parameters: Tensor, x: Tensor) -> Tensor:
        dim = x.shape[-1]
        a, w, b = parameters.split([dim * dim, dim, 1], -1)
        return _quadratic(a, x).add_(_linear(w, x)).add_(b)


@dataclass(frozen=True)
class OwnFamily(Family):
    """A user's function of one row of parameters. Its prior is reached from the standard normal."""

    plugin: Plugin

    def parameter_count(self, dim: int) -> int:
        if self.plugin.prior is None:
            return self.draw(1, dim, Stream(0, "count")).shape[1]
        with users_code(self.plugin.function):
            prior = self.plugin.prior(dim)
        if not isinstance(prior, torch.distributions.Distribution) or prior.event_shape:
            raise self.plugin.refusal(
                "needs a prior that is a torch distribution of single numbers"
            )
        return prior.batch_shape.numel()

    def draw(self, count: int, dim: int, stream: Stream) -> Tensor:
        if self.plugin.draw is None:
            return super().draw(count, dim, stream)
        with users_code(self.plugin.function):
            drawn = [self.plugin.draw(stream.generator, dim) for _ in range(count)]
            return torch.stack([torch.atleast_1d(torch.as_tensor(one)).float() for one in drawn])

    def margin(self, parameters: Tensor, x: Tensor) -> Tensor:
        function = self.plugin.function
        with users_code(function):
            if self.plugin.prior is None:  # never sampled in bulk, so it may be any Python
                rows = zip(parameters.clone(), x.clone(), strict=True)
                each = [
                    torch.as_tensor(function(one, points)) for some, points in rows for one in some
                ]
                found = torch.stack(each).unflatten(0, parameters.shape[:2])
            else:
                found = torch.vmap(torch.vmap(function, (0, None)))(self._drawn(parameters, x), x)
        if found.shape[2:] != x.shape[1:2]:
            raise self.plugin.refusal(
                f"gives shape {list(found.shape[2:])} for x of shape {list(x.shape[1:])}: "
                "it must give one number a point"
            )
        if found.isnan().any():
            raise self.plugin.refusal("gives NaN")
        return found.to(torch.float32, copy=True)

    def _drawn(self, normal: Tensor, x: Tensor) -> Tensor:
        assert self.plugin.prior
        prior = self.plugin.prior(x.shape[-1])
        chances = torch.special.ndtr(normal.double()).clamp(1e-12, 1 - 1e-12)
        try:
            return prior.icdf(chances.view(*normal.shape[:2], *prior.batch_shape)).float()
        except NotImplementedError:
            raise self.plugin.refusal(f"has a prior with no icdf: {prior}") from None


class _Families(dict[str, Family]):
    def __missing__(self, name: str) -> Family:
        return OwnFamily(registry.find(FAMILY, name))


FAMILIES = _Families(
    (family.name, family)
    for family in (Linear(), Checkerboard(), Quadratic(), Residual(), GeneralQuadratic())
)


def distinct_names(long_names: Mapping[str, str], written: tuple[str, ...]) -> tuple[str, ...]:
    """Short names, from either name in any case. `long_names` has those that are built in."""
    known = {one.casefold(): short for short, long in long_names.items() for one in (short, long)}
    names: list[str] = []
    for one in written:
        if not (name := known.get(one.casefold()) or registry.own_name(FAMILY, one)):
            raise unknown(
                "family", one, [*long_names, *long_names.values(), *registry.names(FAMILY)]
            )
        if name in names:
            raise InputError(f"{name} is listed twice")
        names.append(name)
    return tuple(names)


def has_prior(name: str, code: Mapping[str, str]) -> bool:
    """`code` is a record of plug-ins, so that a stored study can tell without them."""
    return f"{FAMILY} {name}" not in code or f"prior {name}" in code


LONG_NAMES = {name: family.long_name for name, family in FAMILIES.items()}
FamilyNames = Annotated[tuple[str, ...], AfterValidator(partial(distinct_names, LONG_NAMES))]
