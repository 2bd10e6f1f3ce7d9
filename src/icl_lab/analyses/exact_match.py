"""Exact match of the generated answer, on the training tasks and on the test tasks. The
`familiar test` is those test prompts in which at most one coefficient is new to its place."""

import json
from collections.abc import Iterator, Mapping
from typing import ClassVar, Literal

import pandas as pd
from pydantic import Field

from icl_lab.analyses.arithmetic import ArithmeticAnalysis
from icl_lab.analyses.references import BLIND, THE_THREE, Ceiling, on_tasks
from icl_lab.analyses.rows import Row, grouped, share_row
from icl_lab.data.arithmetic import ArithmeticData
from icl_lab.data.prompts import Predictor
from icl_lab.data.tasks import TaskSet, TestTasks
from icl_lab.errors import located
from icl_lab.runs.config import RunConfig
from icl_lab.statistics.metrics import exact_matches


class ExactMatch(ArithmeticAnalysis):
    version = 2
    conditions: ClassVar[tuple[str, ...]] = ("split",)
    usual_references: ClassVar[tuple[str, ...]] = (*THE_THREE, BLIND)

    kind: Literal["exact_match"] = "exact_match"
    over: TestTasks | None = Field(
        None, description="The test tasks, if not each run's `data.test`."
    )

    def tasks_for(self, data: ArithmeticData) -> TaskSet:
        return self.over or data.test or data

    def _splits(self, data: ArithmeticData) -> dict[str, TaskSet]:
        test = self.over or data.test
        return {"validation": data, "test": test} if test else {"validation": data}

    def key(self, config: RunConfig) -> object:
        return [super().key(config), list(self._splits(self.data_of(config)))]

    def check(self, configs: Mapping[str, RunConfig]) -> None:
        super().check(configs)
        for name, config in configs.items():
            with located(f"run {name}"):
                if self.over:
                    self.over.check_against(self.data_of(config))

    def cost(self, config: RunConfig) -> float:
        return 4 * self.contexts * config.prompt_cost(1)

    def score(self, predictor: Predictor | Ceiling, data: ArithmeticData) -> pd.DataFrame:
        """On fresh prompts: those that chose the checkpoint would flatter it."""
        seen, tables = [set(values) for values in zip(*data.members, strict=True)], []
        for split, tasks in self._splits(data).items():
            batches = data.test_batches(f"{self.kind}/{split}", tasks, self.contexts)
            scores = exact_matches(on_tasks(predictor, data, tasks), batches)
            new = [
                sum(value not in known for value, known in zip(json.loads(task), seen, strict=True))
                for task in scores["task"]
            ]
            tables.append(scores.assign(split=split, new_coefficients=new))
        return pd.concat(tables)

    def summarise(self, scores: pd.DataFrame) -> Iterator[Row]:
        for where, part in grouped(scores, "split"):
            yield share_row("accuracy", part["correct"], **where)
        if len(familiar := scores.query("split == 'test' and new_coefficients <= 1")):
            yield share_row("accuracy", familiar["correct"], split="familiar test")
