"""Exact match task by task, trained on or not."""

from collections.abc import Iterator
from typing import Literal

import pandas as pd
from pydantic import Field

from icl_lab.analyses.arithmetic import ArithmeticAnalysis
from icl_lab.analyses.references import (
    BLIND,
    IDEAL,
    SELECTOR,
)
from icl_lab.analyses.rows import Row, grouped, share_row
from icl_lab.data.arithmetic import ArithmeticData
from icl_lab.data.prompts import Predictor
from icl_lab.data.tasks import TaskSet
from icl_lab.runs.config import RunConfig
from icl_lab.statistics.metrics import exact_matches


class TaskMap(ArithmeticAnalysis):
    conditions = ("task", "split")
    other_references = (IDEAL, SELECTOR, BLIND)

    kind: Literal["task_map"] = "task_map"
    contexts: int = Field(100, ge=2, le=10**6, description="Test prompts of each task.")

    def cost(self, config: RunConfig) -> float:
        tasks = self.tasks_for(self.data_of(config))
        return 2 * len(tasks.members) * self.contexts * config.prompt_cost(1)

    def score(self, predictor: Predictor, data: ArithmeticData) -> pd.DataFrame:
        trained, tables = set(data.members), []
        for task in self.tasks_for(data).members:
            batches = data.test_batches(
                f"{self.kind}/{task}", TaskSet(tasks=(task,)), self.contexts
            )
            split = "trained" if task in trained else "held out"
            tables.append(exact_matches(predictor, batches).assign(split=split))
        return pd.concat(tables)

    def summarise(self, scores: pd.DataFrame) -> Iterator[Row]:
        for where, part in grouped(scores, *self.conditions):
            yield share_row("accuracy", part["correct"], **where)
