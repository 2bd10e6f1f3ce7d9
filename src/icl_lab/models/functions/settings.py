"""The `model` section of a run file, for families of functions."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, Literal, Self

from pydantic import Field, model_validator

from icl_lab.data.points import MAX_POINTS, PointData
from icl_lab.models.functions.decoder import Decoder
from icl_lab.models.functions.layouts import LAYOUTS
from icl_lab.models.functions.set_transformer import SetTransformer
from icl_lab.models.settings import ModelSettings, check_shape


class TransformerModel(ModelSettings):
    width: int = Field(64, ge=1, description="The width of the residual stream.")
    layers: int = Field(4, ge=1, le=256, description="Transformer blocks.")
    heads: int = Field(2, ge=1, description="Attention heads in a layer. They divide the width.")

    @model_validator(mode="after")
    def _check_shape(self) -> Self:
        check_shape(self.width, self.heads, self.layers)
        return self


class FunctionModel(TransformerModel):
    has_patterns = True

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
        description="In models that have positions: how many points, if over `data.points`.",
    )

    @classmethod
    def defaults_for(cls, values: Mapping[str, Any]) -> dict[str, Any]:
        is_gpt2 = values.get("kind") == "gpt2"
        return {"layout": "interleaved", "position_init": "random"} if is_gpt2 else {}

    def unused(self) -> set[str]:
        if not self.has_positions:
            return {"position_init", "positions"}
        return set() if self.positions else {"positions"}

    @property
    def has_positions(self) -> bool:
        """Paired tokens need no positions, and without them a context may have any length."""
        return self.kind == "gpt2" or self.layout != "paired"

    def longest_context(self, data: PointData) -> int | None:
        return (self.positions or data.points) - 1 if self.has_positions else None

    @property
    def label(self) -> str:
        return f"{self.kind}, {self.layout}, {self.width} wide, {self.layers}×{self.heads}"

    def build(self, data: PointData, blueprint: Path | None = None) -> Decoder:
        return Decoder(self, data)

    def cost(self, data: PointData, points: int, queries: int) -> float:
        context = points * LAYOUTS[self.layout].tokens_per_point
        # A head's softmax takes about as long as 32 more dimensions of its matrix products.
        attention = 4 * context * (self.width + 32 * self.heads)
        return self.layers * (context + queries) * (24 * self.width**2 + attention)


class SetModel(TransformerModel):
    training = {
        "batch_size": 16,
        "lr": 0.01,
        "muon_lr": 0.015,
        "weight_decay": 0.1,
        "warmup_steps": 10,
        "decay_share": 0.9,
        "precision": "fp32",  # at this width, bf16 is no faster
    }

    kind: Literal["set"] = Field(
        "set",
        description="Reads its context in no order, a token a point, by linear attention. It is "
        "not causal, and learns far sooner than a decoder.",
    )
    query_share: float = Field(
        0.4,
        ge=0,
        lt=1,
        description="In training, this share of each context is shown without labels, as more "
        "queries. The model is never told a context's length, so its probabilities are calibrated "
        "only near the length that is left.",
    )

    @classmethod
    def defaults_for(cls, values: Mapping[str, Any]) -> dict[str, Any]:
        return {"width": 32}

    @property
    def label(self) -> str:
        shown = f"trained on {1 - self.query_share:.0%} of a context"
        return f"set, {self.width} wide, {self.layers}×{self.heads}, {shown}"

    def trained_context(self, points: int) -> int:
        return max(min(1, points), round((1 - self.query_share) * points))

    def build(self, data: PointData, blueprint: Path | None = None) -> SetTransformer:
        return SetTransformer(self, data)

    def cost(self, data: PointData, points: int, queries: int) -> float:
        return self.layers * (points + queries) * (20 + 4 / self.heads) * self.width**2
