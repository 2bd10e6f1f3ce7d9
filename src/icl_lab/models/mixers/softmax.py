"""Softmax attention. Its weights are computed in the open only while they are hooked."""

from typing import Self

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from icl_lab.models.mixers.base import Biased, Causal, Mixer, MixerSpec, Structure
from icl_lab.models.mixers.positions import RelativePositions, rotate
from icl_lab.models.projections import by_head, projections
from icl_lab.models.sites import Site

# Tokens in each band of the unfused kernel. Shorter bands skip more masked scores, in more calls.
BAND = 128
# It keeps every band's weights for the backward pass, so its memory grows with the tokens' square.
MOST_UNFUSED_TOKENS = 1024


class SoftmaxAttention(Mixer):
    name = "softmax"
    position_encodings = ("rotary", "relative")
    can_be_graphed = True

    def __init__(
        self,
        width: int,
        heads: int,
        bias: bool = False,
        one_qkv: bool = True,
        positions: str = "none",
    ) -> None:
        """Without `one_qkv`, the queries have a matrix of their own, as cross-attention needs."""
        super().__init__()
        self.head_count, self.one_qkv = heads, one_qkv
        if one_qkv:
            self.qkv = nn.Linear(width, 3 * width, bias)
        else:
            self.q, self.kv = nn.Linear(width, width, bias), nn.Linear(width, 2 * width, bias)
        self.pattern = Site()  # [batch, heads, tokens, seen tokens]
        self.heads = Site()
        self.mix = nn.Linear(width, width, bias)
        self.rotary = positions == "rotary"
        self.relative = RelativePositions(width // heads) if positions == "relative" else None

    @classmethod
    def build(cls, spec: MixerSpec) -> Self:
        return cls(spec.width, spec.heads, spec.bias, spec.one_qkv, spec.positions)

    @classmethod
    def state_size(cls, spec: MixerSpec, context_tokens: int) -> int:
        return 2 * spec.width * context_tokens  # its keys and values

    def forward(self, h: Tensor, structure: Structure) -> Tensor:
        if isinstance(structure, Biased):
            q, k, v = self._project(h, h if structure.seen is None else structure.seen)
            return self.join(self._biased(q, k, v, structure.bias))
        assert isinstance(structure, Causal)
        q, k, v = self._project(h, h)
        tokens = h.shape[1]
        if self.rotary:
            positions = structure.positions(tokens, h.device)
            q, k = rotate(q, positions), rotate(k, positions)
        if self.relative is not None:
            by_distance = self.relative(q, structure.positions(tokens, h.device))
            heads = self._unfused(q, k, v, structure.as_bias(tokens, h.device) + by_distance)
            return structure.kept(self.join(heads))
        if structure.stride > 1:
            heads = causal(q[:, :, :: structure.stride], k, v, structure.stride)
        elif self.pattern.is_hooked or structure.bias is not None or structure.query_tokens > 1:
            heads = self._biased(q, k, v, structure.as_bias(tokens, h.device))
        else:
            heads = _with_separate_queries(q, k, v, structure.queries)
        return self.join(heads)

    def _project(self, h: Tensor, seen: Tensor) -> list[Tensor]:
        """q, k and v, each [batch, heads, tokens, head width]."""
        if self.one_qkv:
            parts = projections(self.qkv, h, 3)
        else:
            parts = [self.q(h), *projections(self.kv, seen, 2)]
        return [by_head(part, self.head_count) for part in parts]

    def _biased(self, q: Tensor, k: Tensor, v: Tensor, bias: Tensor) -> Tensor:
        # On a CPU the fused kernel is slower in bf16, and slower than what the compiler writes.
        is_slow = q.is_cpu and (q.dtype == torch.bfloat16 or torch.compiler.is_compiling())
        if self.pattern.is_hooked or is_slow:
            return self._unfused(q, k, v, bias)
        return F.scaled_dot_product_attention(q, k, v, bias.to(q.dtype))

    def _unfused(self, q: Tensor, k: Tensor, v: Tensor, bias: Tensor) -> Tensor:
        return self.pattern((q * q.shape[-1] ** -0.5 @ k.mT + bias).softmax(-1)) @ v


def _with_separate_queries(q: Tensor, k: Tensor, v: Tensor, queries: int) -> Tensor:
    """Attention under `Causal`, with no matrix of all tokens against all."""
    if queries <= 1:
        return causal(q, k, v)
    sizes = [q.shape[2] - queries, queries]
    (q_context, q_own), (k_context, k_own), (v_context, v_own) = (
        part.split(sizes, 2) for part in (q, k, v)
    )
    q_own = q_own * q.shape[-1] ** -0.5
    scores = torch.cat([q_own @ k_context.mT, (q_own * k_own).sum(-1, keepdim=True)], -1)
    weights = scores.softmax(-1)  # [batch, heads, queries, context + 1]
    seen = weights[..., :-1] @ v_context + weights[..., -1:] * v_own
    return torch.cat([causal(q_context, k_context, v_context), seen], 2)


def causal(q: Tensor, k: Tensor, v: Tensor, stride: int = 1) -> Tensor:
    """Each token sees itself and those before it. `q` holds every `stride`th token."""
    is_slow = q.dtype == torch.bfloat16 and q.is_cpu  # the fused kernel's backward pass
    is_fused = not is_slow or k.shape[2] > MOST_UNFUSED_TOKENS
    if is_fused and stride == 1:
        return F.scaled_dot_product_attention(q, k, v, is_causal=True)
    future = q.new_full((k.shape[2], k.shape[2]), -torch.inf).triu(1)[::stride]
    if is_fused:
        return F.scaled_dot_product_attention(q, k, v, future)
    shape, scale = q.shape[:2], q.shape[-1] ** -0.5
    q, k, v = (part.flatten(0, 1) for part in (q, k, v))
    bands, end = [], 0
    for some, bias in zip(q.split(BAND // stride, 1), future.split(BAND // stride), strict=True):
        end += len(bias) * stride
        scores = torch.baddbmm(bias[:, :end], some, k[:, :end].mT, alpha=scale)
        bands.append(scores.softmax(-1) @ v[:, :end])
    return torch.cat(bands, 1).unflatten(0, shape)
