"""Testing whether a task's points are independent of one another and of their places, so that any
of them may serve as a query."""

from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from torch import Tensor

from icl_lab.core.streams import SHARED_SEED, Stream
from icl_lab.errors import InputError

# As `DrawnTask.draw`.
Draw = Callable[[int, int, Stream, Stream], tuple[Tensor, ...]]

BATCHES, BATCH_SIZE = 4, 25
MORE_POINTS = 257  # than training has: as many as a test draws, and unlike the size of other axes
FUNCTIONS, POINTS = 512, 3  # few points, since standardising ties them less as they grow
LIMIT = 6.5  # by Hoeffding's bound, a sum of fair signs passes it once in 700 million


def are_independent(draw: Draw, points: int) -> bool:
    """Return whether `draw` treats all places alike, and shows no tie between its points."""
    try:
        alike = all(_treats_places_alike(draw, points + MORE_POINTS, n) for n in range(BATCHES))
    except InputError:  # the task cannot draw so many, or not in another order
        return False
    return alike and not _are_tied(*(_points(draw, FUNCTIONS, POINTS, _stream(n)) for n in (0, 1)))


def _stream(step: int) -> Stream:
    return Stream(SHARED_SEED, "independence/points", step)


def _points(draw: Draw, count: int, points: int, of_points: Stream, step: int = 0) -> Tensor:
    """Draw each point's x and both its labels, as [count, points, dim + 2]."""
    of_functions = Stream(SHARED_SEED, "independence/functions", step)
    x, shown, clean, _ = draw(count, points, of_functions, of_points)
    return torch.cat([x, shown[..., None], clean[..., None]], -1).float()


def _treats_places_alike(draw: Draw, points: int, step: int) -> bool:
    """Return whether reordering the random numbers of `draw` reorders its points and changes
    nothing else. Then no point depends on its place. This is exact, where a statistical test would
    miss a slow drift."""
    order, reordering = Stream(SHARED_SEED, "independence/order").permutation(points), _stream(step)
    reordering.generator = _Reordering(reordering.generator, order.numpy())
    plain, reordered = (
        _points(draw, BATCH_SIZE, points, s, step) for s in (_stream(step), reordering)
    )
    return torch.allclose(
        plain[:, order], reordered, rtol=1e-4, atol=1e-5 * float(plain.abs().max())
    )


class _Reordering(np.random.Generator):
    """Draws what `generator` would, with each axis that is as long as `order` put in that order."""

    def __init__(self, generator: np.random.Generator, order: np.ndarray) -> None:
        super().__init__(generator.bit_generator)
        self._plain, self._order = generator, order

    def __getattribute__(self, name: str) -> Any:
        if name.startswith("_") or not callable(method := getattr(self._plain, name)):
            return super().__getattribute__(name)
        back = np.argsort(self._order)

        def reordered(*arguments: Any, **options: Any) -> Any:
            # An argument such as each point's mean is in the new order already.
            drawn = method(
                *(_in_order(argument, back) for argument in arguments),
                **{key: _in_order(argument, back) for key, argument in options.items()},
            )
            return _in_order(drawn, self._order)

        return reordered


def _in_order(array: Any, order: np.ndarray) -> Any:
    for axis, size in enumerate(array.shape if isinstance(array, np.ndarray | Tensor) else ()):
        if size == len(order):
            array = np.asarray(array).take(order, axis)
    return array


def _are_tied(first: Tensor, second: Tensor) -> bool:
    """Return whether neighbouring points are dependent, by a sign test on two samples
    [functions, points, numbers] of each function. If points are independent, which sample is the
    larger is a fair coin, and so is whether neighbours' coins agree."""
    first, second = (torch.cat([sample, sample.abs()], -1) for sample in (first, second))
    coins = (first > second).float() - (first < second).float()
    agreement = (coins[:, 1:] * coins[:, :-1]).flatten(0, 1)  # a tie is 0, and no toss
    return bool((agreement.sum(0).abs() > LIMIT * agreement.abs().sum(0).sqrt()).any())
