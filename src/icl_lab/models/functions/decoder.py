"""The decoder-only transformer, as GPT-2 or in its tuned form."""

from typing import TYPE_CHECKING

import torch
from torch import Tensor, nn

from icl_lab.data.points import PointData
from icl_lab.errors import InputError
from icl_lab.models.functions.attention import attend, plain_bias
from icl_lab.models.functions.layouts import LAYOUTS, position_embedding
from icl_lab.models.functions.outputs import PointNetwork
from icl_lab.models.sites import Place, Site, attention_pattern, places_in

if TYPE_CHECKING:
    from icl_lab.models.functions.settings import FunctionModel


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
        self.gelu = nn.GELU("tanh" if is_gpt2 else "none")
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

    def forward(self, h: Tensor, queries: int) -> Tensor:
        qkv = self.qkv(self.attention_norm(h)).unflatten(-1, (3, self.head_count, -1))
        q, k, v = (part.transpose(1, 2) for part in qkv.unbind(2))
        if self.pattern.is_hooked:
            bias = plain_bias(h.shape[1], queries, h.device)
            heads = self.pattern(attention_pattern(q, k, bias)) @ v
        else:
            heads = attend(q, k, v, queries)
        h = h + self.mix(self.heads(heads.transpose(1, 2)).flatten(2))
        return self.residual(h + self.down(self.gelu(self.up(self.mlp_norm(h)))))


class Decoder(PointNetwork):
    def __init__(self, settings: "FunctionModel", data: PointData) -> None:
        super().__init__(data)
        self.settings, points = settings, settings.positions or data.points
        self.layout = LAYOUTS[settings.layout](data.dim, settings.width)
        self.longest_context = points - 1 if settings.has_positions else None
        if settings.has_positions:
            count = points * self.layout.tokens_per_point
            self.positions = position_embedding(count, settings.width, settings.position_init)
        self.embedding = Site()  # [batch, tokens, width]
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
        for layer in self.layers:
            h = layer(h, queries.shape[1])
        logits = self.out(self.norm(h))[..., 0]
        at_x = logits[:, : context_tokens : self.layout.tokens_per_point]
        return torch.cat([at_x, logits[:, context_tokens:]], 1)

    def pass_shape(self, points: int, queries: int) -> tuple[int, int]:
        budget = self.tokens_in_pass()
        tokens = points * self.layout.tokens_per_point + min(queries, budget)
        return max(1, budget // max(tokens, 1)), budget

    def places(self, points: int) -> list[Place]:
        stream = ["embedding", *(f"layers.{index}.residual" for index in range(len(self.layers)))]
        end = points * self.layout.tokens_per_point
        return places_in(stream, context=slice(end), queries=slice(end, None))

    def check_prompt(self, x: Tensor, y: Tensor, queries: Tensor) -> None:
        points = x.shape[1]
        if self.longest_context is not None and points > self.longest_context:
            raise InputError(
                f"a context of {points} points is too long: "
                f"this model has positions for {self.longest_context}"
            )

    def hidden_matrices(self) -> list[nn.Parameter]:
        return [weight for weight in self.layers.parameters() if weight.ndim == 2]
