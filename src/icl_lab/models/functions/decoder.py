"""The decoder-only transformer, as GPT-2 or in its tuned form."""

from typing import TYPE_CHECKING

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from icl_lab.data.points import PointData
from icl_lab.models.functions.attention import attend, causal, plain_bias
from icl_lab.models.functions.layouts import LAYOUTS, position_embedding
from icl_lab.models.functions.transformer import Transformer
from icl_lab.models.projections import by_head, projections
from icl_lab.models.sites import Site, attention_pattern

if TYPE_CHECKING:
    from icl_lab.models.functions.settings import FunctionModel

# Tokens. To thin them takes a mask, whose memory is quadratic, and which slows a GPU's kernel.
MOST_THINNED = 1024


class Block(nn.Module):
    def __init__(self, settings: "FunctionModel") -> None:
        super().__init__()
        width, is_gpt2 = settings.width, settings.kind == "gpt2"
        self.head_count = settings.heads
        self.attention_norm = nn.LayerNorm(width, elementwise_affine=is_gpt2)
        self.qkv = nn.Linear(width, 3 * width, bias=is_gpt2)
        self.pattern = Site()  # [batch, heads, tokens, seen tokens]
        self.heads = Site()  # [batch, tokens, heads, head width]
        self.mix = nn.Linear(width, width, bias=is_gpt2)
        self.mlp_norm = nn.LayerNorm(width, elementwise_affine=is_gpt2)
        self.up = nn.Linear(width, 4 * width, bias=is_gpt2)
        self.gelu_form = "tanh" if is_gpt2 else "none"
        self.down = nn.Linear(4 * width, width, bias=is_gpt2)
        self.residual = Site()  # [batch, tokens, width]

        if is_gpt2:
            for linear in (self.qkv, self.mix, self.up, self.down):
                depth = 2 * settings.layers if linear in (self.mix, self.down) else 1
                nn.init.normal_(linear.weight, std=0.02 * depth**-0.5)
                nn.init.zeros_(linear.bias)
        else:
            nn.init.zeros_(self.mix.weight)
            nn.init.zeros_(self.down.weight)

    def forward(self, h: Tensor, queries: int, stride: int = 1) -> Tensor:
        """With one query, it can go on with every `stride`th token alone."""
        parts = projections(self.qkv, self.attention_norm(h), 3)
        q, k, v = (by_head(part, self.head_count) for part in parts)
        if stride > 1:
            h, heads = h[:, ::stride], causal(q[:, :, ::stride], k, v, stride)
        elif self.pattern.is_hooked:
            bias = plain_bias(h.shape[1], queries, h.device)
            heads = self.pattern(attention_pattern(q, k, bias)) @ v
        else:
            heads = attend(q, k, v, queries)
        h = h + self.mix(self.heads(heads.transpose(1, 2)).flatten(2))
        return self.residual(h + self.down(self._gelu(self.up(self.mlp_norm(h)))))

    def _gelu(self, h: Tensor) -> Tensor:
        # On a CPU the tanh form is thrice as slow as the exact one. They differ by under 0.0005,
        # which is no more than bf16 rounds a value of 1/8.
        is_coarse = h.is_cpu and h.dtype == torch.bfloat16
        return F.gelu(h, approximate="none" if is_coarse else self.gelu_form)


class Decoder(Transformer):
    settings: "FunctionModel"

    def __init__(self, settings: "FunctionModel", data: PointData) -> None:
        super().__init__(settings, data)
        self.layout = LAYOUTS[settings.layout](data.dim, settings.width)
        self.tokens_per_point = self.layout.tokens_per_point
        if self.longest_context is not None:
            count = (self.longest_context + 1) * self.tokens_per_point
            self.positions = position_embedding(count, settings.width, settings.position_init)
        self.layers = nn.ModuleList(Block(settings) for _ in range(settings.layers))
        self.norm = nn.LayerNorm(settings.width, elementwise_affine=settings.kind == "gpt2")
        self.out = nn.Linear(settings.width, 1)

    def forward(self, x: Tensor, y: Tensor, queries: Tensor) -> Tensor:
        self.check_prompt(x, y, queries)
        if not self.is_regression and self.settings.layout != "interleaved":
            y = 2 * y - 1  # which leaves 0 to mean no label
        h = self.layout(x, y, queries)
        context_tokens = h.shape[1] - queries.shape[1]
        if self.settings.has_positions:  # every query stands right after the context
            places = torch.arange(h.shape[1], device=h.device).clamp_max(context_tokens)
            h = h + self.positions(places)
        h = self.embedding(h.to(x.dtype))  # the residual stream stays in fp32 under autocast
        may_thin = queries.shape[1] == 1 and h.is_cpu and h.shape[1] <= MOST_THINNED
        for layer in self.layers:
            is_thinned = may_thin and self.may_skip_tokens(layer)
            h = layer(h, queries.shape[1], self.tokens_per_point if is_thinned else 1)
        logits: Tensor = self.out(self.norm(h))[..., 0]
        if is_thinned:
            return logits
        at_x = logits[:, : context_tokens : self.tokens_per_point]
        return torch.cat([at_x, logits[:, context_tokens:]], 1)
