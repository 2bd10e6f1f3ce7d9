"""The encoder-decoder and the decoder-only model, which learn arithmetic from scratch.

A context is encoded once for all its queries. It never sees them, and they never see one another.
"""

from abc import abstractmethod
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Annotated, Any, Literal, Self

import torch
from pydantic import Field, model_validator
from torch import Tensor, nn
from torch.nn import functional as F

from icl_lab.config.settings import Neutral
from icl_lab.core.prompts import Answers, Points
from icl_lab.errors import InputError
from icl_lab.models.block import Block
from icl_lab.models.mixers.base import Biased, Causal, Structure
from icl_lab.models.network import Network, States
from icl_lab.models.settings import check_shape
from icl_lab.models.sites import Place, Site, places_in, residual_sites
from icl_lab.models.stack import MIXERS, MLP, SOFTMAX, Mlp, StackSettings, hidden_matrices
from icl_lab.tasks.arithmetic.data import ArithmeticData
from icl_lab.tasks.arithmetic.models.layouts import Tokens, attention_bias, causal, slot_table
from icl_lab.tasks.arithmetic.models.settings import ArithmeticModel
from icl_lab.tasks.arithmetic.models.spelling import spelling_of
from icl_lab.tasks.arithmetic.task_sets import TaskSet

MAX_CONTEXT = 64
QUERIES_IN_PASS = 16

DigitOrder = Literal["lowest_first", "highest_first"]


class ScratchModel(StackSettings, ArithmeticModel):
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
    heads: int = Field(4, ge=1, description="Heads in a layer. They divide the width.")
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
        return data.shots * len(slot_table(self.layout, data.dim, spelling))

    def state_size(self, data: ArithmeticData) -> int | None:
        if self.kind == "decoder":
            return super().state_size(data)
        # Keys and values of the context and EOS, in the encoder and in cross-attention.
        return (
            2 * self.width * (self.context_tokens(data) + 1) * (self.layers + self.decoder_layers)
        )

    def cost(self, data: ArithmeticData, points: int, queries: int) -> float:
        spelling = spelling_of(data, self.digit_order)
        tokens = (points + queries) * len(slot_table(self.layout, data.dim, spelling))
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

    def longest_context(self, data: ArithmeticData) -> int:
        return MAX_CONTEXT

    def state_layers(self, data: ArithmeticData) -> dict[str, tuple[int, ...]]:
        states = dict.fromkeys(["eos", "mean"], tuple(range(self.layers + 1)))
        if self.kind == "encoder_decoder":
            states["decoder"] = tuple(range(self.decoder_layers + 1))
        return states

    def build(self, data: ArithmeticData, blueprint: Path | None = None) -> "Scratch":
        return (DecoderOnly if self.kind == "decoder" else EncoderDecoder)(self, data)


class Scratch(Network):
    longest_context = MAX_CONTEXT
    answer_tokens = "eos"
    mixer_in_site_names = ".attention."  # as in `encoder.0.attention.heads`

    def __init__(self, settings: ScratchModel, data: ArithmeticData) -> None:
        super().__init__(data)
        self.head_count, self.digits = settings.heads, data.digits
        self.spelling = spelling_of(data, settings.digit_order)
        # Words are spelled on the host.
        self.can_be_graphed = settings.can_be_graphed and data.notation != "words"
        self.tokens = Tokens(settings.layout, data.dim, self.spelling, settings.width)
        self.embedding = Site()  # [batch, tokens, width]
        self.out = nn.Linear(settings.width, self.spelling.symbols)

    @abstractmethod
    def reader(self, x: Tensor, y: Tensor, queries: Tensor) -> Callable[[Tensor], Tensor]:
        """The function from the answers' symbols [batch, queries, places] to the logits of each
        from those before it, [batch, queries, places, symbols]."""

    def spell_z(self, z: Tensor) -> Tensor:
        return self.spelling.spell_z(z)

    def _numbered(self, first: int, examples: int, tokens: int) -> Tensor:
        """The number of each token's example."""
        return torch.arange(first, first + examples, device=self.device).repeat_interleave(tokens)

    def answer(self, x: Tensor, y: Tensor, queries: Tensor) -> Answers:
        """Greedy, a symbol at a time."""
        logits_after = self.reader(x, y, queries)
        written = queries.new_zeros(*queries.shape[:2], self.spelling.z_places)
        for place in range(self.spelling.z_places):
            logits = logits_after(written)
            written[..., place] = logits[..., place, :].argmax(-1)
        is_broken = logits.isnan().flatten(2).any(-1).cpu()  # argmax would hide it
        return Answers(self.spelling.read(written).masked_fill(is_broken, torch.nan))

    def run_once(self, prompts: Points) -> None:
        self.losses(prompts)

    def pass_shape(self, points: int, queries: int) -> tuple[int, int]:
        tokens = (points + min(queries, QUERIES_IN_PASS) + 1) * len(self.tokens)
        return max(1, self.tokens_in_pass() // tokens), QUERIES_IN_PASS

    def check_prompt(self, x: Tensor, y: Tensor, queries: Tensor) -> None:
        if x.shape[1] > MAX_CONTEXT:
            raise InputError(
                f"a context of {x.shape[1]} examples is too long: at most {MAX_CONTEXT}"
            )
        operands = 0, 10**self.digits - 1
        for key, numbers, (lowest, highest) in (
            ("x", x, operands),
            ("y", y, self.spelling.z_range),
            ("queries", queries, operands),
        ):
            if len(outside := numbers[(numbers < lowest) | (numbers > highest)]):
                raise InputError(
                    f"{key} has {int(outside[0])}, which is too long for this model or negative: "
                    f"it has room for {lowest} to {highest}"
                )

    def hidden_matrices(self) -> list[nn.Parameter]:
        return hidden_matrices(part for part in self.modules() if isinstance(part, Block))


def _blocks(
    settings: ScratchModel, mixers: Sequence[str], reads_encoder: bool = False
) -> nn.ModuleList:
    blocks = nn.ModuleList()
    for name in mixers:
        mixer = settings.new_mixer(name, one_qkv=False)
        cross = settings.new_mixer(SOFTMAX, one_qkv=False) if reads_encoder else None
        blocks.append(settings.new_block(mixer, cross=cross).start_as_identity())
    return blocks


def _through(blocks: nn.ModuleList, h: Tensor, *structures: Structure) -> list[Tensor]:
    """The input and each block's output. The last is normed, as it is in T5."""
    states = [h]
    for block in blocks:
        states.append(block(states[-1], *structures))
    return [*states[:-1], F.layer_norm(states[-1], h.shape[-1:])]


def _pooled(layers: list[Tensor], eos: int) -> States:
    return {
        "eos": {layer: h[:, eos] for layer, h in enumerate(layers)},
        "mean": {layer: h.mean(1) for layer, h in enumerate(layers)},
    }


def _losses(logits: Tensor, symbols: Tensor) -> Tensor:
    by_symbol = F.cross_entropy(logits.flatten(0, 2).float(), symbols.flatten(), reduction="none")
    return by_symbol.view(len(symbols), -1).mean(1)


class EncoderDecoder(Scratch):
    """The encoder reads the context, an EOS token and the queries. The decoder writes z."""

    def __init__(self, settings: ScratchModel, data: ArithmeticData) -> None:
        super().__init__(settings, data)
        width = settings.width
        self.eos = nn.Parameter(torch.randn(width))
        self.encoder = _blocks(settings, settings.mixer_by_layer)
        self.previous = nn.Embedding(self.spelling.symbols + 1, width)
        self.answer_places = nn.Parameter(torch.randn(self.spelling.z_places, width))
        self.decoder = _blocks(settings, [SOFTMAX] * settings.decoder_layers, reads_encoder=True)

    def _encode(self, x: Tensor, y: Tensor, queries: Tensor) -> tuple[list[Tensor], Tensor]:
        """The states at each layer, and the number of each token's example. EOS counts as one."""
        shots, whole, part = x.shape[1], len(self.tokens), self.tokens.operand_tokens
        context, asked = self.tokens(x, self.spell_z(y), whole), self.tokens(queries, None, part)
        h = self.embedding(torch.cat([context, self.eos.expand(len(x), 1, -1), asked], 1))
        counts = (0, shots, whole), (shots, 1, 1), (shots + 1, queries.shape[1], part)
        examples = torch.cat([self._numbered(*count) for count in counts])
        bias = attention_bias(examples, examples, shots + 1, self.head_count)
        if whole == 1:  # a token's own example is then only itself
            bias = bias.clamp_max(0)
        return _through(self.encoder, h, Biased(bias)), examples

    def _decode(
        self, symbols: Tensor, encoded: Tensor, examples: Tensor, shots: int
    ) -> list[Tensor]:
        """The decoder's states at each layer, given the answers' symbols so far."""
        answers = self._numbered(shots + 1, symbols.shape[1], self.spelling.z_places)
        own = causal(attention_bias(answers, answers, 0, self.head_count))
        across = attention_bias(answers, examples, shots + 1, self.head_count)
        before = F.pad(symbols, (1, -1), value=self.spelling.symbols)
        h = (self.previous(before) + self.answer_places).flatten(1, 2)
        return _through(self.decoder, h, Biased(own), Biased(across, encoded))

    def reader(self, x: Tensor, y: Tensor, queries: Tensor) -> Callable[[Tensor], Tensor]:
        (*_, encoded), examples = self._encode(x, y, queries)

        def logits_after(symbols: Tensor) -> Tensor:
            h = self._decode(symbols, encoded, examples, x.shape[1])[-1]
            return self.out(h).unflatten(1, symbols.shape[1:])

        return logits_after

    def losses(self, prompts: Points) -> Tensor:
        symbols = self.spell_z(prompts.targets)
        return _losses(self.reader(prompts.x, prompts.y, prompts.queries)(symbols), symbols)

    def states(self, prompts: Points) -> States:
        x, y, query = prompts.inputs
        encoder, examples = self._encode(x, y, query)
        nothing_yet = query.new_zeros(len(x), 1, self.spelling.z_places)
        decoder = self._decode(nothing_yet, encoder[-1], examples, x.shape[1])
        at_first_symbol = {layer: h[:, 0] for layer, h in enumerate(decoder)}
        return _pooled(encoder, x.shape[1] * len(self.tokens)) | {"decoder": at_first_symbol}

    def places(self, points: int) -> list[Place]:
        eos = points * len(self.tokens)
        spans = {"context": slice(eos), "eos": slice(eos, eos + 1), "queries": slice(eos + 1, None)}
        return places_in(residual_sites("encoder", self.encoder), **spans)

    def decoder_places(self) -> list[Place]:
        sites = {"cross-attention": "cross.heads", "decoder": "residual"}
        return [
            Place(index + 1, tokens, f"decoder.{index}.{site}", slice(None))
            for index in range(len(self.decoder))
            for tokens, site in sites.items()
        ]


class DecoderOnly(Scratch):
    """One causal stream of examples, with a loss on every z."""

    def __init__(self, settings: ScratchModel, data: ArithmeticData) -> None:
        super().__init__(settings, data)
        self.layers = _blocks(settings, settings.mixer_by_layer)

    def _run(
        self, x: Tensor, y: Tensor, queries: Tensor, answers: Tensor | None, count: int
    ) -> list[Tensor]:
        """The states at each layer, with the first `count` tokens of each query."""
        shots, whole = x.shape[1], len(self.tokens)
        context, asked = (
            self.tokens(x, self.spell_z(y), whole),
            self.tokens(queries, answers, count),
        )
        numbers = self._numbered(0, shots, whole), self._numbered(shots, queries.shape[1], count)
        examples = torch.cat(numbers)
        bias = causal(attention_bias(examples, examples, shots, self.head_count))
        structure = Causal(queries.shape[1], query_tokens=count, bias=bias)
        return _through(self.layers, self.embedding(torch.cat([context, asked], 1)), structure)

    def logits(self, x: Tensor, y: Tensor, queries: Tensor, answers: Tensor) -> Tensor:
        """[batch, shots + queries, places, symbols]."""
        shots, whole, places = x.shape[1], len(self.tokens), self.spelling.z_places
        h = self._run(x, y, queries, answers, whole - 1)[-1]  # a last token predicts nothing
        context = h[:, : shots * whole].unflatten(1, (shots, whole))[:, :, :-1]
        asked = h[:, shots * whole :].unflatten(1, (-1, whole - 1))
        return self.out(torch.cat([context, asked], 1)[:, :, -places:])

    def reader(self, x: Tensor, y: Tensor, queries: Tensor) -> Callable[[Tensor], Tensor]:
        return lambda symbols: self.logits(x, y, queries, symbols)[:, x.shape[1] :]

    def losses(self, prompts: Points) -> Tensor:
        answers = self.spell_z(prompts.targets)
        logits = self.logits(prompts.x, prompts.y, prompts.queries, answers)
        return _losses(logits, torch.cat([self.spell_z(prompts.y), answers], 1))

    def states(self, prompts: Points) -> States:
        """There is no EOS: in its place stands the token that predicts z's first symbol."""
        x, y, query = prompts.inputs
        before_answer = len(self.tokens) - self.spelling.z_places
        return _pooled(self._run(x, y, query, None, before_answer), -1)

    def places(self, points: int) -> list[Place]:
        """For one query. Its later tokens are left out, since they hold the answer so far."""
        end = points * len(self.tokens)
        eos = end + len(self.tokens) - self.spelling.z_places - 1
        spans = {"context": slice(end), "eos": slice(eos, eos + 1)}
        return places_in(residual_sites("layers", self.layers), **spans)
