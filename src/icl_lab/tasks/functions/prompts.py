"""Test prompts for classification: of one function, or of two set against each other."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import torch
from torch import Tensor

from icl_lab.core.prompts import Points
from icl_lab.core.streams import SHARED_SEED, Stream
from icl_lab.core.suites import SuiteSpec
from icl_lab.errors import InputError
from icl_lab.points.switches import SwitchingPoints
from icl_lab.points.task import TEST_BATCH as BATCH
from icl_lab.points.task import test_batches
from icl_lab.tasks.functions.data import FunctionData


@dataclass(frozen=True)
class PromptSampler:
    """Draws the test prompts that `spec` asks for, from the distribution `data`."""

    spec: SuiteSpec
    data: FunctionData

    @property
    def points(self) -> int:
        return self.data.context_points if self.spec.points is None else self.spec.points

    def _batches(self, *about: str) -> Iterator[tuple[Stream, Tensor, slice]]:
        """Yield for each batch: the stream of its contexts, its queries, and the rows to keep."""
        name = "/".join([self.spec.name, *about])
        for step, keep in test_batches(self.spec.contexts):
            of_queries = Stream(SHARED_SEED, f"{name}/queries", step)
            queries = self.data.draw_x(of_queries, BATCH, self.spec.queries)
            yield Stream(SHARED_SEED, name, step), queries, keep

    def of_family(self, family_name: str, flip: float = 0) -> Iterator[Points]:
        """Yield contexts of one function each, with their labels flipped at the rate `flip`. Where
        the task switches, another function of the family takes over in the very same contexts."""
        data, family = self.data, self.data.family(family_name)

        def labelled(function: Tensor, x: Tensor, queries: Tensor) -> Points:
            y, targets = family.label(function, x), family.label(function, queries)
            return Points(x, y, y, queries, targets, family.true_parameters(function, data.dim))

        of_switches = Stream(SHARED_SEED, f"{self.spec.name}/{family_name}/switches")
        for stream, queries, keep in self._batches(family_name):
            function = family.draw(BATCH, data.dim, stream)
            prompts = labelled(function, data.draw_x(stream, BATCH, self.points), queries)
            if data.regime == "switching":
                second = labelled(family.draw(BATCH, data.dim, of_switches), prompts.x, queries)
                places = data.draw_switches(BATCH, of_switches)
                prompts = SwitchingPoints.joining(prompts, second, places)
            yield replace(prompts, y=data.flipped(prompts.y, flip, stream)).rows(keep)

    def mixed(self, names: tuple[str, ...], share: float = 0.5) -> Iterator[tuple[Points, Tensor]]:
        """Yield contexts in which a point has the first family's label with probability `share`,
        and else the second's. The targets are the first function's; the second's come beside
        them."""
        first, second = map(self.data.family, names)
        for stream, queries, keep in self._batches(*names):
            f, g = (family.draw(BATCH, self.data.dim, stream) for family in (first, second))
            x = self.data.draw_x(stream, BATCH, self.points)
            from_first = stream.uniform(*x.shape[:2]) < share
            y = torch.where(from_first, first.label(f, x), second.label(g, x))
            parts = x, y, y, queries, first.label(f, queries)
            yield Points(*(part[keep] for part in parts)), second.label(g, queries)[keep]

    def ambiguous(self, names: tuple[str, ...], replaced: int) -> Iterator[tuple[Points, Tensor]]:
        """Yield contexts on which two functions agree, except at `replaced` points, which take the
        second's label. Targets are as in `mixed`. Each count replaces the same points and more."""
        first, second = map(self.data.family, names)
        for stream, queries, keep in self._batches(*names):
            drawn = [self._rivals(names, stream) for _ in range(BATCH)]
            f, g, agreeing, differing = (torch.cat(parts) for parts in zip(*drawn, strict=True))
            turn = stream.uniform(*agreeing.shape[:2]).argsort(-1)
            x = torch.where(turn[..., None] < replaced, differing, agreeing)
            y = second.label(g, x)
            parts = x, y, y, queries, first.label(f, queries)
            yield Points(*(part[keep] for part in parts)), second.label(g, queries)[keep]

    def _rivals(self, names: tuple[str, ...], stream: Stream) -> tuple[Tensor, ...]:
        """Draw two functions, a context's worth of points where they agree, and one where they
        differ.

        A pair that agrees, or differs, on under about 3% of all points is drawn again. LC and CC
        always agree on half.
        """
        (first, second), points, dim = map(self.data.family, names), self.points, self.data.dim
        for _ in range(1000):
            f, g = first.draw(1, dim, stream), second.draw(1, dim, stream)
            pool = self.data.draw_x(stream, 1, 32 * points)
            agree = (first.label(f, pool) == second.label(g, pool))[0]
            if points <= agree.sum() <= len(agree) - points:
                return f, g, pool[:, agree][:, :points], pool[:, ~agree][:, :points]
        raise InputError(f"{names[0]} and {names[1]} hardly ever both agree and differ")
