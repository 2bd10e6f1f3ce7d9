"""The one pre-norm block of every built-in network: a mixer, then an MLP."""

from typing import Literal, Self

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from icl_lab.models.convolution import ShortConvolution
from icl_lab.models.mixers.base import Mixer, Structure
from icl_lab.models.projections import projections
from icl_lab.models.sites import Site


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
        """`affine` gives the norms gains and the MLP biases. `cross` reads an encoder. With
        no `hidden` units there is no MLP."""
        super().__init__()
        self.activation, self.has_mlp = activation, hidden > 0
        self.attention_norm = nn.LayerNorm(width, elementwise_affine=affine)
        self.mixer, self.cross = mixer, cross
        if self.has_mlp:
            self.mlp_norm = nn.LayerNorm(width, elementwise_affine=affine)
            self.up = nn.Linear(width, 2 * hidden if activation == "swiglu" else hidden, affine)
            self.down = nn.Linear(hidden, width, affine)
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
        normed = self.attention_norm(h)
        if self.conv is not None:
            normed = self.conv(normed, structure)
        h = structure.kept(h) + self.mixer(normed, structure)
        if self.cross is not None:
            h = h + self.cross(F.layer_norm(h, h.shape[-1:]), across)
        if self.has_mlp:
            h = h + self.down(self._hidden(self.mlp_norm(h)))
        return self.residual(h)

    def _hidden(self, h: Tensor) -> Tensor:
        if self.activation == "swiglu":
            gate, value = projections(self.up, h, 2)
            return F.silu(gate) * value
        h = self.up(h)
        # On a CPU the tanh form is three times as slow as the exact one. They differ by under
        # 0.0005, which is no more than bf16 rounds a value of 1/8.
        is_exact = self.activation == "gelu" or (h.is_cpu and h.dtype == torch.bfloat16)
        return F.gelu(h, approximate="none" if is_exact else "tanh")
