"""The causal model of token sequences: its settings and its codec."""

from pathlib import Path
from typing import Literal

import torch
from pydantic import Field
from torch import Tensor, nn

from icl_lab.core.prompts import Sequences
from icl_lab.core.spaces import MAX_TOKENS, Tokens
from icl_lab.core.task import Task
from icl_lab.errors import InputError
from icl_lab.models.codec import Codec
from icl_lab.models.mixers.base import Causal
from icl_lab.models.stack import StackSettings
from icl_lab.models.transformer import CausalTransformer, position_embedding

TOKEN_SPREAD = 0.3  # of the first embeddings: that of the learned positions, so neither is drowned
FEW_LOGITS = 2**19  # in a sequence. With more, their memory matters more than a wait


class TokenModel(StackSettings):
    prompt_type = Sequences
    is_default = True

    kind: Literal["tuned"] = Field(
        "tuned",
        description="Blocks without biases or gains, whose output projections start at zero. Its "
        "own choice of positions is `rotary`.",
    )
    width: int = Field(32, ge=1, description="The width of the residual stream.")
    layers: int = Field(2, ge=1, le=256, description="The number of blocks.")

    @property
    def usual_encoding(self) -> str:
        return "rotary"

    @property
    def label(self) -> str:
        return f"{self.kind}, {self.shape_label}{self.stack_label}"

    def longest_context(self, data: Task) -> int | None:
        return data.prompt_length - 1 if self.encoding == "learned" else None

    def cost(self, data: Task, points: int, queries: int) -> float:
        """Estimate the floating-point operations of one prompt. `queries` is ignored, since the
        task fixes their number."""
        tokens = points + data.prompt_length - data.context_points
        return self.stack_cost(tokens, tokens)

    def build(self, data: Task, blueprint: Path | None = None) -> CausalTransformer:
        assert isinstance(data.y_space, Tokens)
        longest, positions = self.longest_context(data), None
        codec = TokenCodec(data.y_space, self.width, longest)
        if longest is not None:
            positions = position_embedding(longest + 1, self.width, "sinusoidal")
        layers = self.blocks()
        out = nn.Linear(self.width, codec.labels.width)
        codec.has_few_logits = data.prompt_length * data.y_space.count <= FEW_LOGITS
        is_graphed = self.can_be_graphed and codec.has_few_logits
        return CausalTransformer(data, codec, positions, layers, out, can_be_graphed=is_graphed)


class TokenCodec(Codec):
    """A codec in which each token predicts its target. A sequence may come whole, or as a context
    and queries."""

    queries_in_pass = MAX_TOKENS  # a query sees those before it, so they are never parted
    has_unscored_targets = True

    def __init__(self, vocabulary: Tokens, width: int, longest: int | None) -> None:
        super().__init__(vocabulary, longest)
        self.token_in = nn.Embedding(vocabulary.count, width)
        nn.init.normal_(self.token_in.weight, std=TOKEN_SPREAD)

    def check(self, *pieces: Tensor) -> None:
        length = sum(piece.shape[1] for piece in pieces)
        if self.longest_context is not None and length > self.longest_context + 1:
            raise InputError(
                f"a sequence of {length} tokens is too long: "
                f"this model has positions for {self.longest_context + 1}"
            )

    def embed(self, *pieces: Tensor) -> tuple[Tensor, Causal]:
        return self.token_in(torch.cat(pieces, 1)), Causal(queries=0)
