"""A transformer that reads its context as a set: a token a point, no order, and linear attention.

Every token sees the whole context, and none sees a query. A decoder spends most of its work on
short prefixes, and this spends it all on one long context, so it nears the ceiling far sooner.
"""

from pathlib import Path
from typing import Literal, Self

import torch
from pydantic import Field, model_validator
from torch import Tensor, nn
from torch.nn import functional as F

from icl_lab.core.prompts import Prompts
from icl_lab.core.task import Task
from icl_lab.errors import InputError
from icl_lab.models.block import Block
from icl_lab.models.mixers.averaging import AveragingAttention
from icl_lab.models.mixers.base import Unordered
from icl_lab.models.points.transformer import Transformer
from icl_lab.models.projections import projections
from icl_lab.models.settings import ModelSettings, check_shape

LARGEST_INPUT = 1e8  # the gate squares an input, the norm squares it again, and that must fit fp32


class SetModel(ModelSettings):
    is_causal = False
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
    width: int = Field(32, ge=1, description="The width of the residual stream.")
    layers: int = Field(4, ge=1, le=256, description="Blocks.")
    heads: int = Field(2, ge=1, description="Heads in a layer. They divide the width.")
    query_share: float = Field(
        0.4,
        ge=0,
        lt=1,
        description="In training, this share of each context is shown without labels, as more "
        "queries. The model is never told a context's length, so its probabilities are calibrated "
        "only near the length that is left.",
    )

    @model_validator(mode="after")
    def _check_shape(self) -> Self:
        check_shape(self.width, self.heads, self.layers)
        return self

    @property
    def label(self) -> str:
        shown = f"trained on {1 - self.query_share:.0%} of a context"
        return f"set, {self.width} wide, {self.layers}×{self.heads}, {shown}"

    @property
    def form(self) -> str:
        return self.kind

    def trained_context(self, points: int) -> int:
        return max(min(1, points), round((1 - self.query_share) * points))

    def build(self, data: Task, blueprint: Path | None = None) -> "SetTransformer":
        return SetTransformer(self, data)

    def state_size(self, data: Task) -> int:
        return self.layers * self.width**2 // self.heads

    def cost(self, data: Task, points: int, queries: int) -> float:
        return self.layers * (points + queries) * (20 + 4 / self.heads) * self.width**2


class SetTransformer(Transformer):
    def __init__(self, settings: SetModel, task: Task) -> None:
        super().__init__(settings, task)
        self.settings, width = settings, settings.width
        self.token_in = nn.Linear(task.dim + self.labels.width + 1, 3 * width)
        self.layers = nn.ModuleList(
            Block(AveragingAttention(width, settings.heads), width, 2 * width, "swiglu")
            for _ in range(settings.layers)
        )
        self.norm = nn.LayerNorm(width, elementwise_affine=False)
        self.out = nn.Linear(width, self.labels.width)

    def forward(self, x: Tensor, y: Tensor, queries: Tensor) -> Tensor:
        """For the queries alone: a point of the context has seen its own label."""
        points, count = x.shape[1], queries.shape[1]
        marked = F.pad(self.labels.encode(y, signed=True), (0, 1), value=1)  # 1: it has a label
        tokens = torch.cat([torch.cat([x, queries], 1), F.pad(marked, (0, 0, 0, count))], -1)
        gate, value, plain = projections(self.token_in, tokens, 3)  # gated, as the blocks' MLPs are
        h = self.embedding((F.silu(gate) * value + plain).to(x.dtype))
        for layer in self.layers:
            h = layer(h, Unordered(points, points if self.may_skip_tokens(layer) else 0))
        return self.out(self.norm(h[:, -count:])).squeeze(-1)

    def check_prompt(self, x: Tensor, y: Tensor, queries: Tensor) -> None:
        if any((part.abs() > LARGEST_INPUT).any() for part in (x, y, queries)):
            raise InputError(
                f"a number is beyond ±{LARGEST_INPUT:.0e}, which a set model cannot take"
            )

    def losses(self, prompts: Prompts) -> Tensor:
        """The last points of each context lose their labels, and join its queries."""
        kept = self.settings.trained_context(prompts.x.shape[1])
        queries = torch.cat([prompts.x[:, kept:], prompts.queries], 1)
        truth = torch.cat([prompts.clean_y[:, kept:], prompts.targets], 1)
        outputs = self(prompts.x[:, :kept], prompts.y[:, :kept], queries)
        return self.labels.loss(outputs.float(), truth).mean(1)
