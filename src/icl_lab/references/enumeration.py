"""The Bayes predictor for arithmetic, exact because every task can be tried."""

from dataclasses import dataclass

import torch
from torch import Tensor

from icl_lab.data.arithmetic import ArithmeticData
from icl_lab.data.prompts import Answers
from icl_lab.data.tasks import TaskSet


@dataclass(frozen=True)
class Enumeration:
    """Answers with the z that most of the tasks which fit the context give, the least of several.

    On prompts of `tasks` that is the ceiling. Where no task fits, it gives no answer.
    """

    data: ArithmeticData
    tasks: TaskSet

    def predict(self, x: Tensor, y: Tensor, queries: Tensor) -> Answers:
        predictions = torch.full(queries.shape[:2], torch.nan, dtype=torch.float64)
        for row in range(len(x)):
            fitting = self.tasks.table
            for operands, z in zip(x[row], y[row], strict=True):
                fitting = fitting[self.data.solve(fitting, operands) == z]
            for column, query in enumerate(queries[row] if len(fitting) else ()):
                answers, votes = self.data.solve(fitting, query).unique(return_counts=True)
                predictions[row, column] = answers[votes.argmax()]
        return Answers(predictions)
