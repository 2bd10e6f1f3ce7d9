"""The built-in families of classification."""

from typing import Annotated

import torch
from torch import Tensor
from torch.nn import functional as F

from icl_lab.points.family import Family
from icl_lab.points.family_task import families_in, names_from

# Up to here, a checkerboard is faster as one quadratic form than as a product of two linear ones.
MAX_DIM_TO_EXPAND = 4
HIDDEN_UNITS, STEEPNESS = 8, 3


def _dot(w: Tensor, x: Tensor) -> Tensor:
    """Return w·x, [batch, functions, points]. A sampler's many functions go last in memory, where
    they fill the processor's vectors however few the points are."""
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


class Halfspace(Family):
    """w·x"""

    name, aliases = "LC", ("linear_classification",)

    def parameter_count(self, dim: int) -> int:
        return dim

    def margin(self, parameters: Tensor, x: Tensor) -> Tensor:
        return _dot(parameters, x)


class Checkerboard(Family):
    """(w1·x)(w2·x)"""

    name, aliases = "CC", ("checkerboard_classification",)

    def parameter_count(self, dim: int) -> int:
        return 2 * dim

    def margin(self, parameters: Tensor, x: Tensor) -> Tensor:
        w1, w2 = parameters.chunk(2, -1)
        if parameters.shape[1] == 1 or x.shape[-1] > MAX_DIM_TO_EXPAND:
            return _dot(w1, x).mul_(_dot(w2, x))
        return _quadratic((w1.mT[:, :, None] * w2.mT[:, None]).flatten(1, 2).mT, x)


class Quadratic(Family):
    """x'Ax"""

    name, aliases = "QC", ("quadratic_classification",)

    def parameter_count(self, dim: int) -> int:
        return dim * dim

    def margin(self, parameters: Tensor, x: Tensor) -> Tensor:
        return _quadratic(parameters, x)


class Residual(Family):
    """x_j − τ. The axis j is the largest of `dim` drawn numbers, which makes it uniform."""

    name, aliases = "R", ("residual_classification",)

    def parameter_count(self, dim: int) -> int:
        return dim + 1

    def true_parameters(self, drawn: Tensor, dim: int) -> Tensor:
        """Return the axis, one-hot, and τ."""
        axis = F.one_hot(drawn[..., :-1].contiguous().argmax(-1), dim).to(drawn.dtype)
        return torch.cat([axis, drawn[..., -1:]], -1)

    def margin(self, parameters: Tensor, x: Tensor) -> Tensor:
        axis, threshold = self.true_parameters(parameters, x.shape[-1]).split([x.shape[-1], 1], -1)
        return _dot(axis, x).sub_(threshold)


class GeneralQuadratic(Family):
    """x'Ax + w·x + b"""

    name, aliases = "GQ", ("general_quadratic_classification",)

    def parameter_count(self, dim: int) -> int:
        return dim * dim + dim + 1

    def margin(self, parameters: Tensor, x: Tensor) -> Tensor:
        dim = x.shape[-1]
        a, w, b = parameters.split([dim * dim, dim, 1], -1)
        return _quadratic(a, x).add_(_dot(w, x)).add_(b)


class RandomNetwork(Family):
    """v·tanh(3(Wx + b)), with 8 hidden units. They are steep, so that the boundary bends. They are
    odd, so that both classes are common: a sum of ReLUs often has one sign nearly everywhere."""

    name = "MLP"

    def parameter_count(self, dim: int) -> int:
        return HIDDEN_UNITS * (dim + 2)

    def margin(self, parameters: Tensor, x: Tensor) -> Tensor:
        total = x.new_zeros(())
        for unit in parameters.chunk(HIDDEN_UNITS, -1):  # one at a time, to stay in the cache
            w, b, v = unit.split([x.shape[-1], 1, 1], -1)
            total = _dot(STEEPNESS * w, x).add_(STEEPNESS * b).tanh_().mul_(v).add_(total)
        return total


FAMILIES = families_in("tasks.functions.*")
FamilyNames = Annotated[tuple[str, ...], names_from(FAMILIES)]
