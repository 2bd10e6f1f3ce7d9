"""The causal model of points, with the defaults and first weights that suit items."""

from pathlib import Path
from typing import Literal

from pydantic import Field
from torch import nn

from icl_lab.core.task import Task
from icl_lab.models.points.decoder import DecoderModel
from icl_lab.models.transformer import CausalTransformer
from icl_lab.tasks.items.data import ItemPrompts

EMBEDDING_SPREAD = 0.5


class ItemModel(DecoderModel):
    prompt_type = ItemPrompts

    layers: int = Field(2, ge=1, le=256, description="The number of blocks.")
    layout: Literal["paired", "interleaved", "shared"] = Field(
        "interleaved",
        description="How items become tokens. With `paired`, a token holds the item before it too, "
        "so the model needs no previous-token head.",
    )

    @property
    def usual_encoding(self) -> str:
        is_tuned_in_two_tokens = self.kind == "tuned" and self.layout != "paired"
        return "rotary" if is_tuned_in_two_tokens else super().usual_encoding

    def build(self, data: Task, blueprint: Path | None = None) -> CausalTransformer:
        """Build the decoder with larger embeddings. An item or a label has a length of 1, where
        torch's initial weights expect each of its numbers to be of that size."""
        network = super().build(data)
        for weight in network.codec.parameters():
            nn.init.normal_(weight, std=EMBEDDING_SPREAD if weight.ndim == 2 else 0)
        return network
