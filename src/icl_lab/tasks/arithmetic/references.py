"""The references for arithmetic, exact because every task can be tried."""

from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from icl_lab.core.answers import Answers
from icl_lab.core.spaces import MAX_DIGITS
from icl_lab.core.suites import ReferencePredictor
from icl_lab.errors import InputError
from icl_lab.tasks.arithmetic.data import ArithmeticData
from icl_lab.tasks.arithmetic.task_sets import TaskSet

BLIND = "blind"


@dataclass(frozen=True)
class _Exact(ReferencePredictor):
    data: ArithmeticData

    def check_prompt(self, *inputs: Tensor) -> None:
        x, _, queries = inputs
        room = 10**MAX_DIGITS // max(1, int(self.data.table.abs().sum(1).max()))
        if (x.abs() > room).any() or (queries.abs() > room).any():
            raise InputError(f"an operand is over {room:,}, so z could pass {MAX_DIGITS} digits")


@dataclass(frozen=True)
class Enumeration(_Exact):
    """Answers with the z that most of the tasks which fit the context give, or the least of several
    such.

    On prompts of `tasks` that is the ceiling. Where no task fits, it gives no answer.
    """

    tasks: TaskSet

    @property
    def key(self) -> Any:
        return [self.data, self.tasks.members]

    @property
    def exists(self) -> bool:
        """Under `restrict` the operands tell of the task too, which this does not weigh."""
        return not self.data.restrict

    def fitting(self, x: Tensor, y: Tensor) -> Tensor:
        """Return the tasks that give every z of one context. They are equally likely."""
        tasks = self.tasks.table
        for operands, z in zip(x, y, strict=True):
            tasks = tasks[self.data.solve(tasks, operands) == z]
        return tasks

    def predict(self, x: Tensor, y: Tensor, queries: Tensor) -> Answers:
        predictions = torch.full(queries.shape[:2], torch.nan, dtype=torch.float64)
        for row in range(len(x)):
            fitting = self.fitting(x[row], y[row])
            for column, query in enumerate(queries[row] if len(fitting) else ()):
                answers, votes = self.data.solve(fitting, query).unique(return_counts=True)
                predictions[row, column] = answers[votes.argmax()]
        return Answers(predictions)


@dataclass(frozen=True)
class Blind(_Exact):
    """The null: the best answer that the training tasks allow without a look at the context."""

    def predict(self, x: Tensor, y: Tensor, queries: Tensor) -> Answers:
        return Enumeration(self.data, self.data).predict(x[:, :0], y[:, :0], queries)


@dataclass(frozen=True)
class TaskSelector(_Exact):
    """Answers with the task of least squared error on the context, among those that the model or
    an ancestor trained on. Of ties, it takes the first."""

    @property
    def key(self) -> Any:
        return [self.data, self.data.inherited_tasks]

    def choose(self, x: Tensor, y: Tensor) -> Tensor:  # [batch, variables]
        tasks, solve = torch.tensor(self.data.seen_tasks), self.data.solve
        chosen = [
            (solve(tasks[:, None], operands) - z).double().square().sum(1).argmin()
            for operands, z in zip(x, y, strict=True)
        ]
        return tasks[torch.stack(chosen)]

    def predict(self, x: Tensor, y: Tensor, queries: Tensor) -> Answers:
        return Answers(self.data.solve(self.choose(x, y)[:, None], queries).double())
