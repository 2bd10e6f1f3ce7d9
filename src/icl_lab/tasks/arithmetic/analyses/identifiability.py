"""How far a few examples pin a task down, by exact enumeration. It tests no model: a run only lends
its tasks."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import Annotated, Literal

import pandas as pd
from pydantic import Field

from icl_lab.analyses.charts import Chart, Curves, Experiment, Panel
from icl_lab.analyses.needs import Needs
from icl_lab.analyses.references import ReferenceChoice
from icl_lab.analyses.rows import ResultRow, grouped, mean_row, share_row
from icl_lab.core.metrics import Metric
from icl_lab.core.prompts import Predictor, Prompts
from icl_lab.core.spaces import MAX_DIGITS
from icl_lab.core.suites import CEILING, Suite
from icl_lab.errors import InputError
from icl_lab.runs.config import RunConfig
from icl_lab.tasks.arithmetic.analyses.base import ArithmeticAnalysis
from icl_lab.tasks.arithmetic.data import MAX_SHOTS
from icl_lab.tasks.arithmetic.references import Enumeration
from icl_lab.tasks.arithmetic.task import ArithmeticTask


class Identifiability(ArithmeticAnalysis):
    needs = Needs(task=ArithmeticTask, model=False)
    reference_choice = ReferenceChoice((CEILING,), any_predictor=False)
    conditions = ("shots",)

    kind: Literal["identifiability"] = "identifiability"
    digits: int = Field(
        4, ge=1, lt=MAX_DIGITS, description="The most digits in an operand, in place of the run's."
    )
    shots: tuple[Annotated[int, Field(ge=0, le=MAX_SHOTS)], ...] = Field(
        (0, 1, 2, 4),
        min_length=1,
        description="The numbers of examples to test, in place of the run's.",
    )

    def _resized(self, data: ArithmeticTask) -> ArithmeticTask:
        return data.model_copy(update={"digits": self.digits, "shots": max(self.shots)})

    def check(self, config: RunConfig) -> None:
        super().check(config)
        data = self.data_of(config)
        if data.restrict:
            raise InputError("with data.restrict, the tasks that fit are not equally likely")
        self._resized(data).check_exact(self.tasks_for(data))

    def suites(self, data: ArithmeticTask) -> Iterator[Suite]:
        """Yield the same prompts with each number of shots."""
        longest = self.suite_of(self._resized(data), self.tasks_for(data), self.kind)

        def cut(shots: int) -> Iterator[Prompts]:
            return (prompts.first_points(shots) for prompts in longest.batches())

        for shots in dict.fromkeys(self.shots):
            yield replace(longest, conditions={"shots": shots}, batches=partial(cut, shots))

    def score(self, predictor: Predictor, suite: Suite, data: ArithmeticTask) -> pd.DataFrame:
        assert isinstance(predictor, Enumeration)  # the ceiling, which is its one reference
        contexts = (context for p in suite.batches() for context in zip(p.x, p.y, strict=True))
        left = [len(predictor.fitting(*context)) for context in contexts]
        return pd.DataFrame({"tasks_left": left}).reset_index(names="context")

    def summarise(self, scores: pd.DataFrame, data: ArithmeticTask) -> Iterator[ResultRow]:
        for where, part in grouped(scores, "shots"):
            yield share_row("one_task_left", part["tasks_left"] == 1, **where)
            yield mean_row(Metric.share("task_named"), 1 / part["tasks_left"], **where)

    def charts(self, experiment: Experiment) -> Iterator[Chart]:
        panels = [
            Panel(metric.replace("_", " "), rows, label="prompts (%)")
            for metric, rows in experiment.everyone.groupby("metric", sort=False)
        ]
        caption = (
            "How often just one task fits a context, and how often the likeliest is the true one."
        )
        yield Curves(caption, panels, "shots")
