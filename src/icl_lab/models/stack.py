"""The keys that choose a causal model's blocks, for every kind of task."""

from dataclasses import replace
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, Field, field_serializer, model_validator

from icl_lab.config.settings import Neutral
from icl_lab.core.streams import SHARED_SEED, Stream
from icl_lab.errors import InputError
from icl_lab.models.backbone import Backbone, Block
from icl_lab.models.convolution import ShortConvolution
from icl_lab.models.mixers.base import Mixer, MixerSpec
from icl_lab.models.mixers.plugin import PluginMixer, check_plugin_mixers
from icl_lab.models.settings import Loops, ModelSettings, check_shape, loops_label
from icl_lab.plugins.discovery import classes_in
from icl_lab.plugins.record import plugins_in
from icl_lab.plugins.registry import MIXER, Registry

MIXERS = Registry[Mixer](MIXER, lambda: classes_in(Mixer, "models.mixers.*"), PluginMixer)
SOFTMAX = "softmax"
MLP_EXPANSION = {"plain": 4, "gated": 3, "none": 0}

MLP = "Each block's MLP. `plain` has a GELU, and `gated` is SwiGLU."
Mlp = Literal["plain", "gated", "none"]


class StackSettings(ModelSettings):
    """The keys that every causal model has: its shape, its mixers, its positions and its MLPs."""

    width: int = Field(64, ge=1, description="The width of the residual stream.")
    layers: int = Field(4, ge=1, le=256, description="The number of blocks.")
    loops: Loops = 1
    heads: int = Field(
        2, ge=1, description="The heads in each layer. Their number must divide the width."
    )
    mixer: Annotated[
        tuple[Annotated[str, AfterValidator(MIXERS.resolve)], ...], Neutral((SOFTMAX,))
    ] = Field(
        (SOFTMAX,),
        min_length=1,
        description="What moves information between tokens: `softmax`, `linear`, `mamba2`, "
        "`delta`, `gated_delta`, `lstm`, `gru` or your own. One name, or one for each layer.",
    )
    conv: Annotated[int, Neutral(0)] = Field(
        0, ge=0, le=64, description="The length of a causal convolution before each mixer, or 0."
    )
    position_encoding: Literal["auto", "learned", "rotary", "relative", "none"] = Field(
        "auto",
        description="`learned` is added to each token. `rotary` acts in every built-in mixer but "
        "`lstm` and `gru`, and `relative` in `softmax` alone. `auto` is the model's own choice.",
    )
    mlp: Annotated[Mlp, Neutral("plain")] = Field("plain", description=MLP)
    mlp_width: int | None = Field(
        None,
        ge=1,
        le=2**17,
        description="The MLP's hidden units. `null` is 4 times the width, or 3 times if gated.",
    )

    @field_serializer("mixer")
    def _one_name_alone(self, names: tuple[str, ...]) -> str | list[str]:
        return names[0] if len(names) == 1 else list(names)

    @model_validator(mode="after")
    def _check_stack(self) -> Self:
        check_shape(self.width, self.heads if self.has_heads else 1, self.layers)
        if len(self.mixer) not in (1, self.layers):
            raise InputError(f"mixer lists {len(self.mixer)} names for {self.layers} layers")
        if len(set(self.mixer)) == 1:  # so that both spellings are one run
            self.__dict__["mixer"] = self.mixer[:1]
        if self.conv == 1:
            raise InputError("a conv of 1 would see no other token: take 0, or 2 and over")
        if self.encoding == "rotary" and self.width // self.heads % 2:
            raise InputError(
                f"rotary positions need an even width / heads, not {self.width // self.heads}"
            )
        return self

    # What the keys resolve to

    @property
    def mixer_by_layer(self) -> tuple[str, ...]:
        return self.mixer * self.layers if len(self.mixer) == 1 else self.mixer

    @property
    def has_heads(self) -> bool:
        return any(MIXERS[name].has_heads for name in self.mixer)

    @property
    def usual_encoding(self) -> str:
        """What `position_encoding: auto` means for this model."""
        return "none"

    @property
    def encoding(self) -> str:
        """The positions that the model really has."""
        asked = self.usual_encoding if self.position_encoding == "auto" else self.position_encoding
        of_mixers = {
            encoding for name in self.mixer for encoding in MIXERS[name].position_encodings
        }
        return asked if asked == "learned" or asked in of_mixers else "none"

    @property
    def hidden_units(self) -> int:
        if self.mlp == "none":
            return 0
        return self.mlp_width or MLP_EXPANSION[self.mlp] * self.width

    @property
    def can_be_graphed(self) -> bool:
        return all(MIXERS[name].can_be_graphed for name in self.mixer)

    def unused(self) -> set[str]:
        is_idle = {
            "heads": not self.has_heads,
            "mlp_width": self.mlp == "none",
            "position_encoding": self.position_encoding not in ("auto", self.encoding),
        }
        return {key for key in is_idle if is_idle[key]}

    def identity(self) -> dict[str, Any]:
        """Return the keys in a canonical form, so that two ways to write one model are one run."""
        keys = super().identity()
        keys.pop("position_encoding", None)
        if self.encoding != self.usual_encoding:
            keys["position_encoding"] = self.encoding
        if self.hidden_units == MLP_EXPANSION[self.mlp] * self.width:
            keys.pop("mlp_width", None)
        return keys

    @property
    def shape_label(self) -> str:
        return f"{self.width} wide, {self.layers}×{self.heads if self.has_heads else 1}"

    @property
    def stack_label(self) -> str:
        """The keys that are not at their defaults, each after a comma."""
        usual_mlp = type(self).model_fields["mlp"].default
        positions, mlp = (name.replace("none", "no") for name in (self.encoding, self.mlp))
        parts = {
            "/".join(self.mixer): self.mixer != (SOFTMAX,),
            f"conv {self.conv}": self.conv > 0,
            f"{positions} positions": self.encoding != self.usual_encoding,
            f"{mlp} MLP": self.mlp != usual_mlp,
            f"MLP of {self.mlp_width}": bool(self.mlp_width and self.hidden_units),
        }
        shown = (f", {text}" for text, is_shown in parts.items() if is_shown)
        return loops_label(self.loops) + "".join(shown)

    def check(self, data: Any) -> None:
        super().check(data)
        if any(plugins_in(self.mixer)):
            with Stream(SHARED_SEED, "causal").seeding_torch():
                check_plugin_mixers(self.build(data))

    # Building blocks

    @property
    def mixer_spec(self) -> MixerSpec:
        return MixerSpec(self.width, self.heads, self.encoding, follows_conv=self.conv > 0)

    def new_mixer(self, name: str, bias: bool = False, one_qkv: bool = True) -> Mixer:
        """Build the mixer of that name. `bias` and `one_qkv` matter only to softmax attention."""
        return MIXERS[name].build(replace(self.mixer_spec, bias=bias, one_qkv=one_qkv))

    def new_block(self, mixer: Mixer, as_gpt2: bool = False, cross: Mixer | None = None) -> Block:
        plain: Literal["gelu", "gelu_tanh"] = "gelu_tanh" if as_gpt2 else "gelu"
        return Block(
            mixer,
            self.width,
            self.hidden_units,
            "swiglu" if self.mlp == "gated" else plain,
            affine=as_gpt2,
            cross=cross,
            conv=ShortConvolution(self.width, self.conv) if self.conv else None,
        )

    def blocks(self) -> Backbone:
        """Build blocks without biases or gains, each of which starts as the identity."""
        blocks = (self.new_block(self.new_mixer(name)) for name in self.mixer_by_layer)
        return Backbone((block.start_as_identity() for block in blocks), self.loops)

    # Sizes and costs

    def context_tokens(self, data: Any) -> int:
        """Return the number of tokens in a training context."""
        return data.context_points

    def state_size(self, data: Any) -> int | None:
        spec, tokens = self.mixer_spec, self.context_tokens(data)
        sizes = [MIXERS[name].state_size(spec, tokens) for name in self.mixer_by_layer]
        of_convs = self.layers * max(self.conv - 1, 0) * self.width
        return None if None in sizes else self.loops * (sum(filter(None, sizes)) + of_convs)

    def stack_cost(self, context_tokens: int, tokens: int) -> float:
        """Estimate the floating-point operations of so many `tokens`, which each see
        `context_tokens`."""
        spec, mlp = (
            self.mixer_spec,
            (6 if self.mlp == "gated" else 4) * self.width * self.hidden_units,
        )
        mixers = (MIXERS[name] for name in self.mixer_by_layer)
        return self.loops * tokens * sum(mixer.cost(spec, context_tokens) + mlp for mixer in mixers)
