"""The `model` section of a run file."""

from collections.abc import Mapping
from typing import Any, Literal, Self

from pydantic import Field, model_validator

from icl_lab.config.settings import Settings
from icl_lab.errors import InputError
from icl_lab.models.layouts import LAYOUTS

MAX_PARAMETERS = 2_000_000_000


class ModelSettings(Settings):
    kind: Literal["tuned", "gpt2"] = Field(
        "tuned",
        description="`gpt2`: GPT-2 without dropout. `tuned`: the same blocks without biases or "
        "gains, whose output projections start at zero.",
    )
    layout: Literal["paired", "interleaved"] = Field(
        "paired", description="How points become tokens. `gpt2` makes `interleaved` the default."
    )
    width: int = Field(64, ge=1, description="The width of the residual stream.")
    layers: int = Field(4, ge=1, le=256, description="Transformer blocks.")
    heads: int = Field(2, ge=1, description="Attention heads in a layer. They divide the width.")
    position_init: Literal["sinusoidal", "random"] = Field(
        "sinusoidal",
        description="Where learned positions start, in models that have them. From sinusoids, "
        "a previous-token head forms much sooner. `gpt2` makes `random` the default.",
    )

    @classmethod
    def defaults_for(cls, values: Mapping[str, Any]) -> dict[str, Any]:
        is_gpt2 = values.get("kind") == "gpt2"
        return {"layout": "interleaved", "position_init": "random"} if is_gpt2 else {}

    def unused(self) -> set[str]:
        return set() if self.has_positions else {"position_init"}

    @model_validator(mode="after")
    def _check_shape(self) -> Self:
        if self.width % self.heads:
            raise InputError(f"width {self.width} is not a multiple of heads {self.heads}")
        if 12 * self.layers * self.width**2 > MAX_PARAMETERS:
            raise InputError(f"this width and depth make over {MAX_PARAMETERS:,} parameters")
        return self

    @property
    def has_positions(self) -> bool:
        """Paired tokens need no positions, and without them a context may have any length."""
        return self.kind == "gpt2" or self.layout == "interleaved"

    @property
    def label(self) -> str:
        return f"{self.kind}, {self.layout}, {self.width} wide, {self.layers}×{self.heads}"

    def cost(self, points: int, queries: int) -> float:
        """Roughly the floating-point operations of one prompt's forward pass."""
        context = points * LAYOUTS[self.layout].tokens_per_point
        # A head's softmax takes about as long as 32 more dimensions of its matrix products.
        attention = 4 * context * (self.width + 32 * self.heads)
        return self.layers * (context + queries) * (24 * self.width**2 + attention)
