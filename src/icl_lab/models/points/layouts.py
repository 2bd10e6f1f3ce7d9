"""How points become tokens. In every layout the queries' tokens come last.

Each layout takes x [batch, points, dim], encoded labels y [batch, points, label width] and queries.
"""

import torch
from torch import Tensor, nn
from torch.nn import functional as F


class Interleaved(nn.Module):
    """x1 y1 x2 y2 ..., with an embedding for x and another for y: the papers' layout."""

    tokens_per_point = 2
    signs_labels = False

    def __init__(self, dim: int, label_width: int, width: int) -> None:
        super().__init__()
        self.x_in, self.y_in = nn.Linear(dim, width), nn.Linear(label_width, width)

    def forward(self, x: Tensor, y: Tensor, queries: Tensor) -> Tensor:
        context = torch.stack([self.x_in(x), self.y_in(y)], 2).flatten(1, 2)
        return torch.cat([context, self.x_in(queries)], 1)


class Shared(nn.Module):
    """Interleaved, with one embedding for both, and y as the vector (y, 0, ..., 0)."""

    tokens_per_point = 2
    signs_labels = True

    def __init__(self, dim: int, label_width: int, width: int) -> None:
        super().__init__()
        self.token_in = nn.Linear(max(dim, label_width), width)

    def forward(self, x: Tensor, y: Tensor, queries: Tensor) -> Tensor:
        size = self.token_in.in_features
        x, y, queries = (F.pad(part, (0, size - part.shape[-1])) for part in (x, y, queries))
        context = torch.stack([x, y], 2).flatten(1, 2)
        return self.token_in(torch.cat([context, queries], 1))


class Paired(nn.Module):
    """One token a point, which holds its own x and the previous point's x and y.

    That halves the tokens, and does the work of a previous-token head.
    """

    tokens_per_point = 1
    signs_labels = True

    def __init__(self, dim: int, label_width: int, width: int) -> None:
        super().__init__()
        self.token_in = nn.Linear(2 * dim + label_width, width)

    def forward(self, x: Tensor, y: Tensor, queries: Tensor) -> Tensor:
        previous = F.pad(torch.cat([x, y], -1), (0, 0, 1, 0))
        before_queries = previous[:, -1:].expand(-1, queries.shape[1], -1)
        previous = torch.cat([previous[:, :-1], before_queries], 1)
        tokens: Tensor = self.token_in(torch.cat([torch.cat([x, queries], 1), previous], -1))
        return tokens


LAYOUTS: dict[str, type[Interleaved | Shared | Paired]] = {
    "interleaved": Interleaved,
    "shared": Shared,
    "paired": Paired,
}


def position_embedding(count: int, width: int, init: str) -> nn.Embedding:
    """Learned positions. Between sinusoids, a step back is one linear map at every position."""
    embedding = nn.Embedding(count, width)
    if init == "random":
        nn.init.normal_(embedding.weight, std=0.02)
    else:
        waves = (width + 1) // 2
        angles = torch.arange(count)[:, None] * 3 * 100 ** (-torch.arange(waves) / waves)
        embedding.weight.data = 0.3 * torch.cat([angles.sin(), angles.cos()], 1)[:, :width].clone()
    return embedding
