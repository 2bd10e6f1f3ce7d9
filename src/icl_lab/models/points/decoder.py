"""The settings of the causal model of points, as GPT-2 or in its tuned form."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, Literal

from pydantic import Field
from torch import nn

from icl_lab.core.prompts import MAX_POINTS
from icl_lab.core.spaces import LabelSpace
from icl_lab.core.task import Task
from icl_lab.errors import InputError
from icl_lab.models.backbone import Backbone
from icl_lab.models.mixers.softmax import SoftmaxAttention
from icl_lab.models.points.codecs import LAYOUTS
from icl_lab.models.stack import StackSettings
from icl_lab.models.transformer import CausalTransformer, position_embedding


class DecoderModel(StackSettings):
    is_default = True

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
        description="With learned positions: how many points the model has positions for, if more "
        "than `data.points`.",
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
        """Learned positions, except for the tuned model's paired tokens, which need none."""
        return "learned" if self.kind == "gpt2" or self.layout != "paired" else "none"

    @property
    def has_positions(self) -> bool:
        """Whether the model has learned positions. Without them a context may have any length."""
        return self.encoding == "learned"

    def context_tokens(self, data: Task) -> int:
        return data.context_points * LAYOUTS[self.layout].tokens_per_point

    def longest_context(self, data: Task) -> int | None:
        if not self.has_positions:
            return None
        return self.positions - 1 if self.positions else data.context_points

    def check_settings(self, data: Task) -> None:
        if self.positions and self.positions < (points := data.prompt_length):
            raise InputError(f"model.positions is {self.positions}, and a prompt has {points}")

    @property
    def form(self) -> str:
        return self.layout

    @property
    def label(self) -> str:
        return f"{self.kind}, {self.layout}, {self.shape_label}{self.stack_label}"

    def build(self, data: Task, blueprint: Path | None = None) -> CausalTransformer:
        assert isinstance(data.y_space, LabelSpace)
        longest, is_gpt2, positions = self.longest_context(data), self.kind == "gpt2", None
        codec = LAYOUTS[self.layout](data.x_space.dim, data.y_space, self.width, longest)
        if longest is not None:
            count = (longest + 1) * codec.tokens_per_point
            positions = position_embedding(count, self.width, self.position_init)
        layers = _gpt2_blocks(self) if is_gpt2 else self.blocks()
        out = nn.Linear(self.width, codec.labels.width)
        return CausalTransformer(
            data,
            codec,
            positions,
            layers,
            out,
            affine_norm=is_gpt2,
            can_be_graphed=self.can_be_graphed,
        )

    def cost(self, data: Task, points: int, queries: int) -> float:
        context = points * LAYOUTS[self.layout].tokens_per_point
        return self.stack_cost(context, context + queries)


def _gpt2_blocks(settings: DecoderModel) -> Backbone:
    """Build blocks with GPT-2's initial weights. Other mixers than softmax keep their own, but for
    the output projection."""
    blocks = Backbone([], settings.loops)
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
