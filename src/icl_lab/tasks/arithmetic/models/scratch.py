"""The settings of the two models that learn arithmetic from scratch."""

from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import Field, model_validator
from torch import nn

from icl_lab.config.settings import Neutral
from icl_lab.errors import InputError
from icl_lab.models.backbone import Backbone
from icl_lab.models.settings import check_shape
from icl_lab.models.stack import MIXERS, MLP, SOFTMAX, Mlp, StackSettings
from icl_lab.models.transformer import CausalTransformer, Transformer
from icl_lab.tasks.arithmetic.data import ArithmeticData
from icl_lab.tasks.arithmetic.models.codec import MAX_CONTEXT, DigitCodec, slot_table
from icl_lab.tasks.arithmetic.models.encoder_decoder import EncoderDecoder
from icl_lab.tasks.arithmetic.models.settings import ArithmeticModel
from icl_lab.tasks.arithmetic.models.spelling import spelling_of
from icl_lab.tasks.arithmetic.task_sets import TaskSet

DigitOrder = Literal["lowest_first", "highest_first"]


class ScratchModel(StackSettings, ArithmeticModel):
    is_default = True
    training = {"steps": 4000, "batch_size": 64, "muon_lr": 0.01, "weight_decay": 0.05}

    kind: Literal["encoder_decoder", "decoder"] = "encoder_decoder"
    layout: Literal["examples", "columns", "symbols"] = Field(
        "examples",
        description="What a token holds: a whole example, which only an encoder can read; one "
        "decimal place of all its numbers, with the two places before; or one digit or word. "
        "`decoder` makes `columns` the default.",
    )
    layers: int = Field(3, ge=1, le=256, description="Blocks of the encoder, or of `decoder`.")
    decoder_layers: int = Field(
        2, ge=1, le=256, description="`encoder_decoder` only. Its decoder's blocks."
    )
    heads: int = Field(
        4, ge=1, description="The heads in each layer. Their number must divide the width."
    )
    mlp: Annotated[Mlp, Neutral("gated")] = Field(
        "gated", description=f"{MLP} A gated one learns products much sooner."
    )
    digit_order: Annotated[DigitOrder, Neutral("lowest_first")] = Field(
        "lowest_first",
        description="The order of z's digits, in the context and in the answer. Carries travel up "
        "from the lowest. The paper's text starts with the highest.",
    )

    @classmethod
    def defaults_for(cls, values: Mapping[str, Any]) -> dict[str, Any]:
        return {"layout": "columns", "layers": 4} if values.get("kind") == "decoder" else {}

    def unused(self) -> set[str]:
        return super().unused() | ({"decoder_layers"} if self.kind == "decoder" else set())

    @model_validator(mode="after")
    def _check_shape(self) -> Self:
        if self.kind == "decoder" and self.layout == "examples":
            raise InputError(
                "a decoder writes z a symbol a token: take the layout columns or symbols"
            )
        if self.position_encoding == "learned":
            raise InputError(
                "a token of arithmetic always has a learned place in its example: take the "
                "position_encoding rotary, relative or none for its place in the prompt"
            )
        if self.kind == "encoder_decoder":
            is_softmax = all(MIXERS[name] is MIXERS[SOFTMAX] for name in self.mixer)
            if not is_softmax or self.conv or self.encoding != "none":
                raise InputError(
                    "mixer, conv and position_encoding are for causal models: take the kind decoder"
                )
            check_shape(self.width, self.heads, self.layers + self.decoder_layers)
        return self

    @property
    def label(self) -> str:
        shape = self.shape_label
        if self.kind == "encoder_decoder":
            shape = f"{self.width} wide, ({self.layers}+{self.decoder_layers})×{self.heads}"
        order = ", highest digit first" if self.digit_order == "highest_first" else ""
        return f"{self.kind}, {self.layout}{order}, {shape}{self.stack_label}"

    def context_tokens(self, data: ArithmeticData) -> int:
        spelling = spelling_of(data, self.digit_order)
        return data.shots * len(slot_table(self.layout, data.variables, spelling))

    def state_size(self, data: ArithmeticData) -> int | None:
        if self.kind == "decoder":
            return super().state_size(data)
        # Keys and values of the context and EOS, in the encoder and in cross-attention.
        depth = (self.layers + self.decoder_layers) * self.loops
        return 2 * self.width * (self.context_tokens(data) + 1) * depth

    def cost(self, data: ArithmeticData, points: int, queries: int) -> float:
        spelling = spelling_of(data, self.digit_order)
        tokens = (points + queries) * len(slot_table(self.layout, data.variables, spelling))
        written = 0 if self.kind == "decoder" else self.decoder_layers * queries * spelling.z_places
        return self.stack_cost(tokens, 1) * (tokens + 1.5 * written / self.layers)

    def check_tasks(self, data: ArithmeticData, tasks: TaskSet) -> None:
        if data.notation == "words" and self.digit_order == "highest_first":
            raise InputError("model.digit_order would have no effect: words have their own order")
        (lowest, highest), room = data.z_range(tasks), spelling_of(data).z_range
        if lowest < room[0] or highest > room[1]:
            raise InputError(
                f"these tasks give z from {lowest} to {highest}, which is too long for this model: "
                f"its training tasks leave it room for {room[0]} to {room[1]}"
            )

    def check_test(self, data: ArithmeticData, tested: ArithmeticData) -> None:
        if tested.digits > data.digits:
            raise InputError(f"digits is {tested.digits}, and the model has room for {data.digits}")
        room = spelling_of(data).z_range
        for lowest, highest in map(tested.z_range, filter(None, [tested, tested.test_tasks])):
            if lowest < room[0] or highest > room[1]:
                raise InputError(
                    f"the test gives z from {lowest} to {highest}, and the model has room for "
                    f"{room[0]} to {room[1]}"
                )

    def longest_context(self, data: ArithmeticData) -> int:
        return MAX_CONTEXT

    def state_layers(self, data: ArithmeticData) -> dict[str, tuple[int, ...]]:
        states = dict.fromkeys(["eos", "mean"], tuple(range(self.layers * self.loops + 1)))
        if self.kind == "encoder_decoder":
            states["decoder"] = tuple(range(self.decoder_layers * self.loops + 1))
        return states

    def build(self, data: ArithmeticData, blueprint: Path | None = None) -> Transformer:
        spelling = spelling_of(data, self.digit_order)
        codec = DigitCodec(data, spelling, self.layout, self.width, self.heads)
        can_be_graphed = self.can_be_graphed and data.notation != "words"  # spelled on the host
        new_layers = partial(self._backbone, self.mixer_by_layer)
        if self.kind == "decoder":
            out = nn.Linear(self.width, spelling.symbols)
            return CausalTransformer(
                data, codec, None, new_layers(), out, can_be_graphed=can_be_graphed
            )
        new_decoder = partial(self._backbone, [SOFTMAX] * self.decoder_layers, reads_encoder=True)
        return EncoderDecoder(data, codec, new_layers, new_decoder, can_be_graphed)

    def _backbone(self, mixers: Sequence[str], reads_encoder: bool = False) -> Backbone:
        blocks = Backbone([], self.loops)
        for name in mixers:
            mixer = self.new_mixer(name, one_qkv=False)
            cross = self.new_mixer(SOFTMAX, one_qkv=False) if reads_encoder else None
            blocks.append(self.new_block(mixer, cross=cross).start_as_identity())
        return blocks
