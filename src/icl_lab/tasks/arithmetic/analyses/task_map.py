"""Exact match task by task, trained on or not."""

import json
from collections.abc import Iterator
from typing import Literal

import pandas as pd
from pydantic import Field

from icl_lab.analyses.charts import Chart, Experiment, Heatmap, Heatmaps
from icl_lab.analyses.references import ReferenceChoice
from icl_lab.analyses.rows import ResultRow, grouped, share_row
from icl_lab.core.prompts import Predictor
from icl_lab.core.suites import Suite
from icl_lab.runs.config import RunConfig
from icl_lab.tasks.arithmetic.analyses.base import ArithmeticAnalysis, exact_matches
from icl_lab.tasks.arithmetic.task import ArithmeticTask
from icl_lab.tasks.arithmetic.task_sets import TaskSet


class TaskMap(ArithmeticAnalysis):
    reference_choice = ReferenceChoice(usual=())
    conditions = ("task", "split")

    kind: Literal["task_map"] = "task_map"
    contexts: int = Field(100, ge=2, le=10**6, description="Test prompts of each task.")

    def check(self, config: RunConfig) -> None:
        super().check(config)
        self.data_of(config).check_ancestors_known()

    def suites(self, data: ArithmeticTask) -> Iterator[Suite]:
        trained = set(data.seen_tasks)
        for task in self.tasks_for(data).members:
            split = "trained" if task in trained else "held out"
            yield self.suite_of(data, TaskSet(tasks=(task,)), f"{self.kind}/{task}", split=split)

    def score(self, predictor: Predictor, suite: Suite, data: ArithmeticTask) -> pd.DataFrame:
        return exact_matches(predictor, suite.batches())

    def summarise(self, scores: pd.DataFrame, data: ArithmeticTask) -> Iterator[ResultRow]:
        for where, part in grouped(scores, *self.conditions):
            yield share_row("accuracy", part["correct"], **where)

    def charts(self, experiment: Experiment) -> Iterator[Chart]:
        """Tasks of more than two coefficients have no map, and only their table."""
        tasks, grids = experiment.models["task"].map(json.loads), []
        rows = experiment.models.assign(a=tasks.str[0], b=tasks.str[1])[tasks.map(len) == 2]
        for run, part in rows.groupby("predictor", sort=False):
            values, splits = (
                part.pivot(index="a", columns="b", values=v) for v in ("value", "split")
            )
            grids.append(
                Heatmap(experiment.marked(run), 100 * values, (0, 100), framed=splits == "held out")
            )
        if grids:
            caption = "Accuracy on each task. An orange frame marks one never trained on."
            yield Heatmaps(caption, grids, "b", "a", "exact match (%)", columns=3)
