"""How far a few examples pin a task down, by exact enumeration. It tests no model: a run only lends
its tasks."""

from collections.abc import Iterator
from typing import Annotated, Literal

import pandas as pd
from pydantic import Field

from icl_lab.analyses.charts import Chart, Curves, Experiment, Panel
from icl_lab.analyses.rows import Row, grouped, mean_row, share_row
from icl_lab.core.metrics import Metric
from icl_lab.core.prompts import Predictor
from icl_lab.core.spaces import MAX_DIGITS
from icl_lab.core.suites import CEILING
from icl_lab.errors import InputError
from icl_lab.runs.config import RunConfig
from icl_lab.tasks.arithmetic.analyses.base import ArithmeticAnalysis
from icl_lab.tasks.arithmetic.data import MAX_SHOTS
from icl_lab.tasks.arithmetic.references import Enumeration
from icl_lab.tasks.arithmetic.task import ArithmeticTask


class Identifiability(ArithmeticAnalysis):
    conditions = ("shots",)
    extra_references = (CEILING,)
    tests_models = takes_any_predictor = False

    kind: Literal["identifiability"] = "identifiability"
    digits: int = Field(4, ge=1, lt=MAX_DIGITS, description="In place of the run's.")
    shots: tuple[Annotated[int, Field(ge=0, le=MAX_SHOTS)], ...] = Field(
        (0, 1, 2, 4), min_length=1, description="In place of the run's."
    )

    def _resized(self, data: ArithmeticTask) -> ArithmeticTask:
        return data.model_copy(update={"digits": self.digits, "shots": max(self.shots)})

    def check(self, config: RunConfig) -> None:
        super().check(config)
        data = self.data_of(config)
        self._resized(data).check_exact(self.tasks_for(data))

    def cost(self, config: RunConfig) -> float:
        return 1e7 * self.contexts * len(self.shots)

    def score(self, predictor: Predictor, data: ArithmeticTask) -> pd.DataFrame:
        raise InputError("identifiability tests no predictor")

    def score_ceiling(self, data: ArithmeticTask) -> pd.DataFrame:
        tasks, data, tables = self.tasks_for(data), self._resized(data), []
        for shots in dict.fromkeys(self.shots):
            left = [
                len(Enumeration(data, tasks).fitting(x[:shots], y[:shots]))
                for prompts in data.test_batches(self.kind, tasks, self.contexts)
                for x, y in zip(prompts.x, prompts.y, strict=True)
            ]
            table = pd.DataFrame({"shots": shots, "tasks_left": left})
            tables.append(table.reset_index(names="context"))
        return pd.concat(tables)

    def summarise(self, scores: pd.DataFrame, data: ArithmeticTask) -> Iterator[Row]:
        for where, part in grouped(scores, "shots"):
            yield share_row("one_task_left", part["tasks_left"] == 1, **where)
            yield mean_row(Metric.share("task_named"), 1 / part["tasks_left"], **where)

    def charts(self, found: Experiment) -> Iterator[Chart]:
        panels = [
            Panel(metric.replace("_", " "), rows, label="prompts (%)")
            for metric, rows in found.everyone.groupby("metric", sort=False)
        ]
        caption = (
            "How often just one task fits a context, and how often the likeliest is the true one."
        )
        yield Curves(caption, panels, "shots")
