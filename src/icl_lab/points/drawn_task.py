"""The shortest way to a task: one method draws labelled points, and the rest follows from it."""

from abc import abstractmethod
from collections.abc import Iterator, Mapping
from functools import cache, partial

import torch
from pydantic import Field
from torch import Tensor

from icl_lab.core.metrics import ACCURACY, LOG_LOSS, Metric, squared_error
from icl_lab.core.prompts import MAX_POINTS, Prompts
from icl_lab.core.spaces import Classes, Reals, Space
from icl_lab.core.streams import SHARED_SEED, Stream
from icl_lab.core.suites import IDEAL, Pairs, ReferencePredictor, Suite, SuiteSpec
from icl_lab.points.task import TEST_BATCH, PointTask, test_batches


class DrawnTask(PointTask):
    training = {"precision": "fp32"}

    points: int = Field(
        21, ge=1, le=MAX_POINTS, description="Points in a prompt: the context and one query."
    )

    @abstractmethod
    def draw(
        self, count: int, points: int, of_functions: Stream, of_points: Stream
    ) -> tuple[Tensor, Tensor, Tensor, Tensor]:
        """For `count` functions, in fp32: x [count, points, dim], the labels as shown and the clean
        labels [count, points], and the true parameters [count, any]."""

    def ceiling(self) -> ReferencePredictor | None:
        """The Bayes predictor, if it is known."""
        return None

    @property
    def label(self) -> str:
        return self.kind

    @property
    def x_space(self) -> Space:
        return Reals()

    def sample(self, count: int, stream: Stream) -> Prompts:
        x, shown, clean, parameters = self.draw(count, self.points, stream, stream)
        return Prompts.split(x, shown, clean, self.context_points, parameters)

    def _batches(self, spec: SuiteSpec, functions: str = "functions") -> Iterator[Prompts]:
        points = self.context_points if spec.points is None else spec.points
        for step, keep in test_batches(spec.contexts):
            streams = (Stream(SHARED_SEED, f"{spec.name}/{s}", step) for s in (functions, "points"))
            x, shown, clean, parameters = self.draw(TEST_BATCH, points + spec.queries, *streams)
            yield Prompts.split(x, shown, clean, points, parameters).rows(keep)

    def _mean_square(self) -> float:
        drawn = self._batches(SuiteSpec("mean square", 2000, 20))
        return max(float(torch.cat([prompts.targets for prompts in drawn]).square().mean()), 1e-12)

    def suites(self, spec: SuiteSpec) -> Iterator[Suite]:
        metrics: tuple[Metric, ...] = (ACCURACY, LOG_LOSS)
        if not isinstance(self.y_space, Classes):
            metrics = (squared_error(cache(self._mean_square)),)
        yield Suite({"family": self.kind}, partial(self._batches, spec), metrics, self.ceiling())

    def pairs(self, spec: SuiteSpec) -> Iterator[Pairs]:
        both = zip(self._batches(spec, "donors"), self._batches(spec), strict=True)
        yield Pairs({"family": self.kind}, both)

    def references(self) -> Mapping[str, ReferencePredictor]:
        """Tests are of the training distribution, so the ceiling is the ideal learner too."""
        ceiling = self.ceiling()
        return {IDEAL: ceiling, **super().references()} if ceiling else super().references()

    @property
    def usual_references(self) -> tuple[str, ...]:
        return (self.null,)
