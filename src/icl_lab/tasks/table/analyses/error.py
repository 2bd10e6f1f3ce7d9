"""On a table, `error` is the squared error after a whole context, or at each of `lengths`."""

from collections.abc import Iterator
from typing import Literal

from pydantic import Field

from icl_lab.analyses.charts import Chart, Dots, Experiment
from icl_lab.analyses.context_length import ContextLength
from icl_lab.analyses.needs import Needs
from icl_lab.core.task import Task
from icl_lab.errors import InputError
from icl_lab.runs.config import RunConfig
from icl_lab.tasks.table.task import TableTask


class TableError(ContextLength):
    needs = Needs(task=TableTask)

    kind: Literal["error"] = "error"  # type: ignore[assignment]
    queries: int = Field(10, ge=1, le=10**5, description="The number of queries per context.")

    def lengths_for(self, task: Task) -> list[int]:
        return sorted({*(self.lengths or [task.context_points])})

    def check(self, config: RunConfig) -> None:
        super().check(config)
        if config.data.y_space.is_discrete:
            raise InputError("error needs `labels: real`. For classes, take accuracy")

    def charts(self, experiment: Experiment) -> Iterator[Chart]:
        if len(set(self.lengths)) > 1:
            yield from super().charts(experiment)
        else:
            caption = "Squared error, over the variance of the table's labels, with 95% intervals."
            yield Dots(caption, experiment.where(metric="error").panels("family"))
