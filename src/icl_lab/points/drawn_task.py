"""The shortest way to a task: one method draws labelled points, and the rest follows from it."""

from abc import abstractmethod
from collections.abc import Iterator, Mapping
from functools import cache, partial

import torch
from pydantic import Field
from torch import Tensor

from icl_lab.core.capabilities import HasDonorPairs
from icl_lab.core.metrics import ACCURACY, LOG_LOSS, squared_error
from icl_lab.core.prompts import MAX_POINTS, OrderedPoints, Points, ask
from icl_lab.core.spaces import Classes, Reals, Space
from icl_lab.core.streams import SHARED_SEED, Stream
from icl_lab.core.suites import (
    IDEAL,
    PASS_MARK_OF_CLASSES,
    PairedSuite,
    ReferencePredictor,
    Suite,
    SuiteSpec,
)
from icl_lab.errors import InputError
from icl_lab.plugins.record import code_of
from icl_lab.points.independence import are_independent
from icl_lab.points.task import TEST_BATCH, PointTask, test_batches

_IS_ORDERED: dict[str, bool] = {}  # by a task's settings and code


class DrawnTask(PointTask, HasDonorPairs):
    """A task of points with one suite, all of whose prompts come from `draw`."""

    training = {"precision": "fp32"}

    points: int = Field(
        21, ge=1, le=MAX_POINTS, description="Points in a prompt: the context and one query."
    )

    @abstractmethod
    def draw(
        self, count: int, points: int, of_functions: Stream, of_points: Stream
    ) -> tuple[Tensor, Tensor, Tensor, Tensor]:
        """Draw `count` functions and their points. Return x [count, points, dim], the labels as
        shown and the clean labels [count, points], and the true parameters [count, ...]."""

    def ceiling(self) -> ReferencePredictor | None:
        """Return the Bayes predictor, if it is known."""
        return None

    @property
    def x_space(self) -> Space:
        return Reals(dim=self.dim)

    def sample(self, count: int, stream: Stream) -> Points:
        return self._prompts(count, self.context_points, 1, stream, stream)

    def _prompts(self, count: int, points: int, queries: int, *streams: Stream) -> Points:
        drawn, total = self.draw(count, points + queries, *streams), points + queries
        x, shown, clean, parameters = (part.float() for part in drawn)
        shapes = [list(part.shape) for part in (x, shown, clean)]
        if shapes != (expected := [[count, total, self.dim], [count, total], [count, total]]):
            raise InputError(f"{self.kind} draws x and labels of shapes {shapes}, not {expected}")
        return Points.split(x, shown, clean, points, parameters.reshape(count, -1))

    @property
    def has_ordered_points(self) -> bool:
        """Whether a point may depend on its place, or on the points before it. The task's tests
        then have one query per prompt."""
        if (key := repr((type(self), self.identity(), code_of(self)))) not in _IS_ORDERED:
            _IS_ORDERED[key] = not are_independent(self.draw, self.points)
        return _IS_ORDERED[key]

    def check(self) -> None:
        """Have the task's own references take a small test, so that a mistake in one shows before
        training."""
        (suite,) = self.suites(SuiteSpec("check", 2, 2))
        for name in self._added_references():
            prompts = next(suite.batches())
            answers = ask(self.references()[name], prompts)
            expected = self.y_space.logit_shape()
            has_logits = answers.logits is not None and answers.logits.shape[2:] == expected
            has_shape = answers.predictions.shape == prompts.targets.shape
            if not (has_shape and (expected is None or has_logits)):
                raise InputError(
                    f"the reference {name} of {self.kind} must give an answer for each query, and "
                    "for classes `Answers.from_logits`: [batch, queries] for two, and else "
                    "[batch, queries, classes]"
                )

    def _batches(self, spec: SuiteSpec, functions: str = "functions") -> Iterator[Points]:
        points = self.context_points if spec.points is None else spec.points
        is_ordered = self.has_ordered_points
        for step, keep in test_batches(spec.contexts):
            streams = (Stream(SHARED_SEED, f"{spec.name}/{s}", step) for s in (functions, "points"))
            if is_ordered:  # drawn as long as in training, since a label may depend on that length
                whole = self._prompts(TEST_BATCH, max(points, self.context_points), 1, *streams)
                yield OrderedPoints(**vars(whole)).first_points(points).rows(keep)
            else:
                yield self._prompts(TEST_BATCH, points, spec.queries, *streams).rows(keep)

    def _mean_square(self) -> float:
        drawn = self._batches(SuiteSpec("mean square", 2000, 20))
        if self.has_ordered_points:  # over all places, so that every length has one unit
            labels = [torch.cat([prompts.clean_y, prompts.targets], 1) for prompts in drawn]
        else:
            labels = [prompts.targets for prompts in drawn]
        return max(float(torch.cat(labels).square().mean()), 1e-12)

    def suites(self, spec: SuiteSpec) -> Iterator[Suite]:
        conditions, batches = {"family": self.kind}, partial(self._batches, spec)
        suite = partial(Suite, conditions, batches, ceiling=self.ceiling(), key=self)
        if isinstance(self.y_space, Classes):
            yield suite((ACCURACY, LOG_LOSS), pass_mark=PASS_MARK_OF_CLASSES)
        else:
            yield suite((squared_error(cache(self._mean_square)),))

    def donor_pairs(self, spec: SuiteSpec) -> Iterator[PairedSuite]:
        recipients, donors = partial(self._batches, spec), partial(self._batches, spec, "donors")
        yield PairedSuite({"family": self.kind}, recipients, (), partners=donors, key=self)

    def references(self) -> Mapping[str, ReferencePredictor]:
        """Return the baselines and, as the ideal learner, the ceiling, since the tests are of the
        training distribution."""
        ceiling = self.ceiling()
        return {IDEAL: ceiling, **super().references()} if ceiling else super().references()

    def _added_references(self) -> list[str]:
        baselines = PointTask.references(self)
        return [
            name
            for name, reference in self.references().items()
            if reference != baselines.get(name)
        ]

    @property
    def usual_references(self) -> tuple[str, ...]:
        return *(name for name in self._added_references() if name != IDEAL), self.null
