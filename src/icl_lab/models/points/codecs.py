"""The codecs of labelled points. Each is a `model.layout`, and puts the queries' tokens last."""

from abc import abstractmethod

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from icl_lab.core.spaces import LabelSpace
from icl_lab.errors import InputError
from icl_lab.models.codec import Codec
from icl_lab.models.mixers.base import Causal

# Above this many tokens, skipping the label tokens in the last block costs more than it saves:
# it takes a mask, whose memory is quadratic. On a GPU the mask always slows the kernel.
MAX_TOKENS_TO_SKIP_IN = 1024


class PointCodec(Codec):
    """A codec in which each point is answered at the token that holds its x, from the points before
    it."""

    @abstractmethod
    def tokens(self, x: Tensor, y: Tensor, queries: Tensor) -> Tensor:
        """Embed x [batch, points, dim], y [batch, points] and queries [batch, queries, dim]."""

    def check(self, x: Tensor, y: Tensor, queries: Tensor) -> None:
        if self.longest_context is not None and x.shape[1] > self.longest_context:
            raise InputError(
                f"a context of {x.shape[1]} points is too long: "
                f"this model has positions for {self.longest_context}"
            )

    def embed(self, x: Tensor, y: Tensor, queries: Tensor) -> tuple[Tensor, Causal]:
        h = self.tokens(x, y.to(x.dtype), queries).to(x.dtype)  # in fp32 under autocast too
        skips_labels = queries.shape[1] == 1 and h.is_cpu and h.shape[1] <= MAX_TOKENS_TO_SKIP_IN
        return h, Causal(queries.shape[1], stride=self.tokens_per_point if skips_labels else 1)

    def answering(self, h: Tensor, structure: Causal) -> Tensor:
        if structure.stride == self.tokens_per_point:  # no label's token is left
            return h
        if structure.queries == 1:
            return h[:, :: self.tokens_per_point]
        end = structure.context_tokens(h.shape[1])
        return torch.cat([h[:, : end : self.tokens_per_point], h[:, end:]], 1)


class Interleaved(PointCodec):
    """x1 y1 x2 y2 ..., with an embedding for x and another for y: the papers' layout."""

    tokens_per_point = 2

    def __init__(self, dim: int, labels: LabelSpace, width: int, longest: int | None) -> None:
        super().__init__(labels, longest)
        self.x_in, self.y_in = nn.Linear(dim, width), nn.Linear(labels.width, width)

    def tokens(self, x: Tensor, y: Tensor, queries: Tensor) -> Tensor:
        pairs = [self.x_in(x), self.y_in(self.labels.encode(y, signed=False))]
        return torch.cat([torch.stack(pairs, 2).flatten(1, 2), self.x_in(queries)], 1)


class Shared(PointCodec):
    """Interleaved, with one embedding for both, and y as the vector (y, 0, ..., 0)."""

    tokens_per_point = 2

    def __init__(self, dim: int, labels: LabelSpace, width: int, longest: int | None) -> None:
        super().__init__(labels, longest)
        self.token_in = nn.Linear(max(dim, labels.width), width)

    def tokens(self, x: Tensor, y: Tensor, queries: Tensor) -> Tensor:
        size, y = self.token_in.in_features, self.labels.encode(y, signed=True)
        x, y, queries = (F.pad(part, (0, size - part.shape[-1])) for part in (x, y, queries))
        context = torch.stack([x, y], 2).flatten(1, 2)
        return self.token_in(torch.cat([context, queries], 1))


class Paired(PointCodec):
    """One token per point, which holds its own x and the previous point's x and y.

    That halves the tokens, and does the work of a previous-token head.
    """

    def __init__(self, dim: int, labels: LabelSpace, width: int, longest: int | None) -> None:
        super().__init__(labels, longest)
        self.token_in = nn.Linear(2 * dim + labels.width, width)

    def tokens(self, x: Tensor, y: Tensor, queries: Tensor) -> Tensor:
        previous = F.pad(torch.cat([x, self.labels.encode(y, signed=True)], -1), (0, 0, 1, 0))
        before_queries = previous[:, -1:].expand(-1, queries.shape[1], -1)
        previous = torch.cat([previous[:, :-1], before_queries], 1)
        return self.token_in(torch.cat([torch.cat([x, queries], 1), previous], -1))


LAYOUTS: dict[str, type[Interleaved | Shared | Paired]] = {
    "interleaved": Interleaved,
    "shared": Shared,
    "paired": Paired,
}
