"""What a mixer is, and the ways in which a network tells it which tokens may see which."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from typing import ClassVar, Self

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from icl_lab.models.sites import QKVSites, Site


class Structure:
    """Which tokens may attend to which, and which ones a block must pass on."""

    @property
    def is_plainly_causal(self) -> bool:
        """Whether the rule is an ordinary causal mask, with every token kept."""
        return False

    def kept(self, h: Tensor) -> Tensor:
        """Return the tokens of `h` that go on. A last block may drop those that answer nothing."""
        return h

    def keeping_all(self) -> "Structure":
        """Return the same rule of attention, with no token dropped."""
        return self


@dataclass(frozen=True)
class Causal(Structure):
    """Each token sees itself and those before it, but the last `queries` never see one another.

    So a context is encoded once, and each query is answered as if it ended its own prompt.
    """

    queries: int
    stride: int = 1  # with one query: keep only every so many tokens
    query_tokens: int = 1  # in each query
    bias: Tensor | None = None  # for softmax: this rule as in `Biased`, with any preferences added

    @property
    def is_plainly_causal(self) -> bool:
        return self.queries <= 1 and self.stride == 1 and self.bias is None

    def kept(self, h: Tensor) -> Tensor:
        return h[:, :: self.stride] if self.stride > 1 else h

    def keeping_all(self) -> "Causal":
        return replace(self, stride=1) if self.stride > 1 else self

    def context_tokens(self, tokens: int) -> int:
        return tokens - self.queries * self.query_tokens

    def split(self, h: Tensor) -> tuple[Tensor, Tensor]:
        """Cut `h` into the context, and the queries as [batch, queries, query tokens, width]."""
        end = self.context_tokens(h.shape[1])
        return h[:, :end], h[:, end:].unflatten(1, (self.queries, self.query_tokens))

    def positions(self, tokens: int, device: torch.device) -> Tensor:
        """Return each token's position, [tokens]. Every query starts right after the context."""
        index, end = torch.arange(tokens, device=device), self.context_tokens(tokens)
        return torch.where(index < end, index, end + (index - end) % self.query_tokens)

    def as_bias(self, tokens: int, device: torch.device) -> Tensor:
        """Return what to add to the attention scores: −inf where a token may not look."""
        if self.bias is not None:
            return self.bias
        index, end = torch.arange(tokens, device=device), self.context_tokens(tokens)
        query = (index - end) // self.query_tokens  # negative in the context
        sees = (index[:, None] >= index) & ((index < end) | (query[:, None] == query))
        return torch.where(sees, 0, -torch.inf)


@dataclass(frozen=True)
class Unordered(Structure):
    """Every token sees the first `points`, which are the context, and none sees a query."""

    points: int
    first_kept: int = 0
    # [batch, points]: each point's share in the mean, where contexts differ in length
    shares: Tensor | None = None

    def kept(self, h: Tensor) -> Tensor:
        return h[:, self.first_kept :]

    def keeping_all(self) -> "Unordered":
        return replace(self, first_kept=0) if self.first_kept else self


@dataclass(frozen=True)
class Biased(Structure):
    """Any rule, as a matrix to add to attention scores. It is −inf where a token may not look."""

    bias: Tensor  # [1, heads, tokens, seen tokens]
    seen: Tensor | None = None  # for cross-attention, an encoder's states


@dataclass(frozen=True)
class MixerSpec:
    """What a model asks of one mixer."""

    width: int
    heads: int
    positions: str = "none"  # the model's position encoding
    follows_conv: bool = False
    bias: bool = False  # these two are for softmax attention
    one_qkv: bool = True


class Mixer(nn.Module, ABC):
    """Moves information between tokens. A subclass with a `name`, in this folder, is a choice of
    `model.mixer`. It passes its heads' outputs through `join`, so that they can be ablated."""

    name: ClassVar[str]
    has_heads: ClassVar[bool] = True  # if not, it ignores `model.heads`
    position_encodings: ClassVar[tuple[str, ...]] = ()  # which of rotary and relative it applies
    # A solver, cuDNN or a user's code may not record as a CUDA graph.
    can_be_graphed: ClassVar[bool] = False

    heads: Site  # [batch, tokens, heads, head width]
    mix: nn.Linear  # the output projection
    qkv_sites: QKVSites | None = None  # if it has queries, keys and values

    @classmethod
    def build(cls, spec: MixerSpec) -> Self:
        return cls(spec.width, spec.heads)

    @classmethod
    def state_size(cls, spec: MixerSpec, context_tokens: int) -> int | None:
        """Return how many numbers the mixer keeps of a context, if that is known."""
        return None

    @classmethod
    def cost(cls, spec: MixerSpec, context_tokens: int) -> float:
        """Estimate the floating-point operations of one token. The default is attention's."""
        # A head's softmax takes about as long as 32 more dimensions of its matrix products.
        return 8 * spec.width**2 + 4 * context_tokens * (spec.width + 32 * spec.heads)

    @abstractmethod
    def forward(self, h: Tensor, structure: Structure) -> Tensor:
        """Mix `h` [batch, tokens, width]. Return what is added to the tokens that `structure`
        keeps."""

    def join(self, heads: Tensor) -> Tensor:
        """Concatenate the heads [batch, heads, tokens, head width], and project them to
        [batch, tokens, width]."""
        return self.mix(self.heads(heads.transpose(1, 2)).flatten(2))


def in_full_precision(h: Tensor) -> torch.autocast:
    """Return a `with` block that is exempt from training in bf16."""
    return torch.autocast(h.device.type, enabled=False)


def projections(linear: nn.Linear, h: Tensor, count: int) -> list[Tensor]:
    """Return `linear(h).chunk(count, -1)`. A CPU is faster with the weights cut instead, since the
    output's gradient would have to be joined again."""
    if not h.is_cpu:
        return list(linear(h).chunk(count, -1))
    if torch.is_autocast_enabled("cpu"):  # or each part would cast it again
        h = h.to(torch.get_autocast_dtype("cpu"))
    biases = [None] * count if linear.bias is None else linear.bias.chunk(count)
    return [F.linear(h, *part) for part in zip(linear.weight.chunk(count), biases, strict=True)]


def by_head(h: Tensor, heads: int) -> Tensor:
    """Reshape [batch, tokens, width] to [batch, heads, tokens, head width]."""
    return h.unflatten(-1, (heads, -1)).transpose(1, 2)
