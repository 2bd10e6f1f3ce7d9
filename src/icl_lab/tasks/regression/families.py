"""Families of real functions. A function's value is its margin."""

from dataclasses import dataclass
from functools import partial
from typing import Annotated

import torch
from pydantic import AfterValidator
from torch import Tensor
from torch.nn import functional as F

from icl_lab.points.family import Family, Linear, distinct_names

SIGN, PARITY, CONJUNCTION = SIGN_LABELLED = "sign", "sparse-parity", "sparse-conjunction"
BOOLEAN = PARITY, CONJUNCTION
LONG_NAMES = {
    "linear": "linear_regression",
    "sparse": "sparse_linear_regression",
    SIGN: "linear_classification",
    "quadratic": "quadratic_regression",
    "relu": "relu_2nn_regression",
    "tree": "decision_tree",
    PARITY: PARITY,
    CONJUNCTION: CONJUNCTION,
}
RegressionNames = Annotated[tuple[str, ...], AfterValidator(partial(distinct_names, LONG_NAMES))]


class Sign(Linear):
    """sign(w·x)"""

    def margin(self, parameters: Tensor, x: Tensor) -> Tensor:
        return torch.where(super().margin(parameters, x) > 0, 1.0, -1.0)


class Squares(Linear):
    """Σ w x² / √3"""

    def margin(self, parameters: Tensor, x: Tensor) -> Tensor:
        return super().margin(parameters, self.features(x))

    @staticmethod
    def features(x: Tensor) -> Tensor:
        return x.square() / 3**0.5


LINEAR, SIGNS, SQUARES = Linear(), Sign(), Squares()


@dataclass(frozen=True)
class Sparse(Family):
    """w·x, with all but `sparsity` of w at zero. It keeps a random choice of the coordinates."""

    kept: int  # the run file's `sparsity`
    among: int  # the first so many dimensions, which under a curriculum are not all

    def parameter_count(self, dim: int) -> int:
        return 2 * dim

    def true_parameters(self, drawn: Tensor, dim: int) -> Tensor:
        w, priorities = drawn.chunk(2, -1)
        kept = priorities[..., : self.among].topk(min(self.kept, self.among)).indices
        return torch.zeros_like(w).scatter(-1, kept, w.gather(-1, kept))

    def margin(self, parameters: Tensor, x: Tensor) -> Tensor:
        return self.true_parameters(parameters, x.shape[-1]) @ x.mT


@dataclass(frozen=True)
class ReluNetwork(Family):
    """√(2 / hidden) v·relu(Wx)"""

    hidden: int

    def parameter_count(self, dim: int) -> int:
        return (dim + 1) * self.hidden

    def margin(self, parameters: Tensor, x: Tensor) -> Tensor:
        units = parameters.unflatten(-1, (self.hidden, -1))
        active = F.relu(torch.einsum("bfhd,bpd->bfph", units[..., :-1], x))
        return (active @ units[..., -1:])[..., 0] * (2 / self.hidden) ** 0.5


@dataclass(frozen=True)
class Tree(Family):
    """A full tree. Each node asks for the sign of a uniform coordinate, and each leaf is normal."""

    depth: int

    def parameter_count(self, dim: int) -> int:
        return (2**self.depth - 1) * dim + 2**self.depth

    def _axes_and_leaves(self, drawn: Tensor, dim: int) -> tuple[Tensor, Tensor]:
        nodes = 2**self.depth - 1
        priorities, leaves = drawn.split([nodes * dim, nodes + 1], -1)
        return priorities.unflatten(-1, (nodes, -1)).argmax(-1), leaves

    def true_parameters(self, drawn: Tensor, dim: int) -> Tensor:
        """Each node's coordinate, level by level, and then the leaves."""
        return torch.cat(self._axes_and_leaves(drawn, dim), -1)

    def margin(self, parameters: Tensor, x: Tensor) -> Tensor:
        axes, leaves = self._axes_and_leaves(parameters, x.shape[-1])
        node = torch.zeros(*parameters.shape[:2], x.shape[1], dtype=torch.long)
        for _ in range(self.depth):
            asked = x[:, None].take_along_dim(axes.gather(-1, node)[..., None], -1)[..., 0]
            node = 2 * node + 1 + (asked > 0)
        return leaves.gather(-1, node - axes.shape[-1])
