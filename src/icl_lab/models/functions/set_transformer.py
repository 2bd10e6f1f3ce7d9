"""A transformer that reads its context as a set: a token a point, no order, and linear attention.

Every token sees the whole context, and none sees a query. A decoder spends most of its work on
short prefixes, and this spends it all on one long context, so it nears the ceiling far sooner.
"""

from typing import TYPE_CHECKING

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from icl_lab.data.points import PointData
from icl_lab.data.prompts import Prompts
from icl_lab.errors import InputError
from icl_lab.models.functions.transformer import Transformer
from icl_lab.models.projections import by_head, projections
from icl_lab.models.sites import Site

if TYPE_CHECKING:
    from icl_lab.models.functions.settings import SetModel

LARGEST = 1e8  # the gate squares an input, the norm squares it again, and that must fit fp32


class SetBlock(nn.Module):
    def __init__(self, width: int, heads: int) -> None:
        super().__init__()
        self.head_count, self.norm = heads, nn.LayerNorm(width, elementwise_affine=False)
        self.q, self.kv = nn.Linear(width, width, False), nn.Linear(width, 2 * width, False)
        self.heads = Site()  # [batch, tokens, heads, head width]
        self.mix = nn.Linear(width, width, False)
        self.up, self.down = nn.Linear(width, 4 * width, False), nn.Linear(2 * width, width, False)
        self.residual = Site()  # [batch, tokens, width]

    def forward(self, h: Tensor, points: int, first: int) -> Tensor:
        """The first `points` tokens are the context. It goes on with the tokens from `first`."""
        normed = self.norm(h)
        parts = self.q(normed[:, first:]), *projections(self.kv, normed[:, :points], 2)
        q, k, v = (by_head(part, self.head_count) for part in parts)
        heads = q @ (k.mT @ v / max(points, 1))
        h = h[:, first:] + self.mix(self.heads(heads.transpose(1, 2)).flatten(2))
        gate, value = projections(self.up, self.norm(h), 2)
        return self.residual(h + self.down(F.silu(gate) * value))


class SetTransformer(Transformer):
    def __init__(self, settings: "SetModel", data: PointData) -> None:
        super().__init__(settings, data)
        width = settings.width
        self.token_in = nn.Linear(data.dim + 2, 3 * width)
        self.layers = nn.ModuleList(SetBlock(width, settings.heads) for _ in range(settings.layers))
        self.norm, self.out = nn.LayerNorm(width, elementwise_affine=False), nn.Linear(width, 1)

    def forward(self, x: Tensor, y: Tensor, queries: Tensor) -> Tensor:
        """[batch, queries]. A point of the context has seen its own label, and predicts nothing."""
        points, count = x.shape[1], queries.shape[1]
        y = y if self.is_regression else 2 * y - 1
        label_and_mark = F.pad(torch.stack([y, torch.ones_like(y)], -1), (0, 0, 0, count))
        tokens = torch.cat([torch.cat([x, queries], 1), label_and_mark], -1)
        gate, value, plain = projections(self.token_in, tokens, 3)  # gated, as the blocks' MLPs are
        h = self.embedding((F.silu(gate) * value + plain).to(x.dtype))
        for layer in self.layers:
            h = layer(h, points, points if self.may_skip_tokens(layer) else 0)
        outputs: Tensor = self.out(self.norm(h[:, -count:]))
        return outputs[..., 0]

    def check_prompt(self, x: Tensor, y: Tensor, queries: Tensor) -> None:
        if any((part.abs() > LARGEST).any() for part in (x, y, queries)):
            raise InputError(f"a number is beyond ±{LARGEST:.0e}, which a set model cannot take")

    def losses(self, prompts: Prompts) -> Tensor:
        """The last points of each context lose their labels, and join its queries."""
        kept = self.settings.trained_context(prompts.x.shape[1])
        queries = torch.cat([prompts.x[:, kept:], prompts.queries], 1)
        truth = torch.cat([prompts.clean_y[:, kept:], prompts.targets], 1)
        return self.mean_loss(self(prompts.x[:, :kept], prompts.y[:, :kept], queries), truth)
