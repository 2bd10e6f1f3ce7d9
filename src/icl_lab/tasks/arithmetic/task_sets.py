"""Sets of arithmetic tasks. A task is the coefficients (a, b, ...) of z = ax + by + ..."""

import math
from functools import lru_cache
from itertools import product
from typing import Annotated, Self

import torch
from pydantic import Field, model_validator
from torch import Tensor

from icl_lab.config.settings import Settings, digest
from icl_lab.core.streams import SHARED_SEED, Stream
from icl_lab.errors import InputError

MAX_TASKS, MAX_VARIABLES = 100_000, 8

Coefficients = tuple[Annotated[int, Field(strict=True, ge=-(10**6), le=10**6)], ...]


class TaskSet(Settings):
    """A set of tasks, given as a grid of coefficients or one by one."""

    coefficients: tuple[Coefficients, ...] | None = Field(
        None, description="The values of a, of b, and of any more. Every combination is a task."
    )
    tasks: tuple[Coefficients, ...] | None = Field(
        None, description="The tasks one by one, in place of `coefficients`."
    )

    @model_validator(mode="after")
    def _check_tasks(self) -> Self:
        if (self.coefficients is None) == (self.tasks is None):
            raise InputError("give either coefficients or tasks")
        count = (
            len(self.tasks)
            if self.tasks is not None
            else math.prod(map(len, self.coefficients or [[]]))
        )
        if count == 0:
            raise InputError("the task set is empty")
        if count > MAX_TASKS:
            raise InputError(f"the task set has more than {MAX_TASKS:,} tasks")
        listed = _members(self.coefficients, self.tasks)
        widths = {len(task) for task in listed}
        if len(widths) > 1 or not 2 <= min(widths) <= MAX_VARIABLES:
            raise InputError(
                f"every task needs the same number of coefficients, 2 to {MAX_VARIABLES}"
            )
        if len(set(listed)) < count:
            raise InputError("a task or a coefficient is listed twice")
        return self

    @property
    def members(self) -> tuple[tuple[int, ...], ...]:
        """The tasks' coefficients. They are sorted, so that the order in the file changes
        nothing."""
        return _members(self.coefficients, self.tasks)

    @property
    def table(self) -> Tensor:  # [tasks, variables]
        return _table(self.coefficients, self.tasks)

    @property
    def variables(self) -> int:
        return len(self.members[0])

    @property
    def summary(self) -> str:
        """A short description, such as `a=5, b=0..9`, or else the count and a hash."""
        axes = [sorted(set(values)) for values in zip(*self.members, strict=True)]
        is_grid = math.prod(map(len, axes)) == len(self.members)
        if not is_grid or any(axis[-1] - axis[0] >= len(axis) for axis in axes):
            return f"{len(self.members)} tasks ({digest(self.members)[:4]})"
        spans = [f"{axis[0]}..{axis[-1]}" if len(axis) > 1 else axis[0] for axis in axes]
        return ", ".join(f"{name}={span}" for name, span in zip("abcdefgh", spans, strict=False))


class TestTasks(TaskSet):
    """A set of tasks to test on."""

    held_out: bool = Field(
        True, description="Whether it is an error for any of these tasks to be a training task."
    )

    def check_against(self, training: TaskSet) -> None:
        if self.variables != training.variables:
            raise InputError(
                f"the test tasks have {self.variables} variables, "
                f"and the training tasks {training.variables}"
            )
        if self.held_out and (shared := sorted(set(self.members) & set(training.members))):
            raise InputError(
                f"the held-out test overlaps the training tasks in {len(shared)} of them, such as "
                f"{list(shared[0])}. If that is meant, give the test held_out: false"
            )


Listed = tuple[tuple[int, ...], ...] | None


@lru_cache(maxsize=64)
def pool_and_rest(
    coefficients: Listed, tasks: Listed, size: int
) -> tuple[TaskSet, TestTasks | None]:
    """Split a task set at random into `size` tasks and the rest, if any. The split is the same for
    every seed, and a smaller pool is a part of a larger one."""
    listed = _members(coefficients, tasks)
    if size > len(listed):
        raise InputError(f"pool is {size:,}, and there are only {len(listed):,} tasks")
    order = Stream(SHARED_SEED, "pool").permutation(len(listed)).tolist()
    shuffled = tuple(listed[index] for index in order)
    rest = TestTasks(tasks=shuffled[size:]) if size < len(listed) else None
    return TaskSet(tasks=shuffled[:size]), rest


@lru_cache(maxsize=64)
def _members(coefficients: Listed, tasks: Listed) -> tuple[tuple[int, ...], ...]:
    return tuple(sorted(tasks or product(*coefficients or ())))


@lru_cache(maxsize=64)
def _table(coefficients: Listed, tasks: Listed) -> Tensor:
    return torch.tensor(_members(coefficients, tasks))
