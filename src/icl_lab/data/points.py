"""What the distributions over labelled points share, whether labels are classes or numbers."""

from abc import abstractmethod
from collections.abc import Iterator
from typing import Annotated, Self

import torch
from pydantic import Field, model_validator
from torch import Tensor

from icl_lab.config.settings import Settings
from icl_lab.data.prompts import Prompts
from icl_lab.data.streams import SHARED_SEED, Stream
from icl_lab.errors import InputError

MAX_POINTS = 10_000
TEST_BATCH = 25


class PointData(Settings):
    kind: str
    families: tuple[str, ...]
    weights: tuple[Annotated[float, Field(gt=0, le=1e9)], ...] = Field(
        (), description="Each family's relative weight, in the same order. Empty means equal."
    )
    dim: int = Field(3, ge=1, le=1000, description="The width of x.")
    points: int = Field(
        100, ge=1, le=MAX_POINTS, description="Points in a prompt: the context and one query."
    )

    @model_validator(mode="after")
    def _check_weights(self) -> Self:
        if self.weights and len(self.weights) != len(self.families):
            raise InputError(f"{len(self.weights)} weights for {len(self.families)} families")
        return self

    @property
    def context_points(self) -> int:
        return self.points - 1

    @property
    def queries(self) -> int:
        return 1

    @property
    def shares(self) -> Tensor:
        weights = torch.tensor(self.weights or [1.0] * len(self.families), dtype=torch.float64)
        return weights / weights.sum()

    def validation_batches(self, count: int) -> Iterator[Prompts]:
        for step, start in enumerate(range(0, count, TEST_BATCH)):
            stream = Stream(SHARED_SEED, "validation", step)
            yield self.sample(min(TEST_BATCH, count - start), stream)

    @abstractmethod
    def sample(self, count: int, stream: Stream) -> Prompts:
        """Training prompts: the last of `points` is the query."""

    @abstractmethod
    def own_families(self, names: tuple[str, ...]) -> list[str]:
        """Those of `names` that are plug-ins."""
