"""The `model` section of a run file, for arithmetic learned from scratch."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, Literal, Self

from pydantic import Field, model_validator

from icl_lab.data.arithmetic import ArithmeticData
from icl_lab.data.tasks import TaskSet
from icl_lab.errors import InputError
from icl_lab.models.arithmetic.layouts import slot_table
from icl_lab.models.arithmetic.scratch import DecoderOnly, EncoderDecoder, Scratch
from icl_lab.models.arithmetic.spelling import spelling_of
from icl_lab.models.settings import ModelSettings, check_shape


class ScratchModel(ModelSettings):
    training = {"steps": 4000, "batch_size": 64, "muon_lr": 0.01, "weight_decay": 0.05}
    has_patterns = True

    kind: Literal["encoder_decoder", "decoder"] = "encoder_decoder"
    layout: Literal["examples", "columns", "symbols"] = Field(
        "examples",
        description="What a token holds: a whole example, which only an encoder can read; one "
        "decimal place of all its numbers, with the two places before; or one digit or word. "
        "`decoder` makes `columns` the default.",
    )
    width: int = Field(64, ge=1, description="The width of the residual stream.")
    layers: int = Field(3, ge=1, le=256, description="Blocks of the encoder, or of `decoder`.")
    decoder_layers: int = Field(
        2, ge=1, le=256, description="`encoder_decoder` only. Its decoder's blocks."
    )
    heads: int = Field(4, ge=1, description="Attention heads in a layer. They divide the width.")
    digit_order: Literal["lowest_first", "highest_first"] = Field(
        "lowest_first",
        description="The order of z's digits, in the context and in the answer. Carries travel up "
        "from the lowest. The paper's text starts with the highest.",
    )

    @classmethod
    def defaults_for(cls, values: Mapping[str, Any]) -> dict[str, Any]:
        return {"layout": "columns", "layers": 4} if values.get("kind") == "decoder" else {}

    def unused(self) -> set[str]:
        keys = {"decoder_layers"} if self.kind == "decoder" else set()
        return keys | {"digit_order"} if self.digit_order == "lowest_first" else keys

    @model_validator(mode="after")
    def _check_shape(self) -> Self:
        if self.kind == "decoder" and self.layout == "examples":
            raise InputError(
                "a decoder writes z a symbol a token: take the layout columns or symbols"
            )
        check_shape(self.width, self.heads, self.layers + self.decoder_layers)
        return self

    @property
    def label(self) -> str:
        layers = self.layers if self.kind == "decoder" else f"({self.layers}+{self.decoder_layers})"
        order = ", highest digit first" if self.digit_order == "highest_first" else ""
        return f"{self.kind}, {self.layout}{order}, {self.width} wide, {layers}×{self.heads}"

    def cost(self, data: ArithmeticData, points: int, queries: int) -> float:
        spelling = spelling_of(data, self.digit_order)
        tokens = (points + queries) * len(slot_table(self.layout, data.dim, spelling))
        written = 0 if self.kind == "decoder" else self.decoder_layers * queries * spelling.z_places
        attention = 4 * tokens * (self.width + 32 * self.heads)
        return (self.layers * tokens + 1.5 * written) * (24 * self.width**2 + attention)

    def check(self, data: ArithmeticData, tasks: TaskSet) -> None:
        if data.notation == "words" and self.digit_order == "highest_first":
            raise InputError("model.digit_order would have no effect: words have their own order")
        (lowest, highest), room = data.z_range(tasks), spelling_of(data).z_range
        if lowest < room[0] or highest > room[1]:
            raise InputError(
                f"these tasks give z from {lowest} to {highest}, which is too long for this model: "
                f"its training tasks leave it room for {room[0]} to {room[1]}"
            )

    def readable_layers(self) -> int:
        return self.layers

    def decoder_depth(self) -> int:
        return 0 if self.kind == "decoder" else self.decoder_layers

    def build(self, data: ArithmeticData, blueprint: Path | None = None) -> Scratch:
        return (DecoderOnly if self.kind == "decoder" else EncoderDecoder)(self, data)
