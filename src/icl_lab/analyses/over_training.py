"""The main score at each snapshot that a run kept, on the same contexts."""

from collections.abc import Iterator
from typing import Literal

import pandas as pd

from icl_lab.analyses.by_suite import SuiteAnalysis, by_suite, metrics_of
from icl_lab.analyses.charts import Chart, Experiment, over_training
from icl_lab.analyses.needs import Needs
from icl_lab.analyses.references import WITH_CEILING
from icl_lab.analyses.rows import ResultRow, mean_row
from icl_lab.core.task import Task


class OverTraining(SuiteAnalysis):
    needs = Needs(snapshots=True)
    reference_choice = WITH_CEILING

    kind: Literal["over_training"] = "over_training"

    def metric_names(self, task: Task) -> list[str]:
        return metrics_of(self.suites(task))

    def summarise(self, scores: pd.DataFrame, task: Task) -> Iterator[ResultRow]:
        for suite, part in by_suite(scores, self.suites(task)):
            yield mean_row(suite.metric, part[suite.metric.name], **suite.conditions)

    def charts(self, experiment: Experiment) -> Iterator[Chart]:
        return over_training(experiment, self.conditions, self.curves_by)
