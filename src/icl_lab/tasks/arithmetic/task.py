"""Arithmetic as a task: its suites, its references and its validation."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import partial
from typing import Any, Literal

from icl_lab.core.capabilities import AdaptsToRun, ChoosesValidation, Curve, HasDonorPairs
from icl_lab.core.metrics import ACCURACY
from icl_lab.core.prompts import Prompts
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
from icl_lab.core.task import Task
from icl_lab.errors import InputError, located
from icl_lab.tasks.arithmetic.data import ArithmeticData
from icl_lab.tasks.arithmetic.prompts import Equations
from icl_lab.tasks.arithmetic.references import BLIND, Blind, Enumeration, TaskSelector
from icl_lab.tasks.arithmetic.task_sets import TaskSet, TestTasks

# A high bar: until a model has mastered its training tasks, its held-out score says nothing.
PASS_MARK = 0.85


class ArithmeticTask(ArithmeticData, HasDonorPairs, ChoosesValidation, AdaptsToRun):
    """Whole numbers z = ax + by, with new coefficients in each prompt."""

    training = {"keep": "best", "validation_contexts": 1000}

    kind: Literal["arithmetic"] = "arithmetic"

    @classmethod
    def keys_as_test(cls, given: Mapping[str, Any], trained_on: Task) -> dict[str, Any]:
        """Other tasks become the split `test`. So the training tasks stay the run's own, and with
        them what counts as seen."""
        if not isinstance(trained_on, ArithmeticTask):
            return dict(given)
        if str(given.get("notation", trained_on.notation)).casefold() != trained_on.notation:
            raise InputError("a model reads only the notation that it was trained on")
        tasks = {key: given[key] for key in TaskSet.model_fields if key in given}
        if "pool" in given or (tasks and "test" in given):
            raise InputError("a test cannot change the training tasks: list its own under `test`")
        others = {key: value for key, value in given.items() if key not in tasks}
        return others | ({"test": tasks | {"held_out": False}} if tasks else {})

    def suites(self, spec: SuiteSpec) -> Iterator[Suite]:
        yield self.suite(spec, "validation", self)
        if self.test_tasks:
            yield self.suite(spec, "test", self.test_tasks)

    def suite(self, spec: SuiteSpec, split: str, tasks: TaskSet) -> Suite:
        """Return a suite of fresh prompts of `tasks`. Those that chose the checkpoint would flatter
        it."""
        data = self if spec.points is None else self.model_copy(update={"shots": spec.points})
        name = f"{spec.name}/{split}"
        batches = partial(data.test_batches, name, tasks, spec.contexts, spec.queries)
        ceiling, check = Enumeration(self, tasks), partial(self.check_split, tasks)
        return Suite(
            {"split": split},
            batches,
            (ACCURACY,),
            ceiling,
            key=ceiling.key,
            is_shifted=tasks is not self,
            pass_mark=PASS_MARK,
            check=check,
        )

    def check_split(self, tasks: TaskSet) -> None:
        """Refuse test tasks that count as held out, though an ancestor trained on them."""
        if isinstance(tasks, TestTasks):
            with located("data.test" if tasks == self.test_tasks else "over"):
                self.check_unseen(tasks)

    def donor_pairs(self, spec: SuiteSpec) -> Iterator[PairedSuite]:
        """Yield pairs of prompts with one query. A donor has a training or a test task, and its
        recipient a training one."""
        splits: dict[str, TaskSet] = {"trained": self}
        if self.test_tasks:
            splits["held out" if self.test_tasks.held_out else "test"] = self.test_tasks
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

    def references(self) -> Mapping[str, ReferencePredictor]:
        return {IDEAL: Enumeration(self, self), SELECTOR: TaskSelector(self), BLIND: Blind(self)}

    @property
    def usual_references(self) -> tuple[str, ...]:
        return IDEAL, SELECTOR, BLIND

    @property
    def null(self) -> str:
        return BLIND

    def validation_curves(self, contexts: int) -> Iterator[Curve]:
        """Score the first query of the very prompts that the validation loss is taken on."""

        def first_queries() -> Iterator[Prompts]:
            return (prompts.first_query() for prompts in self.validation_batches(contexts))

        ceiling = Enumeration(self, self)
        yield (
            Suite({"on": "training tasks"}, first_queries, (ACCURACY,), ceiling, key=self),
            CEILING if ceiling.exists else None,
        )
        if self.test_tasks:
            batches = partial(self.test_batches, "test", self.test_tasks, contexts)
            # Named by its tasks, since they may change while the run stays the same.
            name, key = f"test: {self.test_tasks.summary}", [self, self.test_tasks.members]
            yield Suite({"on": name}, batches, (ACCURACY,), key=key, is_shifted=True), None
