"""The causal model of token sequences: an embedding, a stack of blocks, and a logit a token."""

from pathlib import Path
from typing import Literal

import torch
from pydantic import Field
from torch import Tensor, nn
from torch.nn import functional as F

from icl_lab.core.prompts import UNSCORED, Answers, Sequences
from icl_lab.core.spaces import Tokens
from icl_lab.core.task import Task
from icl_lab.errors import InputError
from icl_lab.models.mixers.base import Causal
from icl_lab.models.network import Network
from icl_lab.models.points.layouts import position_embedding
from icl_lab.models.sites import Place, Site, places_in, residual_sites
from icl_lab.models.stack import StackSettings, hidden_matrices

TOKEN_SPREAD = 0.3  # of the first embeddings: that of the learned positions, so neither is drowned


class TokenModel(StackSettings):
    kind: Literal["tuned"] = Field(
        "tuned",
        description="Blocks without biases or gains, whose output projections start at zero. Its "
        "own choice of positions is `rotary`.",
    )
    width: int = Field(32, ge=1, description="The width of the residual stream.")
    layers: int = Field(2, ge=1, le=256, description="Blocks.")

    @property
    def usual_encoding(self) -> str:
        return "rotary"

    @property
    def label(self) -> str:
        return f"{self.kind}, {self.shape_label}{self.stack_label}"

    def longest_context(self, data: Task) -> int | None:
        return data.context_points + data.queries - 1 if self.encoding == "learned" else None

    def cost(self, data: Task, points: int, queries: int) -> float:
        """The task fixes how many tokens are asked."""
        tokens = points + data.queries
        return self.stack_cost(tokens, tokens)

    def build(self, data: Task, blueprint: Path | None = None) -> "TokenNetwork":
        return TokenNetwork(self, data)


class TokenNetwork(Network):
    mixer_in_site_names = "."  # as in `layers.0.heads`

    def __init__(self, settings: TokenModel, task: Task) -> None:
        super().__init__(task)
        assert isinstance(task.y_space, Tokens)
        self.longest_context = settings.longest_context(task)
        self.token_in = nn.Embedding(task.y_space.count, settings.width)
        nn.init.normal_(self.token_in.weight, std=TOKEN_SPREAD)
        if self.longest_context is not None:
            count = self.longest_context + 1
            self.positions = position_embedding(count, settings.width, "sinusoidal")
        self.embedding = Site()  # [batch, tokens, width]
        self.layers = settings.blocks()
        self.norm = nn.LayerNorm(settings.width, elementwise_affine=False)
        self.out = nn.Linear(settings.width, task.y_space.count)

    def forward(self, context: Tensor, queries: Tensor) -> Tensor:
        """The last state of each token of the context and the queries, [batch, tokens, width]."""
        h = self.token_in(torch.cat([context, queries], 1))
        if self.longest_context is not None:
            h = h + self.positions.weight[: h.shape[1]]
        h = self.embedding(h)
        for layer in self.layers:
            h = layer(h, Causal(queries=0))
        return self.norm(h)

    def answer(self, context: Tensor, queries: Tensor) -> Answers:
        self.check_prompt(context, queries)
        return Answers.from_logits(self.out(self(context, queries)[:, context.shape[1] :]))

    def losses(self, prompts: Sequences) -> Tensor:
        """Each sequence's mean over its scored tokens. Only those get logits, which with a large
        vocabulary would take most of the time. Finding them waits for the device, so a step
        cannot be a CUDA graph."""
        targets = prompts.all_targets
        is_scored = targets != UNSCORED
        logits = self.out(self(*prompts.inputs)[is_scored]).float()
        scored_losses = F.cross_entropy(logits, targets[is_scored], reduction="none")
        losses = logits.new_zeros(targets.shape).index_put((is_scored,), scored_losses)
        return losses.sum(1) / is_scored.sum(1)

    def pass_shape(self, points: int, queries: int) -> tuple[int, int]:
        """A query sees those before it, so they are never parted."""
        return max(1, self.tokens_in_pass() // max(1, points + queries)), max(1, queries)

    def check_prompt(self, context: Tensor, queries: Tensor) -> None:
        length = context.shape[1] + queries.shape[1]
        if self.longest_context is not None and length > self.longest_context + 1:
            raise InputError(
                f"a sequence of {length} tokens is too long: "
                f"this model has positions for {self.longest_context + 1}"
            )

    def hidden_matrices(self) -> list[nn.Parameter]:
        return hidden_matrices(self.layers)

    def places(self, points: int) -> list[Place]:
        residuals = residual_sites("layers", self.layers)
        return places_in(residuals, context=slice(points), queries=slice(points, None))
