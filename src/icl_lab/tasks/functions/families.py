"""The built-in families of classification. A new one is a small class, and a line in `BUILT_IN`."""

from dataclasses import dataclass
from functools import partial
from typing import Annotated

import torch
from pydantic import AfterValidator
from torch import Tensor
from torch.nn import functional as F

from icl_lab.plugins.registry import FAMILY, find
from icl_lab.points.family import Family, Linear, OwnFamily, distinct_names

# Up to here, a checkerboard is faster as one quadratic form than as a product of two linear ones.
MOST_DIM_TO_EXPAND = 4


def _dot(w: Tensor, x: Tensor) -> Tensor:
    """w·x, [batch, functions, points]. A sampler's many functions go last in memory, where they
    fill the processor's vectors however few the points are."""
    functions = w.shape[1]
    if functions == 1:
        return w @ x.mT
    if functions % 512:
        return (x @ w.mT).mT
    # Rows of such a length evict one another from the cache, which takes three times as long.
    return (x @ F.pad(w.mT, (0, 16))).mT[:, :functions]


def _quadratic(a: Tensor, x: Tensor) -> Tensor:
    dim = x.shape[-1]
    if a.shape[1] > dim:  # the points' products are then the smaller tensor
        return _dot(a, (x[..., None] * x[..., None, :]).flatten(2))
    return (x[:, None] @ a.unflatten(-1, (dim, dim)) * x[:, None]).sum(-1)


class Halfspace(Linear):
    """w·x"""

    def margin(self, parameters: Tensor, x: Tensor) -> Tensor:
        return _dot(parameters, x)


class Checkerboard(Family):
    """(w1·x)(w2·x)"""

    def parameter_count(self, dim: int) -> int:
        return 2 * dim

    def margin(self, parameters: Tensor, x: Tensor) -> Tensor:
        w1, w2 = parameters.chunk(2, -1)
        if parameters.shape[1] == 1 or x.shape[-1] > MOST_DIM_TO_EXPAND:
            return _dot(w1, x).mul_(_dot(w2, x))
        return _quadratic((w1.mT[:, :, None] * w2.mT[:, None]).flatten(1, 2).mT, x)


class Quadratic(Family):
    """x'Ax"""

    def parameter_count(self, dim: int) -> int:
        return dim * dim

    def margin(self, parameters: Tensor, x: Tensor) -> Tensor:
        return _quadratic(parameters, x)


class Residual(Family):
    """x_j − τ. The axis j is the largest of `dim` drawn numbers, which makes it uniform."""

    def parameter_count(self, dim: int) -> int:
        return dim + 1

    def true_parameters(self, drawn: Tensor, dim: int) -> Tensor:
        """The axis, one-hot, and τ."""
        axis = F.one_hot(drawn[..., :-1].contiguous().argmax(-1), dim).to(drawn.dtype)
        return torch.cat([axis, drawn[..., -1:]], -1)

    def margin(self, parameters: Tensor, x: Tensor) -> Tensor:
        axis, threshold = self.true_parameters(parameters, x.shape[-1]).split([x.shape[-1], 1], -1)
        return _dot(axis, x).sub_(threshold)


class GeneralQuadratic(Family):
    """x'Ax + w·x + b"""

    def parameter_count(self, dim: int) -> int:
        return dim * dim + dim + 1

    def margin(self, parameters: Tensor, x: Tensor) -> Tensor:
        dim = x.shape[-1]
        a, w, b = parameters.split([dim * dim, dim, 1], -1)
        return _quadratic(a, x).add_(_dot(w, x)).add_(b)


@dataclass(frozen=True)
class LargestOf(Family):
    """For over two classes: a function of `family` for each, and the largest one's label."""

    family: Family
    classes: int

    def parameter_count(self, dim: int) -> int:
        return self.classes * self.family.parameter_count(dim)

    def true_parameters(self, drawn: Tensor, dim: int) -> Tensor:
        by_class = drawn.chunk(self.classes, -1)
        return torch.cat([self.family.true_parameters(one, dim) for one in by_class], -1)

    def margin(self, parameters: Tensor, x: Tensor) -> Tensor:
        """The label itself. A running maximum is several times as fast as `argmax` here."""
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


BUILT_IN: dict[str, tuple[str, Family]] = {  # by short name: the long name, and the family
    "LC": ("linear_classification", Halfspace()),
    "CC": ("checkerboard_classification", Checkerboard()),
    "QC": ("quadratic_classification", Quadratic()),
    "R": ("residual_classification", Residual()),
    "GQ": ("general_quadratic_classification", GeneralQuadratic()),
}
LONG_NAMES = {name: long_name for name, (long_name, _) in BUILT_IN.items()}
FamilyNames = Annotated[tuple[str, ...], AfterValidator(partial(distinct_names, LONG_NAMES))]


def family_named(name: str, classes: int = 2) -> Family:
    if name not in BUILT_IN:
        return OwnFamily(find(FAMILY, name), classes)
    _, family = BUILT_IN[name]
    return family if classes == 2 else LargestOf(family, classes)
