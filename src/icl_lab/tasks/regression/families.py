"""Families of real functions. A function's value is its margin.

A family's fields take the values of the task's keys of the same names, such as `depth`.
"""

from dataclasses import dataclass
from typing import Annotated

import torch
from torch import Tensor
from torch.nn import functional as F

from icl_lab.points.family import Family
from icl_lab.points.family_task import families_in, names_from
from icl_lab.points.inputs import Inputs, Normal

FAMILIES = families_in("tasks.regression.families", "tasks.regression.*")
RegressionNames = Annotated[tuple[str, ...], names_from(FAMILIES)]


class Linear(Family):
    """w·x"""

    name, aliases = "linear", ("linear_regression",)

    def features(self, x: Tensor) -> Tensor:
        """Return what w multiplies. Every subclass is linear in w, so its posterior is exact."""
        return x

    def nonzero_weights(self, dim: int) -> int:
        return dim

    def parameter_count(self, dim: int) -> int:
        return dim

    def margin(self, parameters: Tensor, x: Tensor) -> Tensor:
        return self.true_parameters(parameters, x.shape[-1]) @ self.features(x).mT

    def mean_square(self, dim: int, inputs: Inputs) -> float | None:
        return self.nonzero_weights(dim) if inputs.is_standardised else None


@dataclass(frozen=True)
class Sparse(Linear):
    """w·x, with all but `sparsity` of w at zero. It keeps a random choice of the coordinates."""

    name, aliases = "sparse", ("sparse_linear_regression",)

    sparsity: int
    active_dim: int  # how many of the first coordinates may be chosen: fewer under a curriculum

    def nonzero_weights(self, dim: int) -> int:
        return min(self.sparsity, dim)

    def parameter_count(self, dim: int) -> int:
        return 2 * dim

    def true_parameters(self, drawn: Tensor, dim: int) -> Tensor:
        w, priorities = drawn.chunk(2, -1)
        kept = priorities[..., : self.active_dim].topk(min(self.sparsity, self.active_dim)).indices
        return torch.zeros_like(w).scatter(-1, kept, w.gather(-1, kept))


class Sign(Family):
    """sign(w·x)"""

    name, aliases = "sign", ("linear_classification",)
    has_sign_labels, suits_sampler = True, False

    def parameter_count(self, dim: int) -> int:
        return dim

    def margin(self, parameters: Tensor, x: Tensor) -> Tensor:
        return torch.where(parameters @ x.mT > 0, 1.0, -1.0)


class Squares(Linear):
    """Σ w x² / √3"""

    name, aliases = "quadratic", ("quadratic_regression",)

    def features(self, x: Tensor) -> Tensor:
        return x.square() / 3**0.5

    def mean_square(self, dim: int, inputs: Inputs) -> float | None:
        return dim if isinstance(inputs, Normal) else None  # this rests on x's fourth moment


@dataclass(frozen=True)
class ReluNetwork(Family):
    """√(2 / hidden) v·relu(Wx)"""

    name, aliases = "relu", ("relu_2nn_regression",)
    suits_sampler = False

    hidden: int

    def mean_square(self, dim: int, inputs: Inputs) -> float | None:
        return dim if inputs.is_standardised else None

    def parameter_count(self, dim: int) -> int:
        return (dim + 1) * self.hidden

    def margin(self, parameters: Tensor, x: Tensor) -> Tensor:
        units = parameters.unflatten(-1, (self.hidden, -1))
        active = F.relu(torch.einsum("bfhd,bpd->bfph", units[..., :-1], x))
        return (active @ units[..., -1:])[..., 0] * (2 / self.hidden) ** 0.5


@dataclass(frozen=True)
class Tree(Family):
    """A full tree. Each node asks for the sign of a uniform coordinate, and each leaf is normal."""

    name, aliases = "tree", ("decision_tree",)
    suits_sampler = False

    depth: int

    def mean_square(self, dim: int, inputs: Inputs) -> float | None:
        return 1

    def parameter_count(self, dim: int) -> int:
        return (2**self.depth - 1) * dim + 2**self.depth

    def _axes_and_leaves(self, drawn: Tensor, dim: int) -> tuple[Tensor, Tensor]:
        nodes = 2**self.depth - 1
        priorities, leaves = drawn.split([nodes * dim, nodes + 1], -1)
        return priorities.unflatten(-1, (nodes, -1)).argmax(-1), leaves

    def true_parameters(self, drawn: Tensor, dim: int) -> Tensor:
        """Return each node's coordinate, level by level, and then the leaves."""
        return torch.cat(self._axes_and_leaves(drawn, dim), -1)

    def margin(self, parameters: Tensor, x: Tensor) -> Tensor:
        axes, leaves = self._axes_and_leaves(parameters, x.shape[-1])
        node = torch.zeros(*parameters.shape[:2], x.shape[1], dtype=torch.long)
        for _ in range(self.depth):
            asked = x[:, None].take_along_dim(axes.gather(-1, node)[..., None], -1)[..., 0]
            node = 2 * node + 1 + (asked > 0)
        return leaves.gather(-1, node - axes.shape[-1])
