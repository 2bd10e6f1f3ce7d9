"""Test prompts. They are the same for every predictor, and come in batches of a fixed size, so
that memory is constant and a test of fewer contexts is the start of a test of more."""

from collections.abc import Iterator
from dataclasses import dataclass

import torch
from torch import Tensor

from icl_lab.data.families import FAMILIES, Family
from icl_lab.data.functions import FunctionData, flip_labels
from icl_lab.data.points import TEST_BATCH as BATCH
from icl_lab.data.prompts import Prompts
from icl_lab.data.streams import SHARED_SEED, Stream


@dataclass(frozen=True)
class Trial:
    """The streams and the size of a test. Its contexts have as many points as in training."""

    name: str
    data: FunctionData
    contexts: int
    queries: int

    def _batches(self, *about: str) -> Iterator[tuple[Stream, Tensor, slice]]:
        """For each batch: the stream of its contexts, its queries, and the rows to keep."""
        name = "/".join([self.name, *about])
        for step, start in enumerate(range(0, self.contexts, BATCH)):
            stream = Stream(SHARED_SEED, f"{name}/queries", step)
            queries = stream.normal(BATCH, self.queries, self.data.dim)
            yield Stream(SHARED_SEED, name, step), queries, slice(self.contexts - start)

    def pure(self, family_name: str, flip: float = 0) -> Iterator[Prompts]:
        """Contexts of one function each, with their labels flipped at the rate `flip`."""
        family = FAMILIES[family_name]
        for stream, queries, keep in self._batches(family_name):
            function = family.draw(BATCH, self.data.dim, stream)
            x = stream.normal(BATCH, self.data.points - 1, self.data.dim)
            clean = family.label(function, x)
            parts = x, flip_labels(clean, flip, stream), clean, queries
            yield Prompts(*(part[keep] for part in (*parts, family.label(function, queries))))

    def mixed(self, names: tuple[str, ...], share: float = 0.5) -> Iterator[tuple[Prompts, Tensor]]:
        """Contexts in which a point has the first family's label with chance `share`, and else
        the second's. The targets are the first function's; the second's come beside them."""
        first, second = (FAMILIES[name] for name in names)
        for stream, queries, keep in self._batches(*names):
            f, g = (family.draw(BATCH, self.data.dim, stream) for family in (first, second))
            x = stream.normal(BATCH, self.data.points - 1, self.data.dim)
            from_first = stream.uniform(*x.shape[:2]) < share
            y = torch.where(from_first, first.label(f, x), second.label(g, x))
            parts = x, y, y, queries, first.label(f, queries)
            yield Prompts(*(part[keep] for part in parts)), second.label(g, queries)[keep]

    def ambiguous(self, names: tuple[str, ...], replaced: int) -> Iterator[tuple[Prompts, Tensor]]:
        """Contexts on which two functions agree, except at `replaced` points, which take the
        second's label. Targets are as in `mixed`. Each count replaces the same points and more."""
        first, second = (FAMILIES[name] for name in names)
        for stream, queries, keep in self._batches(*names):
            drawn = [self._rivals(first, second, stream) for _ in range(BATCH)]
            f, g, agreeing, differing = (torch.cat(parts) for parts in zip(*drawn, strict=True))
            turn = stream.uniform(*agreeing.shape[:2]).argsort(-1)
            x = torch.where(turn[..., None] < replaced, differing, agreeing)
            y = second.label(g, x)
            parts = x, y, y, queries, first.label(f, queries)
            yield Prompts(*(part[keep] for part in parts)), second.label(g, queries)[keep]

    def _rivals(self, first: Family, second: Family, stream: Stream) -> tuple[Tensor, ...]:
        """Two functions, a context's worth of points where they agree, and one where they differ.

        A pair that agrees, or differs, on under about 3% of all points is drawn again. LC and CC
        always agree on half.
        """
        points, dim = self.data.points - 1, self.data.dim
        for _ in range(1000):
            f, g = first.draw(1, dim, stream), second.draw(1, dim, stream)
            pool = stream.normal(1, 32 * points, dim)
            agree = (first.label(f, pool) == second.label(g, pool))[0]
            if points <= agree.sum() <= len(agree) - points:
                return f, g, pool[:, agree][:, :points], pool[:, ~agree][:, :points]
        raise RuntimeError(f"{first.name} and {second.name} hardly ever both agree and differ")
