"""Arithmetic as a task: its suites, its references, its validation and its lines."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import lru_cache, partial
from typing import Any, Literal

import pandas as pd

from icl_lab.config.settings import digest
from icl_lab.core.metrics import ACCURACY, score_contexts
from icl_lab.core.prompts import Predictor, Prompts
from icl_lab.core.streams import SHARED_SEED, Stream
from icl_lab.core.suites import (
    CEILING,
    IDEAL,
    SELECTOR,
    PairedSuite,
    ReferencePredictor,
    Suite,
    SuiteSpec,
)
from icl_lab.core.task import ValidationPoint
from icl_lab.errors import located
from icl_lab.statistics import intervals
from icl_lab.statistics.intervals import Estimate
from icl_lab.tasks.arithmetic.data import ArithmeticData
from icl_lab.tasks.arithmetic.models.pretrained import PretrainedModel
from icl_lab.tasks.arithmetic.models.scratch import ScratchModel
from icl_lab.tasks.arithmetic.prompts import Equations
from icl_lab.tasks.arithmetic.references import BLIND, Blind, Enumeration, TaskSelector
from icl_lab.tasks.arithmetic.task_sets import TaskSet, TestTasks

TRAINING_TASKS = "training tasks"
LEARNED_SHARE = 0.9  # a model that is surely under this share of the ceiling has not learned


class ArithmeticTask(ArithmeticData):
    """Whole numbers z = ax + by, with new coefficients in each prompt."""

    models = (ScratchModel, PretrainedModel)
    training = {"keep": "best", "validation_contexts": 1000}
    trains_on_first_suite_alone = True
    validation_queries = 1
    validation_caption = (
        "Validation loss, and exact match of the generated answer. Bands are 95% intervals. "
        "Test accuracy never chooses the weights."
    )

    kind: Literal["arithmetic"] = "arithmetic"

    def suites(self, spec: SuiteSpec) -> Iterator[Suite]:
        yield self.suite(spec, "validation", self)
        if self.test:
            yield self.suite(spec, "test", self.test)

    def suite(self, spec: SuiteSpec, split: str, tasks: TaskSet) -> Suite:
        """Fresh prompts of `tasks`: those that chose the checkpoint would flatter it."""
        data = self if spec.points is None else self.model_copy(update={"shots": spec.points})
        name = f"{spec.name}/{split}"
        batches = partial(data.test_batches, name, tasks, spec.contexts, spec.queries)
        ceiling, check = Enumeration(self, tasks), partial(self._check_split, tasks)
        return Suite({"split": split}, batches, (ACCURACY,), ceiling, key=ceiling.key, check=check)

    def _check_split(self, tasks: TaskSet) -> None:
        """A stored run's test may hold out tasks that its ancestors trained on."""
        if isinstance(tasks, TestTasks):
            with located("data.test" if tasks is self.test else "over"):
                self.check_unseen(tasks)

    def donor_pairs(self, spec: SuiteSpec) -> Iterator[PairedSuite]:
        """With one query. A donor has a training or test task, and its recipient a training one."""
        splits: dict[str, TaskSet] = {"trained": self}
        if self.test:
            splits["held out" if self.test.held_out else "test"] = self.test
        for split, tasks in splits.items():
            donors = self.suite(replace(spec, queries=1), split, tasks)
            yield PairedSuite(
                donors.conditions,
                partial(self._recipients, spec, donors),
                (),
                partners=donors.batches,
                key=donors.key,
                check=donors.check,
            )

    def _recipients(self, spec: SuiteSpec, donors: Suite) -> Iterator[Equations]:
        stream = Stream(SHARED_SEED, f"{spec.name}/recipients")
        for donor in donors.batches():
            tasks = self.table[stream.integers(len(self.table), len(donor.x))]
            yield replace(donor, y=self.solve(tasks[:, None], donor.x))

    def check_analysis(self, kind: str, changed_keys: set[str]) -> None:
        """A stored run's test may hold out what its ancestors trained on. `task_map` and `probe`
        tell the two apart task by task."""
        if self.test and kind not in ("task_map", "probe") and "over" not in changed_keys:
            with located("data.test"):
                self.check_unseen(self.test)

    def suites_key(self, families: tuple[str, ...]) -> Any:
        return self.test and digest(self.test.members)

    def pairs_key(self) -> Any:
        return self.test and [digest(self.test.members), self.test.held_out]

    def references(self) -> Mapping[str, ReferencePredictor]:
        return {IDEAL: Enumeration(self, self), SELECTOR: TaskSelector(self), BLIND: Blind(self)}

    def known_to(self, reference: str) -> Any:
        if reference == SELECTOR and self.inherited_tasks:
            return [self.identity(), digest(self.inherited_tasks)]
        return self.identity()

    @property
    def usual_references(self) -> tuple[str, ...]:
        return IDEAL, SELECTOR, BLIND

    @property
    def null(self) -> str:
        return BLIND

    def validation_points(self, predictor: Predictor, contexts: int) -> Iterator[ValidationPoint]:
        yield (
            TRAINING_TASKS,
            ACCURACY.name,
            _share_right(predictor, self.validation_batches(contexts)),
        )
        yield TRAINING_TASKS, CEILING, _ceiling(self, contexts)
        if self.test:
            found = _share_right(predictor, self.test_batches("test", self.test, contexts))
            # Named by its tasks, since they may change while the run stays the same.
            yield f"test: {self.test.summary}", ACCURACY.name, found

    def shortfall(self, points: pd.DataFrame) -> str:
        found = {row.metric: row for row in points.itertuples() if row.on == TRAINING_TASKS}
        own, ceiling = found[ACCURACY.name], found[CEILING]
        if own.ci_high >= LEARNED_SHARE * ceiling.value:
            return ""
        return f"validation accuracy {own.value:.1%}, against a ceiling of {ceiling.value:.1%}"


def _share_right(predictor: Predictor, batches: Iterator[Prompts]) -> Estimate:
    scores = score_contexts(predictor, map(Prompts.first_query, batches), [ACCURACY])
    return intervals.share(scores[ACCURACY.name])


@lru_cache(maxsize=1)
def _ceiling(task: ArithmeticTask, contexts: int) -> Estimate:
    return _share_right(Enumeration(task, task), task.validation_batches(contexts))
