"""The settings and the sampler of arithmetic."""

from collections.abc import Iterator, Mapping, Sequence
from functools import lru_cache
from typing import Annotated, Any, Literal, Self

import torch
from pydantic import Field, model_validator
from torch import Tensor

from icl_lab.config.settings import Neutral, Settings, digest
from icl_lab.core.capabilities import HasLineage
from icl_lab.core.spaces import MAX_DIGITS, Integers
from icl_lab.core.streams import SHARED_SEED, Stream
from icl_lab.core.task import Task
from icl_lab.errors import InputError, located
from icl_lab.tasks.arithmetic.prompts import Equations
from icl_lab.tasks.arithmetic.task_sets import TaskSet, TestTasks, pool_and_rest

MAX_SHOTS = 64
TEST_BATCH = 100


class Restriction(Settings):
    """Leaves a part of one coefficient's multiplication table out of the prompts."""

    coefficient: int = Field(description="The value whose operands are restricted, as a or as b.")
    last_digits: tuple[Annotated[int, Field(ge=0, le=9)], ...] = Field(
        min_length=1, description="The digits that those operands may end in."
    )

    def apply(self, tasks: Tensor, operands: Tensor, stream: Stream) -> Tensor:
        """Draw the last digits again, of those `operands` that the coefficient multiplies."""
        allowed = torch.tensor(sorted(set(self.last_digits)))
        endings = allowed[stream.integers(len(allowed), *operands.shape)]
        return operands.where(tasks != self.coefficient, operands - operands % 10 + endings)


class ArithmeticData(TaskSet, Task, HasLineage):
    """The keys of arithmetic, and the sampling of its prompts. `ArithmeticTask` adds the tests and
    references."""

    prompt_type = Equations
    incidental = frozenset({"test"})

    pool: Annotated[int | None, Neutral(None)] = Field(
        None,
        ge=1,
        description="Train on only so many of the tasks, chosen at random. The rest are the test, "
        "unless `test` is given. Every seed has the same ones, and a larger pool holds a smaller.",
    )
    digits: int = Field(4, ge=1, lt=MAX_DIGITS, description="The most digits in an operand.")
    operands: Literal["by_length", "uniform", "below_modulus"] = Field(
        "by_length",
        description="`by_length`: a uniform length, then a uniform value of that length. "
        "`uniform`: uniform over all values. `below_modulus`: uniform from 0 to `modulus` − 1, "
        "and `digits` is then by default as many as those have.",
    )
    restrict: Annotated[Restriction | None, Neutral(None)] = Field(
        None, description="Shows one coefficient only beside operands with certain last digits."
    )
    shots: int = Field(4, ge=0, le=MAX_SHOTS, description="Solved examples in a context.")
    queries: int = Field(
        1, ge=1, le=64, description="The number of queries in each training prompt."
    )
    curriculum_steps: int = Field(
        0,
        ge=0,
        description="Not with `examples` or `below_modulus`. Over this many steps the most digits "
        "in a training operand rise from 1 to `digits`. Validation and tests always take `digits`.",
    )
    modulus: int | None = Field(
        None, ge=2, le=10**MAX_DIGITS, description="If set, z is taken modulo this number."
    )
    notation: Literal["cipher", "digits", "words"] = Field(
        "cipher",
        description="How `hf` models and `icl sample` see a prompt as text. A model trained from "
        "scratch has a symbol for each digit in both `cipher` and `digits`, and for each word.",
    )
    examples: int | None = Field(
        None,
        ge=10,
        le=10**6,
        description="The number of prompts in a fixed data set. `null` draws new prompts at every "
        "step.",
    )
    validation_share: float = Field(
        0.2, gt=0, lt=1, description="With `examples` only. The share kept for validation."
    )
    test: TestTasks | None = Field(
        None,
        description="Test tasks, which are also scored during training. They never choose a "
        "checkpoint.",
    )

    _ancestors: "tuple[ArithmeticData, ...]" = ()
    _has_lost_ancestor: bool = False
    _curriculum_start: int = 0  # the steps of it that the ancestors took

    @classmethod
    def defaults_for(cls, values: Mapping[str, Any]) -> dict[str, Any]:
        defaults: dict[str, Any] = {}
        if values.get("tasks") is None:
            defaults["coefficients"] = [list(range(10))] * 2
        if values.get("operands") == "below_modulus" and isinstance(values.get("modulus"), int):
            defaults["digits"] = len(str(values["modulus"] - 1))
        return defaults

    @model_validator(mode="after")
    def _check(self) -> Self:
        self.check_exact(self)
        if self.test_tasks:
            with located("test"):
                self.test_tasks.check_against(self)
                self.check_exact(self.test_tasks)
        if self.examples and not 1 <= self._training_examples <= self.examples - 2:
            raise InputError("validation_share must leave 1 example to train on and 2 to validate")
        return self

    @model_validator(mode="after")
    def _check_operands(self) -> Self:
        if self.operands == "below_modulus":
            if not self.modulus:
                raise InputError("operands: below_modulus needs a modulus")
            if self.modulus > 10**self.digits:
                raise InputError(
                    f"operands below {self.modulus} need more digits than {self.digits}"
                )
            if self.restrict:
                raise InputError("restrict could take an operand past the modulus")
        if self.restrict and not (self.table == (value := self.restrict.coefficient)).any():
            raise InputError(f"restrict would have no effect: no training task has a {value}")
        return self

    @property
    def members(self) -> tuple[tuple[int, ...], ...]:
        """The training tasks' coefficients, sorted."""
        return self._split(self.pool)[0].members if self.pool else super().members

    @property
    def table(self) -> Tensor:
        return self._split(self.pool)[0].table if self.pool else super().table

    @property
    def test_tasks(self) -> TestTasks | None:
        """The tasks of `test`, or else those that `pool` leaves out."""
        return self.test or (self._split(self.pool)[1] if self.pool else None)

    def _split(self, pool: int) -> tuple[TaskSet, TestTasks | None]:
        return pool_and_rest(self.coefficients, self.tasks, pool)

    def check_exact(self, tasks: TaskSet) -> None:
        """Refuse tasks whose z could have too many digits for a float64 to hold exactly."""
        if max(sum(map(abs, task)) for task in tasks.members) * 10**self.digits > 10**MAX_DIGITS:
            raise InputError(f"these coefficients and digits give a z of over {MAX_DIGITS} digits")

    def keys_for_child(self, keys: dict[str, Any], given: Mapping[str, Any]) -> dict[str, Any]:
        keys = _without_replaced_tasks(keys, given)
        if keys["test"] and isinstance(given.get("test"), Mapping):
            keys["test"] = _without_replaced_tasks(keys["test"], given["test"])
        return keys

    def start_after(
        self, parent: Task, parent_start: Mapping[str, int], steps: int, seed: int
    ) -> dict[str, int]:
        """Return the steps gone by of a curriculum that this task shares with its parent. A fixed
        data set needs no record, since it is the same for every seed."""
        if not isinstance(parent, ArithmeticData) or self.examples or parent.examples:
            return {}
        if self.curriculum_steps != parent.curriculum_steps:
            return {}
        gone_by = min(parent_start.get("curriculum_steps", 0) + steps, self.curriculum_steps)
        return {"curriculum_steps": gone_by} if gone_by else {}

    def following(self, ancestors: Sequence[Task | None], start: Mapping[str, int]) -> Self:
        task = self.model_copy()
        task._ancestors = tuple(
            ancestor
            for ancestor in ancestors
            if isinstance(ancestor, ArithmeticData) and ancestor.variables == self.variables
        )
        task._has_lost_ancestor = None in ancestors
        task._curriculum_start = start.get("curriculum_steps", 0)
        return task

    @property
    def inherited_tasks(self) -> list[tuple[int, ...]]:
        """The tasks that an ancestor trained on, and this run does not. They are sorted."""
        return sorted(
            {task for ancestor in self._ancestors for task in ancestor.members} - {*self.members}
        )

    @property
    def seen_tasks(self) -> list[tuple[int, ...]]:
        """The tasks that this run or an ancestor trained on. They are sorted."""
        return sorted([*self.members, *self.inherited_tasks])

    def check_held_out(self) -> None:
        if self.test_tasks:
            with located("test"):
                self.check_unseen(self.test_tasks)
        for ancestor in self._ancestors if self.examples else ():
            has_our_examples = ancestor._data_set_key == self._data_set_key
            if has_our_examples and ancestor._training_examples > self._training_examples:
                raise InputError(
                    "an ancestor trained on examples that this run would validate on: "
                    f"validation_share can be at most its {ancestor.validation_share}"
                )

    def check_unseen(self, test: TestTasks) -> None:
        """Refuse a held-out test with a task that an ancestor trained on, or may have."""
        if not test.held_out:
            return
        self.check_ancestors_known()
        if shared := sorted({*test.members} & {*self.inherited_tasks}):
            raise InputError(
                f"an ancestor of this model trained on {len(shared)} of the held-out tasks, such "
                f"as {list(shared[0])}. If that is meant, give the test held_out: false"
            )

    def check_ancestors_known(self) -> None:
        if self._has_lost_ancestor:
            raise InputError(
                "no task can count as held out, since an ancestor of this model is gone and its "
                "tasks were not recorded. Put its folder back where train.start_from named it, "
                "or give a test with held_out: false"
            )

    @property
    def _data_set_key(self) -> tuple[Any, ...]:
        """All that decides the examples of a fixed data set."""
        shape = self.examples, self.shots, self.queries
        return self.members, self.digits, self.operands, self.restrict, self.modulus, shape

    def unused(self) -> set[str]:
        keys = {"curriculum_steps"} if self.examples else {"validation_share"}
        return keys | {"curriculum_steps"} if self.operands == "below_modulus" else keys

    def identity(self) -> dict[str, Any]:
        return super().identity() | {"coefficients": None, "tasks": digest(self.members)}

    @property
    def label(self) -> str:
        return f"{len(self.members)}tasks-{self.digits}digit-{self.shots}shot"

    @property
    def context_points(self) -> int:
        return self.shots

    @property
    def prompt_length(self) -> int:
        return self.shots + self.queries

    @property
    def x_space(self) -> Integers:
        return Integers(dim=self.variables)

    @property
    def y_space(self) -> Integers:
        return Integers()

    def z_range(self, tasks: TaskSet) -> tuple[int, int]:
        """Return the least and the greatest z that `tasks` can give."""
        if self.modulus:
            return 0, self.modulus - 1
        table, largest = tasks.table, 10**self.digits - 1
        lowest, highest = table.clamp_max(0).sum(1).min(), table.clamp_min(0).sum(1).max()
        return int(lowest) * largest, int(highest) * largest

    def solve(self, tasks: Tensor, operands: Tensor) -> Tensor:
        """Compute z from coefficients and operands that broadcast together."""
        z = (tasks * operands).sum(-1)
        return z % self.modulus if self.modulus else z

    def prompts_of(self, tasks: Tensor, queries: int, stream: Stream) -> Equations:
        """Draw a prompt for each of `tasks` [batch, variables]."""
        shape = len(tasks), self.shots + queries, self.variables
        if self.operands == "uniform":
            operands = stream.integers(10**self.digits, *shape)
        elif self.operands == "below_modulus":
            assert self.modulus
            operands = stream.integers(self.modulus, *shape)
        else:
            ends = 10 ** (1 + stream.integers(self.digits, *shape))
            operands = stream.between(torch.where(ends == 10, 0, ends // 10), ends)
        if self.restrict:
            operands = self.restrict.apply(tasks[:, None], operands, stream)
        z, k = self.solve(tasks[:, None], operands), self.shots
        context = operands[:, :k], z[:, :k], z[:, :k]
        return Equations(*context, operands[:, k:], z[:, k:], tasks, self.notation)

    def _draw(self, tasks: TaskSet, count: int, queries: int, stream: Stream) -> Equations:
        return self.prompts_of(
            tasks.table[stream.integers(len(tasks.table), count)], queries, stream
        )

    def sample(self, count: int, stream: Stream) -> Equations:
        return self._draw(self, count, self.queries, stream)

    def batch(self, size: int, seed: int, step: int) -> Equations:
        """Draw the training prompts of a step. A fixed data set is shuffled anew for each epoch."""
        if not self.examples:
            return self._at(step).sample(size, Stream(seed, "train", step))
        count, places = self._training_examples, torch.arange((step - 1) * size, step * size)
        rows = [
            _shuffled(count, seed, epoch)[places[places // count == epoch] % count]
            for epoch in (places // count).unique().tolist()
        ]
        return _data_set(self).rows(torch.cat(rows))

    def _at(self, step: int) -> Self:
        """Return the distribution that the curriculum has reached at `step`."""
        step += self._curriculum_start
        if step > self.curriculum_steps:
            return self
        digits = 1 + (step - 1) * (self.digits - 1) // self.curriculum_steps
        return self.model_copy(update={"digits": digits})

    def validation_batches(self, count: int) -> Iterator[Equations]:
        """Yield up to `count` prompts of the training tasks that are not trained on."""
        if not self.examples:
            yield from self.test_batches("validation", self, count)
            return
        kept = torch.arange(self._training_examples, self.examples)[:count]
        yield from map(_data_set(self).rows, kept.split(TEST_BATCH))

    def test_batches(
        self, name: str, tasks: TaskSet, count: int, queries: int = 1
    ) -> Iterator[Equations]:
        """Yield fresh prompts, which are the same for every model with these operands and shots."""
        for step, start in enumerate(range(0, count, TEST_BATCH)):
            prompts = self._draw(tasks, TEST_BATCH, queries, Stream(SHARED_SEED, name, step))
            yield prompts.rows(slice(count - start))

    @property
    def _training_examples(self) -> int:
        return round((self.examples or 0) * (1 - self.validation_share))


def _without_replaced_tasks(keys: dict[str, Any], given: Mapping[str, Any]) -> dict[str, Any]:
    """Drop both `tasks` and `coefficients` from inherited `keys` if a child has `given` either,
    since they say one thing."""
    ways = {"tasks", "coefficients"}
    if not any(value for key, value in given.items() if str(key).casefold() in ways):
        return keys
    return {key: value for key, value in keys.items() if key not in ways}


@lru_cache(maxsize=1)
def _data_set(data: ArithmeticData) -> Equations:
    """Draw the fixed data set, which is the same for every seed, as a published one would be."""
    return data.sample(data.examples or 0, Stream(SHARED_SEED, "data set"))


@lru_cache(maxsize=2)
def _shuffled(count: int, seed: int, epoch: int) -> Tensor:
    return Stream(seed, "epoch", epoch).permutation(count)
