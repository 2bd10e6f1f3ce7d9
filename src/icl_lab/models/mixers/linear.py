"""Linear attention, Mamba-2, DeltaNet and gated DeltaNet: four ways to feed one recurrence."""

import math
from abc import abstractmethod
from typing import Self

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from icl_lab.models.mixers.base import (
    Causal,
    Mixer,
    MixerSpec,
    Structure,
    by_head,
    in_full_precision,
    projections,
)
from icl_lab.models.mixers.positions import rotate
from icl_lab.models.mixers.recurrence import CHUNK, RecurrenceInputs, recur
from icl_lab.models.sites import QKVSites, Site, is_watched


class MatrixMixer(Mixer):
    """A mixer whose state is a square matrix for each head. Each head's output is
    RMS-normalised."""

    position_encodings = ("rotary",)

    qkv_sites: QKVSites  # after any activation, norm and rotation, as the recurrence takes them

    def __init__(self, width: int, heads: int, rotary: bool = False) -> None:
        super().__init__()
        self.head_count, self.rotary = heads, rotary
        self.qkv_sites = QKVSites.new()
        self.pattern = Site()  # [batch, heads, tokens, seen tokens]: signed, and not normalised
        self.heads = Site()
        self.mix = nn.Linear(width, width, False)

    @classmethod
    def build(cls, spec: MixerSpec) -> Self:
        return cls(spec.width, spec.heads, spec.positions == "rotary")

    @classmethod
    def state_size(cls, spec: MixerSpec, context_tokens: int) -> int:
        return spec.width**2 // spec.heads

    @classmethod
    def cost(cls, spec: MixerSpec, context_tokens: int) -> float:
        width, heads = spec.width, spec.heads
        return 8 * width**2 + 4 * width**2 / heads + 8 * CHUNK * (width + 32 * heads)

    @abstractmethod
    def inputs(self, h: Tensor) -> RecurrenceInputs: ...

    def finish(self, read: Tensor, inputs: RecurrenceInputs, h: Tensor) -> Tensor:
        """Turn what the heads `read` from their states into their outputs."""
        return _normalised(read)

    def forward(self, h: Tensor, structure: Structure) -> Tensor:
        assert isinstance(structure, Causal)
        inputs = self.inputs(h).map(lambda part: part.to(self.mix.weight.dtype))
        q, k, v = inputs.q, inputs.k, inputs.v
        if self.rotary:
            positions = structure.positions(h.shape[1], h.device)
            q, k = rotate(q, positions), rotate(k, positions)
        q, k, v = self.qkv_sites.through(q, k, v)
        inputs = inputs._replace(q=q, k=k, v=v)
        with in_full_precision(h):  # rounding would build up in the state
            read = self.read(inputs, structure)
        return structure.kept(self.join(self.finish(read, inputs, h)))

    def read(self, inputs: RecurrenceInputs, structure: Causal) -> Tensor:
        if not is_watched(self.pattern):
            return recur(inputs, structure)
        # The outputs are linear in the values, so one-hot values give each token's weight.
        v = inputs.v
        one_hot = torch.eye(v.shape[2], dtype=v.dtype, device=v.device).expand(*v.shape[:3], -1)
        return self.pattern(recur(inputs._replace(v=one_hot), structure)) @ v

    def _qkv(self, linear: nn.Linear, h: Tensor) -> list[Tensor]:
        return [by_head(part, self.head_count) for part in projections(linear, h, 3)]


def _normalised(heads: Tensor) -> Tensor:
    by_token = heads.transpose(1, 2)  # the order in memory, so that no gradient is copied
    # Not `mean`, whose backward pass divides every number and not only the sums.
    mean_square = by_token.square().sum(-1, keepdim=True) / heads.shape[-1]
    return (by_token * (mean_square + 1e-6).rsqrt()).transpose(1, 2)


class LinearAttention(MatrixMixer):
    """Causal linear attention. Without `silu` it is the bilinear layer of the theory, which can
    take a step of gradient descent. Published layers have a SiLU after their convolution, and
    recall needs it here."""

    name = "linear"
    can_be_graphed = True

    def __init__(self, width: int, heads: int, rotary: bool = False, silu: bool = False) -> None:
        super().__init__(width, heads, rotary)
        self.qkv = nn.Linear(width, 3 * width, False)
        self.activation = nn.SiLU() if silu else nn.Identity()

    @classmethod
    def build(cls, spec: MixerSpec) -> Self:
        return cls(spec.width, spec.heads, spec.positions == "rotary", silu=spec.follows_conv)

    def inputs(self, h: Tensor) -> RecurrenceInputs:
        return RecurrenceInputs(*map(self.activation, self._qkv(self.qkv, h)))


class Decay(nn.Module):
    """Mamba-2's decay: each token chooses a step for each head, and the state decays by
    exp(−rate·step).

    Rates start from 1 to 16 and steps from 0.001 to 0.1, so heads span short and long memories.
    """

    def __init__(self, width: int, heads: int) -> None:
        super().__init__()
        self.to_step = nn.Linear(width, heads, False)
        steps = torch.empty(heads).uniform_(math.log(1e-3), math.log(0.1)).exp()
        self.step_bias = _undecayed(steps.expm1().log())  # the inverse of softplus
        self.log_rate = _undecayed(torch.empty(heads).uniform_(1, 16).log())

    def forward(self, h: Tensor) -> tuple[Tensor, Tensor]:
        """Return the steps and the logs of the decays, each [batch, heads, tokens, 1]."""
        steps = F.softplus(self.to_step(h) + self.step_bias)
        return steps.mT[..., None], (-self.log_rate.exp() * steps).mT[..., None]


def _undecayed(values: Tensor) -> nn.Parameter:
    weight = nn.Parameter(values)
    weight._no_weight_decay = True  # type: ignore[attr-defined]
    return weight


class Mamba2(MatrixMixer):
    """The Mamba-2 layer. In that paper's letters, q is C, k is B, v is x and `skip` is D."""

    name = "mamba2"
    can_be_graphed = True

    def __init__(self, width: int, heads: int, rotary: bool = False) -> None:
        super().__init__(width, heads, rotary)
        self.qk = nn.Linear(width, 2 * width // heads, False)  # shared by the heads
        self.v, self.gate = nn.Linear(width, width, False), nn.Linear(width, width, False)
        self.decay = Decay(width, heads)
        self.skip = _undecayed(torch.ones(heads))

    def inputs(self, h: Tensor) -> RecurrenceInputs:
        q, k = (F.silu(part)[:, None] for part in projections(self.qk, h, 2))
        steps, log_decay = self.decay(h)
        v = by_head(F.silu(self.v(h)), self.head_count)
        return RecurrenceInputs(q, k, v, log_decay, step=steps)

    def finish(self, read: Tensor, inputs: RecurrenceInputs, h: Tensor) -> Tensor:
        gate = by_head(F.silu(self.gate(h)), self.head_count)
        return _normalised(read.addcmul(self.skip[:, None, None], inputs.v) * gate)


class DeltaNet(MatrixMixer):
    """Linear attention that writes by the delta rule: a token replaces part of the value stored
    under its key."""

    name = "delta"

    def __init__(self, width: int, heads: int, rotary: bool = False) -> None:
        super().__init__(width, heads, rotary)
        self.qkv = nn.Linear(width, 3 * width, False)
        self.to_beta = nn.Linear(width, heads, False)

    def inputs(self, h: Tensor) -> RecurrenceInputs:
        """Return q and k of length 1, v, and a β under 1. With those, a write never makes the state
        blow up."""
        q, k, v = (F.silu(part).to(h.dtype) for part in self._qkv(self.qkv, h))
        beta = self.to_beta(h).sigmoid().mT[..., None]
        return RecurrenceInputs(_unit_length(q), _unit_length(k), v, beta=beta)


def _unit_length(vectors: Tensor) -> Tensor:
    return vectors * (vectors.square().sum(-1, keepdim=True) + 1e-6).rsqrt()


class GatedDeltaNet(DeltaNet):
    """DeltaNet with Mamba-2's decay and an output gate."""

    name = "gated_delta"

    def __init__(self, width: int, heads: int, rotary: bool = False) -> None:
        super().__init__(width, heads, rotary)
        self.gate = nn.Linear(width, width, False)
        self.decay = Decay(width, heads)

    def inputs(self, h: Tensor) -> RecurrenceInputs:
        return super().inputs(h)._replace(log_decay=self.decay(h)[1])

    def finish(self, read: Tensor, inputs: RecurrenceInputs, h: Tensor) -> Tensor:
        return _normalised(read) * by_head(F.silu(self.gate(h)), self.head_count)
