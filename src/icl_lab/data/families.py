"""Families of classification functions. A new family is one small class in `FAMILIES`."""

from abc import ABC, abstractmethod
from typing import Annotated

from pydantic import AfterValidator
from torch import Tensor
from torch.nn import functional as F

from icl_lab.data.streams import Stream
from icl_lab.errors import InputError, unknown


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


FAMILIES: dict[str, Family] = {
    family.name: family
    for family in (Linear(), Checkerboard(), Quadratic(), Residual(), GeneralQuadratic())
}


def short_name(written: str) -> str:
    """A family's short name, from either of its names in any case."""
    names = {f.name: f.name for f in FAMILIES.values()}
    names |= {f.long_name: f.name for f in FAMILIES.values()}
    for name, short in names.items():
        if name.casefold() == written.casefold():
            return short
    raise unknown("family", written, names)


def _distinct_short_names(written: tuple[str, ...]) -> tuple[str, ...]:
    names = tuple(short_name(name) for name in written)
    for name in names:
        if names.count(name) > 1:
            raise InputError(f"{name} is listed twice")
    return names


FamilyNames = Annotated[tuple[str, ...], AfterValidator(_distinct_short_names)]
