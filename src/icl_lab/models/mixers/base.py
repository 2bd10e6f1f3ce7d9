"""What a mixer is, and the ways in which a network tells it which tokens may see which."""

from abc import ABC, abstractmethod
from dataclasses import dataclass

from torch import Tensor, nn

from icl_lab.models.sites import Site


class Structure:
    def kept(self, h: Tensor) -> Tensor:
        """The tokens of [batch, tokens, ...] that go on. A last block may drop idle ones."""
        return h


@dataclass(frozen=True)
class Causal(Structure):
    """Each token sees itself and those before it, but the last `queries` never see one another.

    So a context is encoded once, and each query is answered as if it ended its own prompt.
    """

    queries: int
    stride: int = 1  # with one query: keep only every so many tokens

    def kept(self, h: Tensor) -> Tensor:
        return h[:, :: self.stride] if self.stride > 1 else h


@dataclass(frozen=True)
class Unordered(Structure):
    """Every token sees the first `points`, which are the context, and none sees a query."""

    points: int
    first_kept: int = 0

    def kept(self, h: Tensor) -> Tensor:
        return h[:, self.first_kept :]


@dataclass(frozen=True)
class Biased(Structure):
    """Any rule, as a matrix to add to attention scores. It is −inf where a token may not look."""

    bias: Tensor  # [1, heads, tokens, seen tokens]
    seen: Tensor | None = None  # for cross-attention, an encoder's states


class Mixer(nn.Module, ABC):
    """A subclass passes its heads' outputs through `join`, so that they can be ablated."""

    heads: Site  # [batch, tokens, heads, head width]
    mix: nn.Linear  # the output projection

    @abstractmethod
    def forward(self, h: Tensor, structure: Structure) -> Tensor:
        """From [batch, tokens, width] to what is added to the tokens that `structure` keeps."""

    def join(self, heads: Tensor) -> Tensor:
        """From [batch, heads, tokens, head width] to [batch, tokens, width]."""
        return self.mix(self.heads(heads.transpose(1, 2)).flatten(2))
