"""The backbone of every built-in network: a stack of pre-norm blocks, each a mixer and an MLP."""

from collections.abc import Iterable
from typing import Literal, Self

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from icl_lab.models import fast_paths
from icl_lab.models.convolution import ShortConvolution
from icl_lab.models.fast_paths import causal_attention
from icl_lab.models.fast_paths.gated_mlp import add_gated_mlp
from icl_lab.models.mixers.base import Mixer, Structure, projections
from icl_lab.models.mixers.softmax import SoftmaxAttention
from icl_lab.models.sites import (
    EMBEDDING,
    RESIDUAL,
    NamedSites,
    Site,
    SiteInLoop,
    is_watched,
    sites,
)


class Block(nn.Module):
    """Adds a mixer's output to the residual stream, and then an MLP's."""

    def __init__(
        self,
        mixer: Mixer,
        width: int,
        hidden: int,
        activation: Literal["gelu", "gelu_tanh", "swiglu"],
        affine: bool = False,
        cross: Mixer | None = None,
        conv: ShortConvolution | None = None,
    ) -> None:
        """Make a block. `affine` gives the norms gains and the MLP biases, and `cross` attends to
        an encoder. With no `hidden` units there is no MLP."""
        super().__init__()
        self.activation, self.has_mlp = activation, hidden > 0
        self.attention_norm = nn.LayerNorm(width, elementwise_affine=affine)
        if mixer.qkv_sites:
            self.q, self.k, self.v = mixer.qkv_sites
        self.mixer = mixer
        if cross is not None and cross.qkv_sites:
            self.cross_q, self.cross_k, self.cross_v = cross.qkv_sites
        self.cross = cross
        if self.has_mlp:
            self.mlp_norm = nn.LayerNorm(width, elementwise_affine=affine)
            self.up = nn.Linear(width, 2 * hidden if activation == "swiglu" else hidden, affine)
            self.down = nn.Linear(hidden, width, affine)
            self.mlp = Site()  # [batch, tokens, width]: what the MLP adds to the residual stream
        self.conv = conv
        self.residual = Site()  # [batch, tokens, width]

    def start_as_identity(self) -> Self:
        """Zero every projection into the residual stream."""
        for mixer in filter(None, [self.mixer, self.cross]):
            nn.init.zeros_(mixer.mix.weight)
        if self.has_mlp:
            nn.init.zeros_(self.down.weight)
        return self

    def forward(self, h: Tensor, structure: Structure, across: Structure | None = None) -> Tensor:
        is_fast = fast_paths.apply_to(h) and not self.attention_norm.elementwise_affine
        h = self._add_mixer(h, structure, is_fast)
        if self.cross is not None:
            h = h + self.cross(F.layer_norm(h, h.shape[-1:]), across)
        if self.has_mlp:
            h = self._add_mlp(h, is_fast)
        return self.residual(h)

    def _add_mixer(self, h: Tensor, structure: Structure, is_fast: bool) -> Tensor:
        mixer = self.mixer
        is_fast &= self.conv is None and causal_attention.suits(*h.shape[1:])
        if is_fast and isinstance(mixer, SoftmaxAttention) and mixer.is_bare(structure):
            weights = mixer.qkv.weight, mixer.mix.weight
            return causal_attention.add_attention(h, *weights, mixer.head_count)
        normed = self.attention_norm(h)
        if self.conv is not None:
            normed = self.conv(normed, structure)
        return structure.kept(h) + mixer(normed, structure)

    def _add_mlp(self, h: Tensor, is_fast: bool) -> Tensor:
        if is_fast and self.activation == "swiglu":
            return add_gated_mlp(h, self.up.weight, self.down.weight)
        added = self.down(self._hidden(self.mlp_norm(h)))
        return h + (self.mlp(added) if is_watched(self.mlp) else added)

    def _hidden(self, h: Tensor) -> Tensor:
        if self.activation == "swiglu":
            gate, value = projections(self.up, h, 2)
            return F.silu(gate) * value
        h = self.up(h)
        # On a CPU the tanh form is three times as slow as the exact one. They differ by under
        # 0.0005, which is no more than bf16 rounds a value of 1/8.
        is_exact = self.activation == "gelu" or (h.is_cpu and h.dtype == torch.bfloat16)
        return F.gelu(h, approximate="none" if is_exact else "tanh")


class Backbone(nn.ModuleList):
    """Blocks, applied in turn to a residual stream [batch, tokens, width].

    With several `loops`, the stream passes through them so many times, and the input is added to it
    again before each later pass (Yang et al., 2024). Each pass through a block counts as a layer.
    """

    def __init__(self, blocks: Iterable[Block], loops: int = 1) -> None:
        super().__init__(blocks)
        self.loops = loops

    @property
    def depth(self) -> int:
        return len(self) * self.loops

    def forward(self, h: Tensor, structure: Structure, across: Structure | None = None) -> Tensor:
        """Return the last states of the tokens that `structure` keeps."""
        embedded, every_token = h, structure.keeping_all()
        for _ in range(self.loops - 1):
            for block in self:
                h = block(h, every_token, across)
            h = h + embedded
        *earlier, last = self
        for block in earlier:
            h = block(h, every_token, across)
        # The last block saves its work on the other tokens, unless a hook would miss them.
        if structure is not every_token and any(map(is_watched, last.modules())):
            return structure.kept(last(h, every_token, across))
        return last(h, structure, across)

    def named_sites(self, name: str) -> NamedSites:
        """Return each layer's sites, if a network holds this as `name`."""
        return {
            path: site if self.loops == 1 else SiteInLoop(site, block, loop, self.loops)
            for loop in range(self.loops)
            for layer, block in enumerate(self, loop * len(self))
            for path, site in sites(block, f"{name}.{layer}").items()
        }

    def residual_sites(self, name: str) -> dict[int, str]:
        """Return the residual stream's site at each layer, if a network holds this as `name`."""
        return {0: EMBEDDING} | {n + 1: f"{name}.{n}.{RESIDUAL}" for n in range(self.depth)}

    def hidden_matrices(self) -> list[nn.Parameter]:
        """Return the weights of the blocks' linear maps, and no table, convolution or decay
        rate."""
        linear = [part for part in self.modules() if isinstance(part, nn.Linear | nn.RNNBase)]
        return [weight for part in linear for weight in part.parameters() if weight.ndim == 2]
