"""Exact match of the generated answer, on the training tasks and on the test tasks."""

from collections.abc import Iterator, Mapping
from typing import Literal

import pandas as pd
from pydantic import Field

from icl_lab.analyses.arithmetic import ArithmeticAnalysis
from icl_lab.analyses.base import Row, row
from icl_lab.data.arithmetic import ArithmeticData
from icl_lab.data.prompts import Predictor
from icl_lab.data.tasks import TaskSet, TestTasks
from icl_lab.errors import located
from icl_lab.references.enumeration import Enumeration
from icl_lab.runs.config import RunConfig
from icl_lab.statistics import intervals
from icl_lab.statistics.metrics import exact_matches


class ExactMatch(ArithmeticAnalysis):
    conditions = ("split",)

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

    def score(self, predictor: Predictor, data: ArithmeticData) -> pd.DataFrame:
        """On fresh prompts: those that chose the checkpoint would flatter it."""
        tables = []
        for split, tasks in self._splits(data).items():
            ours, best = (
                exact_matches(who, data.test_batches(f"{self.kind}/{split}", tasks, self.contexts))
                for who in (predictor, Enumeration(data, tasks))
            )
            tables.append(ours.assign(split=split, ceiling_correct=best["correct"]))
        return pd.concat(tables)

    def summarise(self, scores: pd.DataFrame) -> Iterator[Row]:
        for split, part in scores.groupby("split", sort=False):
            yield row("accuracy", intervals.share(part["correct"]), split=split)
            yield row("ceiling", intervals.share(part["ceiling_correct"]), split=split)
