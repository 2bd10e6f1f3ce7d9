"""How far a few examples pin a task down, by exact enumeration. It tests no model: a run only lends
its tasks."""

from collections.abc import Iterator, Mapping
from typing import Annotated, Literal

import pandas as pd
from pydantic import Field

from icl_lab.analyses.arithmetic import ArithmeticAnalysis
from icl_lab.analyses.references import CEILING, Ceiling
from icl_lab.analyses.rows import Row, grouped, mean_row, share_row
from icl_lab.data.arithmetic import MAX_SHOTS, ArithmeticData
from icl_lab.data.notation import MAX_DIGITS
from icl_lab.references.enumeration import Enumeration
from icl_lab.runs.config import RunConfig


class Identifiability(ArithmeticAnalysis):
    conditions = ("shots",)
    usual_references = (CEILING,)
    tests_models = takes_any_predictor = False

    kind: Literal["identifiability"] = "identifiability"
    digits: int = Field(4, ge=1, lt=MAX_DIGITS, description="In place of the run's.")
    shots: tuple[Annotated[int, Field(ge=0, le=MAX_SHOTS)], ...] = Field(
        (0, 1, 2, 4), min_length=1, description="In place of the run's."
    )

    def _resized(self, data: ArithmeticData) -> ArithmeticData:
        return data.model_copy(update={"digits": self.digits, "shots": max(self.shots)})

    def check(self, configs: Mapping[str, RunConfig]) -> None:
        super().check(configs)
        for data in map(self.data_of, configs.values()):
            self._resized(data).check_exact(self.tasks_for(data))

    def cost(self, config: RunConfig) -> float:
        return 1e7 * self.contexts * len(self.shots)

    def score(self, predictor: Ceiling, data: ArithmeticData) -> pd.DataFrame:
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

    def summarise(self, scores: pd.DataFrame) -> Iterator[Row]:
        for where, part in grouped(scores, "shots"):
            yield share_row("one_task_left", part["tasks_left"] == 1, **where)
            yield mean_row("task_named", 1 / part["tasks_left"], **where)
