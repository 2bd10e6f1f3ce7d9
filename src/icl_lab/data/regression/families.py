"""Families of real functions. A function's value is its margin."""

from dataclasses import dataclass
from functools import partial
from typing import Annotated

import torch
from pydantic import AfterValidator
from torch import Tensor
from torch.nn import functional as F

from icl_lab.data.families import Family, Linear, distinct_names

SIGN = "sign"
LONG_NAMES = {
    "linear": "linear_regression",
    "sparse": "sparse_linear_regression",
    SIGN: "linear_classification",
    "quadratic": "quadratic_regression",
    "relu": "relu_2nn_regression",
    "tree": "decision_tree",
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


SIGNS, SQUARES = Sign(), Squares()


@dataclass(frozen=True)
class Sparse(Family):
    """w·x, with all but `kept` of w at zero. Those with the highest lots are kept."""

    kept: int
    among: int  # the first so many dimensions, which under a curriculum are not all

    def parameter_count(self, dim: int) -> int:
        return 2 * dim

    def margin(self, parameters: Tensor, x: Tensor) -> Tensor:
        w, lots = parameters.chunk(2, -1)
        kept = lots[..., : self.among].topk(min(self.kept, self.among)).indices
        return torch.zeros_like(w).scatter(-1, kept, w.gather(-1, kept)) @ x.mT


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

    def margin(self, parameters: Tensor, x: Tensor) -> Tensor:
        nodes = 2**self.depth - 1
        lots, leaves = parameters.split([nodes * x.shape[-1], nodes + 1], -1)
        axes = lots.unflatten(-1, (nodes, -1)).argmax(-1)  # [batch, functions, nodes]
        node = torch.zeros(*parameters.shape[:2], x.shape[1], dtype=torch.long)
        for _ in range(self.depth):
            asked = x[:, None].take_along_dim(axes.gather(-1, node)[..., None], -1)[..., 0]
            node = 2 * node + 1 + (asked > 0)
        return leaves.gather(-1, node - nodes)
