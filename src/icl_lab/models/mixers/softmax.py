"""Softmax attention. Its matrix of weights is materialised only where a fused kernel cannot
serve."""

from typing import Self

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from icl_lab.models.mixers.base import (
    Biased,
    Causal,
    Mixer,
    MixerSpec,
    Structure,
    by_head,
    projections,
)
from icl_lab.models.mixers.positions import RelativePositions, rotate
from icl_lab.models.sites import QKVSites, Site, is_watched

BAND = 128  # tokens. Shorter bands skip more masked scores, in more calls
# Every band's weights are kept for the backward pass, so memory grows with the tokens' square.
MAX_TOKENS_IN_BANDS = 1024


class SoftmaxAttention(Mixer):
    name = "softmax"
    position_encodings = ("rotary", "relative")
    can_be_graphed = True

    qkv_sites: QKVSites  # q and k after any rotation, as the scores take them

    def __init__(
        self,
        width: int,
        heads: int,
        bias: bool = False,
        one_qkv: bool = True,
        positions: str = "none",
    ) -> None:
        """Make the projections. Without `one_qkv`, the queries have a matrix of their own, as
        cross-attention needs."""
        super().__init__()
        self.head_count, self.one_qkv = heads, one_qkv
        if one_qkv:
            self.qkv = nn.Linear(width, 3 * width, bias)
        else:
            self.q, self.kv = nn.Linear(width, width, bias), nn.Linear(width, 2 * width, bias)
        self.qkv_sites = QKVSites.new()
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
        return 2 * spec.width * context_tokens  # the cached keys and values

    def forward(self, h: Tensor, structure: Structure) -> Tensor:
        if isinstance(structure, Biased):  # in an encoder-decoder
            seen = h if structure.seen is None else structure.seen
            q, k, v = self.qkv_sites.through(*self._project(h, seen))
            return self.join(self._attend(q, k, v, structure.bias))

        assert isinstance(structure, Causal)
        q, k, v = self._project(h, h)
        tokens = h.shape[1]
        if self.rotary:
            positions = structure.positions(tokens, h.device)
            q, k = rotate(q, positions), rotate(k, positions)
        q, k, v = self.qkv_sites.through(q, k, v)

        # The plain path: a matrix of all tokens against all says which may see which.
        has_own_rule = structure.bias is not None or structure.query_tokens > 1
        if has_own_rule or self.relative is not None or is_watched(self.pattern):
            bias = structure.as_bias(tokens, h.device)
            if self.relative is not None:
                bias = bias + self.relative(q, structure.positions(tokens, h.device))
            return structure.kept(self.join(self._attend(q, k, v, bias)))

        # The same result without that matrix.
        if structure.queries > 1:
            return self.join(_with_separate_queries(q, k, v, structure.queries))
        return self.join(causal(q[:, :, :: structure.stride], k, v, structure.stride))

    def is_bare(self, structure: Structure) -> bool:
        """Return whether this is ordinary causal attention, with no biases or positions."""
        has_extras = self.mix.bias is not None or self.rotary or self.relative is not None
        return self.one_qkv and not has_extras and structure.is_plainly_causal

    def _project(self, h: Tensor, seen: Tensor) -> list[Tensor]:
        """Return q from `h`, and k and v from `seen`, each [batch, heads, tokens, head width]."""
        if self.one_qkv:
            parts = projections(self.qkv, h, 3)
        else:
            parts = [self.q(h), *projections(self.kv, seen, 2)]
        return [by_head(part, self.head_count) for part in parts]

    def _attend(self, q: Tensor, k: Tensor, v: Tensor, bias: Tensor) -> Tensor:
        # On a CPU the fused kernel is slower in bf16, and slower than what the compiler writes.
        fused_is_slow = q.is_cpu and (q.dtype == torch.bfloat16 or torch.compiler.is_compiling())
        if is_watched(self.pattern) or self.relative is not None or fused_is_slow:
            scores = q * q.shape[-1] ** -0.5 @ k.mT + bias  # [batch, heads, tokens, seen tokens]
            return self.pattern(scores.softmax(-1)) @ v
        return F.scaled_dot_product_attention(q, k, v, bias.to(q.dtype))


def causal(q: Tensor, k: Tensor, v: Tensor, stride: int = 1) -> Tensor:
    """Let each token attend to itself and those before it. `q` holds every `stride`th token."""
    if q.is_cpu and q.dtype == torch.bfloat16 and k.shape[2] <= MAX_TOKENS_IN_BANDS:
        return _causal_in_bands_for_cpu(q, k, v, stride)
    if stride == 1:
        return F.scaled_dot_product_attention(q, k, v, is_causal=True)
    return F.scaled_dot_product_attention(q, k, v, _future_mask(k, stride))


def _with_separate_queries(q: Tensor, k: Tensor, v: Tensor, queries: int) -> Tensor:
    """Attend causally within the context. Each query sees the context and itself alone."""
    sizes = [q.shape[2] - queries, queries]
    (q_context, q_own), (k_context, k_own), (v_context, v_own) = (
        part.split(sizes, 2) for part in (q, k, v)
    )
    q_own = q_own * q.shape[-1] ** -0.5
    scores = torch.cat([q_own @ k_context.mT, (q_own * k_own).sum(-1, keepdim=True)], -1)
    weights = scores.softmax(-1)  # [batch, heads, queries, context + 1]
    seen = weights[..., :-1] @ v_context + weights[..., -1:] * v_own
    return torch.cat([causal(q_context, k_context, v_context), seen], 2)


def _future_mask(k: Tensor, stride: int) -> Tensor:
    """Return −inf where every `stride`th token would see a later one, and 0 elsewhere."""
    return k.new_full((k.shape[2], k.shape[2]), -torch.inf).triu(1)[::stride]


def _causal_in_bands_for_cpu(q: Tensor, k: Tensor, v: Tensor, stride: int) -> Tensor:
    """Compute `causal` without torch's fused kernel, whose backward pass is slow in bf16 on a CPU.
    The tokens go in bands, each against the keys up to its own end, which skips masked scores."""
    future, shape, scale = _future_mask(k, stride), q.shape[:2], q.shape[-1] ** -0.5
    q, k, v = (part.flatten(0, 1) for part in (q, k, v))
    bands, end = [], 0
    for some, bias in zip(q.split(BAND // stride, 1), future.split(BAND // stride), strict=True):
        end += len(bias) * stride
        scores = torch.baddbmm(bias[:, :end], some, k[:, :end].mT, alpha=scale)
        bands.append(scores.softmax(-1) @ v[:, :end])
    return torch.cat(bands, 1).unflatten(0, shape)
