"""The decoder-only transformer, as GPT-2 or in its tuned form."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, Literal

import torch
from pydantic import Field
from torch import Tensor, nn

from icl_lab.core.prompts import MAX_POINTS
from icl_lab.core.task import Task
from icl_lab.errors import InputError
from icl_lab.models.mixers.base import Causal
from icl_lab.models.mixers.softmax import SoftmaxAttention
from icl_lab.models.points.layouts import LAYOUTS, position_embedding
from icl_lab.models.points.transformer import Transformer
from icl_lab.models.stack import StackSettings

# Above this many tokens, skipping the label tokens in the last block costs more than it saves:
# it takes a mask, whose memory is quadratic. On a GPU the mask always slows the kernel.
MOST_TOKENS_TO_SKIP_IN = 1024


class DecoderModel(StackSettings):
    kind: Literal["tuned", "gpt2"] = Field(
        "tuned",
        description="`gpt2`: GPT-2 without dropout. `tuned`: the same blocks without biases or "
        "gains, whose output projections start at zero.",
    )
    layout: Literal["paired", "interleaved", "shared"] = Field(
        "paired",
        description="How points become tokens. `shared` is `interleaved` with one embedding for "
        "x and y. `gpt2` makes `interleaved` the default.",
    )
    position_init: Literal["sinusoidal", "random"] = Field(
        "sinusoidal",
        description="Where learned positions start, in models that have them. From sinusoids, "
        "a previous-token head forms much sooner. `gpt2` makes `random` the default.",
    )
    positions: int | None = Field(
        None,
        ge=1,
        le=MAX_POINTS,
        description="With learned positions: how many points, if over `data.points`.",
    )

    @classmethod
    def defaults_for(cls, values: Mapping[str, Any]) -> dict[str, Any]:
        if values.get("kind") != "gpt2":
            return {}
        if values.get("position_encoding", "auto") in ("auto", "learned"):
            return {"layout": "interleaved", "position_init": "random"}
        return {"layout": "interleaved"}

    def unused(self) -> set[str]:
        if not self.has_positions:
            return super().unused() | {"position_init", "positions"}
        return super().unused() | (set() if self.positions else {"positions"})

    @property
    def usual_encoding(self) -> str:
        """Paired tokens need no positions."""
        return "learned" if self.kind == "gpt2" or self.layout != "paired" else "none"

    @property
    def has_positions(self) -> bool:
        """Learned ones. Without them a context may have any length."""
        return self.encoding == "learned"

    def context_tokens(self, data: Task) -> int:
        return data.context_points * LAYOUTS[self.layout].tokens_per_point

    def longest_context(self, data: Task) -> int | None:
        if not self.has_positions:
            return None
        return self.positions - 1 if self.positions else data.context_points

    def check_settings(self, data: Task) -> None:
        if self.positions and self.positions < (points := data.context_points + data.queries):
            raise InputError(f"model.positions is {self.positions}, and a prompt has {points}")

    @property
    def form(self) -> str:
        return self.layout

    @property
    def label(self) -> str:
        return f"{self.kind}, {self.layout}, {self.shape_label}{self.stack_label}"

    def build(self, data: Task, blueprint: Path | None = None) -> "Decoder":
        return Decoder(self, data)

    def cost(self, data: Task, points: int, queries: int) -> float:
        context = points * LAYOUTS[self.layout].tokens_per_point
        return self.stack_cost(context, context + queries)


def _gpt2_blocks(settings: DecoderModel) -> nn.ModuleList:
    """GPT-2's first weights. Other mixers than softmax keep their own, but for their output."""
    blocks = nn.ModuleList()
    for name in settings.mixer_by_layer:
        mixer = settings.new_mixer(name, bias=True)
        block = settings.new_block(mixer, as_gpt2=True)
        into_stream = 0.02 * (2 * settings.layers) ** -0.5
        spreads = {mixer.qkv: 0.02} if isinstance(mixer, SoftmaxAttention) else {}
        spreads[mixer.mix] = into_stream
        if block.has_mlp:
            spreads |= {block.up: 0.02, block.down: into_stream}
        for linear, spread in spreads.items():
            nn.init.normal_(linear.weight, std=spread)
            if linear.bias is not None:
                nn.init.zeros_(linear.bias)
        blocks.append(block)
    return blocks


class Decoder(Transformer):
    def __init__(self, settings: DecoderModel, task: Task) -> None:
        super().__init__(settings, task)
        self.layout = LAYOUTS[settings.layout](task.dim, self.labels.width, settings.width)
        self.tokens_per_point = self.layout.tokens_per_point
        if self.longest_context is not None:
            count = (self.longest_context + 1) * self.tokens_per_point
            self.positions = position_embedding(count, settings.width, settings.position_init)
        self.layers = _gpt2_blocks(settings) if settings.kind == "gpt2" else settings.blocks()
        self.can_be_graphed = settings.can_be_graphed
        self.norm = nn.LayerNorm(settings.width, elementwise_affine=settings.kind == "gpt2")
        self.out = nn.Linear(settings.width, self.labels.width)

    def forward(self, x: Tensor, y: Tensor, queries: Tensor) -> Tensor:
        self.check_prompt(x, y, queries)
        h = self.layout(x, self.labels.encode(y, self.layout.signs_labels), queries)
        context_tokens = h.shape[1] - queries.shape[1]
        if self.longest_context is not None:  # every query stands right after the context
            places = torch.arange(h.shape[1], device=h.device).clamp_max(context_tokens)
            h = h + self.positions(places)
        h = self.embedding(h.to(x.dtype))  # the residual stream stays in fp32 under autocast
        may_skip = queries.shape[1] == 1 and h.is_cpu and h.shape[1] <= MOST_TOKENS_TO_SKIP_IN
        for layer in self.layers:
            skips = may_skip and self.may_skip_tokens(layer)
            h = layer(h, Causal(queries.shape[1], self.tokens_per_point if skips else 1))
        outputs: Tensor = self.out(self.norm(h)).squeeze(-1)
        if skips:
            return outputs
        at_x = outputs[:, : context_tokens : self.tokens_per_point]
        return torch.cat([at_x, outputs[:, context_tokens:]], 1)
