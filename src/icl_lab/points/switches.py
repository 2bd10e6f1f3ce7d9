"""Prompts whose function changes once, and the Bayes predictor where the place of that is known."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, Self

import torch
from torch import Tensor

from icl_lab.core.answers import Answers
from icl_lab.core.prompts import OrderedPoints, Points
from icl_lab.core.spaces import Space
from icl_lab.core.suites import ReferencePredictor


@dataclass(frozen=True, kw_only=True)
class SwitchingPoints(OrderedPoints):
    """One function labels the first `switch_at` examples, and another labels the rest. Every query
    stands at the place after the context. `parameters` are of the function that holds there."""

    switch_at: Tensor  # [batch]
    first_targets: Tensor  # by the first function
    first_parameters: Tensor

    @classmethod
    def joining(cls, first: Points, second: Points, switch_at: Tensor) -> Self:
        """Switch between two labellings of the same inputs."""
        assert first.parameters is not None
        is_early = torch.arange(first.context_length, device=switch_at.device) < switch_at[:, None]
        y, clean_y = (
            first.y.where(is_early, second.y),
            first.clean_y.where(is_early, second.clean_y),
        )
        joined = cls(
            **vars(second) | {"y": y, "clean_y": clean_y},
            switch_at=switch_at,
            first_targets=first.targets,
            first_parameters=first.parameters,
        )
        return joined.first_points(first.context_length)  # which may end before its switch

    def first_points(self, count: int) -> Self:
        """Return the same queries after a shorter context, with the labels of that place."""
        assert self.parameters is not None
        shorter = Points.first_points(self, count)
        is_early = shorter.context_length < self.switch_at[:, None]
        return replace(
            shorter,
            targets=self.first_targets.where(is_early, self.targets),
            parameters=self.first_parameters.where(is_early, self.parameters),
        )

    def first_query(self) -> Self:
        return replace(super().first_query(), first_targets=self.first_targets[:, :1])

    def lines(self, x_space: Space, y_space: Space) -> Iterator[dict[str, Any]]:
        lines = super().lines(x_space, y_space)
        for line, place in zip(lines, self.switch_at.tolist(), strict=True):
            yield line | {"switch_at": place}


@dataclass(frozen=True)
class KnownSwitch(ReferencePredictor):
    """The Bayes predictor of prompts that always switch after `place` examples. The two functions
    are independent, so from there on the earlier examples say nothing."""

    of_one_function: ReferencePredictor  # the Bayes predictor of prompts that do not switch
    place: int

    def predict(self, x: Tensor, y: Tensor, queries: Tensor) -> Answers:
        start = self.place if x.shape[1] >= self.place else 0
        return self.of_one_function.predict(x[:, start:], y[:, start:], queries)

    @property
    def key(self) -> Any:
        return [self.of_one_function.key, self.place]

    @property
    def exists(self) -> bool:
        return self.of_one_function.exists

    @property
    def is_costly(self) -> bool:
        return self.of_one_function.is_costly

    def cost(self, points: int) -> float:
        return self.of_one_function.cost(points)

    def check(self) -> None:
        self.of_one_function.check()

    def assuming_noise(self, rate: float) -> Self:
        return replace(self, of_one_function=self.of_one_function.assuming_noise(rate))
