"""Exact match task by task, trained on or not."""

import json
from collections.abc import Iterator
from typing import Literal

import pandas as pd
from pydantic import Field

from icl_lab.analyses.base import Test
from icl_lab.analyses.charts import Chart, Experiment, Grid, Heatmaps
from icl_lab.analyses.rows import Row, grouped, share_row
from icl_lab.core.prompts import Predictor
from icl_lab.runs.config import RunConfig
from icl_lab.tasks.arithmetic.analyses.base import ArithmeticAnalysis, exact_matches
from icl_lab.tasks.arithmetic.task import ArithmeticTask
from icl_lab.tasks.arithmetic.task_sets import TaskSet


class TaskMap(ArithmeticAnalysis):
    conditions = ("task", "split")
    usual_references = ()

    kind: Literal["task_map"] = "task_map"
    contexts: int = Field(100, ge=2, le=10**6, description="Test prompts of each task.")

    def check(self, config: RunConfig) -> None:
        super().check(config)
        self.data_of(config).check_ancestors_known()

    def cost(self, config: RunConfig) -> float:
        tasks = self.tasks_for(self.data_of(config))
        return 2 * len(tasks.members) * self.contexts * config.prompt_cost(1)

    def prompts(self, data: ArithmeticTask) -> Iterator[Test]:
        trained = set(data.seen_tasks)
        for task in self.tasks_for(data).members:
            batches = data.test_batches(
                f"{self.kind}/{task}", TaskSet(tasks=(task,)), self.contexts
            )
            yield {"split": "trained" if task in trained else "held out"}, batches

    def score(self, predictor: Predictor, data: ArithmeticTask) -> pd.DataFrame:
        return pd.concat(
            exact_matches(predictor, batches).assign(**where)
            for where, batches in self.prompts(data)
        )

    def summarise(self, scores: pd.DataFrame, data: ArithmeticTask) -> Iterator[Row]:
        for where, part in grouped(scores, *self.conditions):
            yield share_row("accuracy", part["correct"], **where)

    def charts(self, found: Experiment) -> Iterator[Chart]:
        """Tasks of more than two coefficients have no map, and only their table."""
        tasks, grids = found.models["task"].map(json.loads), []
        rows = found.models.assign(a=tasks.str[0], b=tasks.str[1])[tasks.map(len) == 2]
        for run, part in rows.groupby("predictor", sort=False):
            values, splits = (
                part.pivot(index="a", columns="b", values=v) for v in ("value", "split")
            )
            grids.append(
                Grid(found.marked(run), 100 * values, (0, 100), framed=splits == "held out")
            )
        if grids:
            caption = "Accuracy on each task. An orange frame marks one never trained on."
            yield Heatmaps(caption, grids, "b", "a", "exact match (%)", columns=3)
