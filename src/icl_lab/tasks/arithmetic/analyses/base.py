"""What the analyses of arithmetic share."""

from collections.abc import Iterable
from functools import partial
from typing import Any

import pandas as pd
from pydantic import Field

from icl_lab.analyses.base import Analysis
from icl_lab.analyses.needs import Needs
from icl_lab.core.metrics import ACCURACY
from icl_lab.core.prompts import Predictor, Prompts, ask
from icl_lab.core.suites import Suite
from icl_lab.errors import InputError
from icl_lab.runs.config import RunConfig
from icl_lab.tasks.arithmetic.models.settings import ArithmeticModel
from icl_lab.tasks.arithmetic.prompts import Equations
from icl_lab.tasks.arithmetic.references import Enumeration
from icl_lab.tasks.arithmetic.task import ArithmeticTask
from icl_lab.tasks.arithmetic.task_sets import TaskSet


class ArithmeticAnalysis(Analysis):
    needs = Needs(task=ArithmeticTask)

    over: TaskSet | None = Field(
        None,
        description="The tasks, as `coefficients` or `tasks`. By default, every combination of "
        "the coefficients in a run's training and test tasks.",
    )

    @staticmethod
    def data_of(config: RunConfig) -> ArithmeticTask:
        assert isinstance(config.data, ArithmeticTask)
        return config.data

    def tasks_for(self, data: ArithmeticTask) -> TaskSet:
        """Return the tasks that it tests a run on."""
        if self.over:
            return self.over
        known = [*data.seen_tasks, *(data.test_tasks.members if data.test_tasks else ())]
        return TaskSet.parse({"coefficients": [sorted(set(v)) for v in zip(*known, strict=True)]})

    def suite_of(
        self, data: ArithmeticTask, tasks: TaskSet, stream: str, queries: int = 1, **conditions: Any
    ) -> Suite:
        """Return fresh prompts of `tasks`, from the random stream of that name."""
        batches = partial(data.test_batches, stream, tasks, self.contexts, queries)
        ceiling, check = Enumeration(data, tasks), partial(data.check_split, tasks)
        # The scores say which tasks were trained on, and those of an ancestor count.
        key = [ceiling.key, data.inherited_tasks]
        return Suite(conditions, batches, (ACCURACY,), ceiling, key=key, check=check)

    def check(self, config: RunConfig) -> None:
        super().check(config)
        data = self.data_of(config)
        tasks = self.tasks_for(data)
        if tasks.variables != data.variables:
            raise InputError(f"it has {data.variables} variables, and over {tasks.variables}")
        data.check_exact(tasks)

    def check_before_scoring(self, config: RunConfig) -> None:
        super().check_before_scoring(config)
        assert isinstance(config.model, ArithmeticModel)
        config.model.check_tasks(self.data_of(config), self.tasks_for(self.data_of(config)))


def exact_matches(predictor: Predictor, batches: Iterable[Prompts]) -> pd.DataFrame:
    """Return a row for each prompt's first query, with the columns task, target, answer and
    correct."""
    rows = []
    for prompts in batches:
        assert isinstance(prompts, Equations)
        answers = ask(predictor, prompts.first_query()).predictions[:, 0]
        parts = prompts.tasks.tolist(), prompts.targets[:, 0].tolist(), answers.tolist()
        rows += [
            (str(task), z, answer, answer == z) for task, z, answer in zip(*parts, strict=True)
        ]
    table = pd.DataFrame(rows, columns=["task", "target", "answer", "correct"])
    # Whole numbers, unless a user's predictor gives fractions.
    return table.assign(answer=table["answer"].convert_dtypes()).reset_index(names="context")
