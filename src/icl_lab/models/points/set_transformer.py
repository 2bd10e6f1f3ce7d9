"""A transformer that reads its context as a set: a token a point, no order, and linear attention.

Every token sees the whole context, and none sees a query. So a training prompt is cut in two: a
context, and points whose labels are hidden, which serve as queries. By default each prompt is cut
at another length. With `query_share` all are cut at one, and the model nears the ceiling at that
length far sooner than a decoder, which spends most of its work on short prefixes.
"""

from pathlib import Path
from typing import Literal, Self

import torch
from pydantic import Field, model_validator
from torch import Tensor, nn
from torch.nn import functional as F

from icl_lab.core.prompts import OrderedPoints, Points
from icl_lab.core.spaces import LabelSpace
from icl_lab.core.task import Task
from icl_lab.errors import InputError
from icl_lab.models.backbone import Backbone, Block
from icl_lab.models.codec import Codec
from icl_lab.models.mixers.averaging import AveragingAttention
from icl_lab.models.mixers.base import Unordered, projections
from icl_lab.models.network import TargetLoss
from icl_lab.models.settings import Loops, ModelSettings, check_shape, loops_label
from icl_lab.models.transformer import Transformer

LARGEST_INPUT = 1e8  # the gate squares an input, the norm squares it again, and that must fit fp32
NEAR_LENGTH = 2  # the largest ratio to a prompt's trained length, counting its query
HASH_PRIME = 1_000_003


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
        "not causal. With a `query_share`, it learns far sooner than a decoder.",
    )
    width: int = Field(32, ge=1, description="The width of the residual stream.")
    layers: int = Field(4, ge=1, le=256, description="The number of blocks.")
    loops: Loops = 1
    heads: int = Field(
        2, ge=1, description="The heads in each layer. Their number must divide the width."
    )
    query_share: float | None = Field(
        None,
        ge=0,
        lt=1,
        description="`null` trains on contexts of every length. A number trains on one length, and "
        "learns that sooner: this share of each context is shown without labels, as more queries. "
        "Such a model gives probabilities only from half to twice the length that is left.",
    )

    @model_validator(mode="after")
    def _check_shape(self) -> Self:
        check_shape(self.width, self.heads, self.layers)
        return self

    @property
    def label(self) -> str:
        shape = f"set, {self.width} wide, {self.layers}×{self.heads}{loops_label(self.loops)}"
        if self.query_share is None:
            return shape
        return f"{shape}, trained on {1 - self.query_share:.0%} of a context"

    @property
    def form(self) -> str:
        return "set-every-length" if self.query_share is None else "set"

    def trained_context(self, points: int) -> int:
        return max(min(1, points), round((1 - (self.query_share or 0)) * points))

    def gives_probabilities(self, data: Task, points: int) -> bool:
        """Return whether the model's logits mean anything after so many `points`. A model of one
        length cannot tell how much evidence it has, so it is as sure after one example as after a
        hundred."""
        if self.query_share is None:
            return True
        ratio = (points + 1) / (self.trained_context(data.context_points) + 1)
        return 1 / NEAR_LENGTH <= ratio <= NEAR_LENGTH

    def check(self, data: Task) -> None:
        if isinstance(next(data.validation_batches(2)), OrderedPoints):
            raise InputError(
                "a `set` model cannot see the order of its examples, on which these labels depend. "
                "Train a causal model, or give this task as an analysis's `data`"
            )

    def build(self, data: Task, blueprint: Path | None = None) -> "SetTransformer":
        return SetTransformer(self, data)

    def state_size(self, data: Task) -> int:
        return self.layers * self.loops * self.width**2 // self.heads

    def cost(self, data: Task, points: int, queries: int) -> float:
        depth = self.layers * self.loops
        return depth * (points + queries) * (20 + 4 / self.heads) * self.width**2


class SetCodec(Codec):
    """One token per point, which holds its x, its label, and a mark that it has a label."""

    def __init__(self, dim: int, labels: LabelSpace, width: int, shows_length: bool) -> None:
        super().__init__(labels)
        self.shows_length = shows_length
        self.token_in = nn.Linear(dim + labels.width + (2 if shows_length else 1), 3 * width)

    def check(self, *inputs: Tensor) -> None:
        if any((part.abs() > LARGEST_INPUT).any() for part in inputs):
            raise InputError(
                f"a number is beyond ±{LARGEST_INPUT:.0e}, which a set model cannot take"
            )

    def embed(
        self, x: Tensor, y: Tensor, queries: Tensor, is_shown: Tensor | None = None
    ) -> tuple[Tensor, Unordered]:
        """Embed the points and the queries. With `is_shown` [batch, points + queries], only those
        points keep their labels."""
        points, x = x.shape[1], torch.cat([x, queries], 1)
        marked = F.pad(self.labels.encode(y.to(x.dtype), signed=True), (0, 1), value=1)
        marked = F.pad(marked, (0, 0, 0, queries.shape[1]))  # a query's label and mark are zeros
        structure = Unordered(points, first_kept=points)
        if is_shown is not None:
            marked = marked * is_shown[..., None]
            shares = is_shown / is_shown.sum(1, keepdim=True).clamp_min(1)
            structure = Unordered(x.shape[1], shares=shares)
        features = [x, marked]
        if self.shows_length:
            # Attention averages, which hides how much evidence there is. The noise of a mean of n
            # points goes as 1/√n, so every token is told that.
            lengths = marked[..., -1:].sum(1, keepdim=True)
            features.append((2 * (lengths + 1).rsqrt()).expand(-1, x.shape[1], -1))
        # Gated, as the blocks' MLPs are.
        gate, value, plain = projections(self.token_in, torch.cat(features, -1), 3)
        return (F.silu(gate) * value + plain).to(x.dtype), structure


class SetTransformer(Transformer):
    can_be_graphed = True

    def __init__(self, settings: SetModel, task: Task) -> None:
        labels = task.y_space
        assert isinstance(labels, LabelSpace)
        width, takes_every_length = settings.width, settings.query_share is None
        super().__init__(task, SetCodec(task.x_space.dim, labels, width, takes_every_length))
        self.settings = settings
        blocks = (
            Block(AveragingAttention(width, settings.heads), width, 2 * width, "swiglu")
            for _ in range(settings.layers)
        )
        self.layers = Backbone(blocks, settings.loops)
        self.norm = nn.LayerNorm(width, elementwise_affine=False)
        self.out = nn.Linear(width, labels.width)
        self.scales_logits = takes_every_length and labels.is_discrete
        if self.scales_logits:
            self.prior_gain = nn.Parameter(torch.zeros(1))

    def forward(self, x: Tensor, y: Tensor, queries: Tensor) -> Tensor:
        return self._outputs(*self.codec.embed(x, y, queries), x.new_full([len(x)], x.shape[1]))

    def _outputs(self, h: Tensor, structure: Unordered, lengths: Tensor) -> Tensor:
        """Return each kept token's logits or real label, after contexts of `lengths` [batch]."""
        outputs = self.out(self.norm(self.layers(self.embedding(h), structure)))
        if self.scales_logits:
            # Logits grow with the evidence, so that training's noise moves them little where there
            # is little. With none they are a coin's, until the labels prove uneven.
            gains = torch.where(lengths > 0, 2 - 2 * (lengths + 1).rsqrt(), self.prior_gain)
            outputs = outputs * gains[:, None, None]
        return outputs.squeeze(-1)

    def losses(self, prompts: Points, loss: TargetLoss | None = None) -> Tensor:
        """Return each prompt's loss on its queries, and on the last points of its context, whose
        labels are hidden."""
        loss, truth = loss or self.codec.labels.loss, prompts.training_targets
        if self.settings.query_share is not None:
            kept = self.settings.trained_context(prompts.context_length)
            queries = torch.cat([prompts.x[:, kept:], prompts.queries], 1)
            outputs = self(prompts.x[:, :kept], prompts.y[:, :kept], queries)
            return loss(outputs.float(), truth[:, kept:]).mean(1)
        lengths = training_lengths(prompts)
        is_shown = torch.arange(truth.shape[1], device=truth.device) < lengths[:, None]
        outputs = self._outputs(*self.codec.embed(*prompts.inputs, is_shown), lengths)
        return (loss(outputs.float(), truth) * ~is_shown).sum(1) / (~is_shown).sum(1)

    def gives_probabilities(self, points: int) -> bool:
        return self.settings.gives_probabilities(self.task, points)


def training_lengths(prompts: Points) -> Tensor:
    """Choose how many points of each context keep their labels, from none to all. [batch]

    The choice is a hash of the prompt's x, and no random draw. So a step gives the same gradient
    however its batch is split, and can be replayed as a CUDA graph.
    """
    points = prompts.x.shape[1]
    bits = torch.cat([prompts.x, prompts.queries], 1).float().flatten(1).view(torch.int32).long()
    places = torch.arange(1, bits.shape[1] + 1, device=bits.device)
    hashed = (bits % HASH_PRIME * (places**3 % HASH_PRIME)).sum(1) % HASH_PRIME
    # A length n has a probability near 1 / (n + 2), since each doubling changes as much.
    lengths = 2 * ((points + 3) / 2) ** (hashed / HASH_PRIME) - 2
    return lengths.long().clamp_max(points)
