"""The main score at each snapshot that a run kept, on the same contexts."""

from collections.abc import Iterator
from typing import Literal

import pandas as pd

from icl_lab.analyses.base import Steps
from icl_lab.analyses.by_suite import SuiteAnalysis
from icl_lab.analyses.charts import Chart, Experiment, over_training
from icl_lab.analyses.rows import Row, mean_row
from icl_lab.core.suites import CEILING
from icl_lab.core.task import Task


class OverTraining(SuiteAnalysis):
    extra_references = (CEILING,)

    kind: Literal["over_training"] = "over_training"

    @property
    def tested_steps(self) -> Steps:
        return self.snapshots or "all"

    def metric_names(self, task: Task) -> list[str]:
        return self.suite_metrics(task)

    def summarise(self, scores: pd.DataFrame, task: Task) -> Iterator[Row]:
        for suite, part in self.by_suite(scores, task):
            yield mean_row(suite.metric, part[suite.metric.name], **suite.conditions)

    def charts(self, found: Experiment) -> Iterator[Chart]:
        return over_training(found, self.conditions, self.curves_by)
