"""Boolean functions of the signs of a few coordinates. Their labels are ±1."""

import math
from abc import abstractmethod
from dataclasses import dataclass
from itertools import combinations, product

import torch
from torch import Tensor

from icl_lab.points.family import Family


@dataclass(frozen=True)
class Boolean(Family):
    """A family of Boolean functions. A function's parameters are a sign for each coordinate, and
    then a priority for each. It reads the `sparsity` coordinates of the highest priority."""

    has_sign_labels = True

    sparsity: int
    active_dim: int  # how many of the first coordinates may be chosen: fewer under a curriculum

    @abstractmethod
    def sign_choices(self) -> list[float]:
        """Return the signs with which a coordinate can be read, as far as they make different
        functions."""

    @abstractmethod
    def holds(self, literals: Tensor, signs: Tensor) -> Tensor:
        """Return where each function is true, [batch, functions, points], from `literals`
        [batch, functions, dim] and the points' `signs` [batch, points, dim]."""

    def parameter_count(self, dim: int) -> int:
        return 2 * dim

    def true_parameters(self, drawn: Tensor, dim: int) -> Tensor:
        """Return the sign with which each coordinate is read, or 0."""
        signs, priorities = drawn.chunk(2, -1)
        kept = priorities[..., : self.active_dim].topk(min(self.sparsity, self.active_dim)).indices
        literals = torch.where(signs > 0, 1.0, min(self.sign_choices()))
        return torch.zeros_like(literals).scatter(-1, kept, literals.gather(-1, kept))

    def margin(self, parameters: Tensor, x: Tensor) -> Tensor:
        literals = self.true_parameters(parameters, x.shape[-1])
        return torch.where(self.holds(literals, torch.where(x > 0, 1.0, -1.0)), 1.0, -1.0)

    def function_count(self) -> int:
        return math.comb(self.active_dim, self.sparsity) * len(self.sign_choices()) ** self.sparsity

    def every_function(self) -> Tensor:
        """List all the functions, which are equally likely, as [functions, parameters]."""
        supports = torch.tensor(list(combinations(range(self.active_dim), self.sparsity)))
        signs = torch.tensor(list(product(self.sign_choices(), repeat=self.sparsity)))
        rows = supports.repeat_interleave(len(signs), 0), signs.repeat(len(supports), 1)
        literals = torch.zeros(len(rows[0]), self.active_dim).scatter(1, *rows)
        return torch.cat([literals, literals.abs()], 1)


class SparseParity(Boolean):
    """The product of the signs."""

    name, aliases = "sparse-parity", ("sparse_parity",)

    def sign_choices(self) -> list[float]:
        return [1.0]

    def holds(self, literals: Tensor, signs: Tensor) -> Tensor:
        negatives = literals @ ((1 - signs) / 2).mT
        return negatives % 2 == 0


class Conjunction(Boolean):
    """+1 where every one of the coordinates has its own wanted sign."""

    name, aliases = "sparse-conjunction", ("sparse_conjunction",)

    def sign_choices(self) -> list[float]:
        return [-1.0, 1.0]

    def holds(self, literals: Tensor, signs: Tensor) -> Tensor:
        return literals @ signs.mT == literals.abs().sum(-1, keepdim=True)
