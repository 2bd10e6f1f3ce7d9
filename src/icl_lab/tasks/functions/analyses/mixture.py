"""Contexts that mix two functions point by point: does a predictor fit one, or both?"""

from collections.abc import Iterator
from functools import partial
from typing import Literal

import pandas as pd

from icl_lab.analyses.charts import WHOLE_RANGE, Chart, Dots, Experiment
from icl_lab.analyses.rows import ResultRow, mean_row, share_row
from icl_lab.core.metrics import Metric
from icl_lab.core.spaces import Classes
from icl_lab.core.suites import Suite
from icl_lab.errors import InputError
from icl_lab.runs.config import RunConfig
from icl_lab.tasks.functions.analyses.base import PairAnalysis
from icl_lab.tasks.functions.prompts import PromptSampler
from icl_lab.tasks.functions.task import FunctionTask

# The blended-training paper's thresholds, from its appendix C.2.
FITS, LEAD = 0.6, 0.2


class Mixture(PairAnalysis):
    version = 2
    conditions = ("category", "queries")

    kind: Literal["mixture"] = "mixture"

    def check(self, config: RunConfig) -> None:
        super().check(config)
        if config.data.y_space != Classes(2):
            raise InputError("mixture needs two classes, which its thresholds are set for")

    def suites(self, task: FunctionTask) -> Iterator[Suite]:
        yield self.suite_of(task, partial(PromptSampler(self.spec(), task).mixed, self.families))

    def summarise(self, scores: pd.DataFrame, task: FunctionTask) -> Iterator[ResultRow]:
        first, second = (scores[f"accuracy_{family}"] for family in self.families)
        lead = (first - second).round(9)  # or 0.55 - 0.35 would count as more than 0.2
        categories = pd.DataFrame(
            {
                self.families[0]: (lead > LEAD) & (second < FITS),
                self.families[1]: (lead < -LEAD) & (first < FITS),
                "Target": (first > FITS) & (second > FITS),
            }
        )
        categories["Others"] = ~categories.any(axis=1)
        for category, members in categories.items():
            yield share_row("share_of_contexts", members, category=category)
        for metric, queries in (
            ("accuracy", "agreeing"),
            ("confidence", "agreeing"),
            ("confidence", "differing"),
        ):
            yield mean_row(
                Metric.share(metric), scores[f"{metric}_{queries}"].dropna(), queries=queries
            )

    def charts(self, experiment: Experiment) -> Iterator[Chart]:
        experiment = experiment.where(metric="share_of_contexts")
        panels = experiment.panels("category", limits=WHOLE_RANGE)
        caption = "Which of a mixed context's functions each predictor fits, with 95% intervals."
        yield Dots(caption, panels)
