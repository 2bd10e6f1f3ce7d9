"""Which of two functions a predictor follows when the context fits both, or nearly."""

from collections.abc import Iterator
from functools import partial
from typing import Literal

import pandas as pd
from pydantic import Field, NonNegativeInt

from icl_lab.analyses.charts import BANDS, WHOLE_RANGE, Chart, Curves, Experiment, Panel
from icl_lab.analyses.rows import ResultRow, grouped, share_row
from icl_lab.core.suites import Suite
from icl_lab.errors import InputError
from icl_lab.runs.config import RunConfig
from icl_lab.tasks.functions.analyses.base import PairAnalysis
from icl_lab.tasks.functions.prompts import PromptSampler
from icl_lab.tasks.functions.task import FunctionTask


class Ambiguity(PairAnalysis):
    conditions = ("replaced",)

    kind: Literal["ambiguity"] = "ambiguity"
    contexts: int = Field(100, ge=2, le=10**6, description="The number of test contexts.")
    replaced: tuple[NonNegativeInt, ...] = Field(
        (0, 2, 5, 10), min_length=1, description="How many points fit the second function alone."
    )

    def check(self, config: RunConfig) -> None:
        super().check(config)
        if max(self.replaced) > (points := config.data.context_points):
            raise InputError(
                f"replaced has {max(self.replaced)}, but this run has contexts of {points}"
            )

    def suites(self, task: FunctionTask) -> Iterator[Suite]:
        for count in dict.fromkeys(self.replaced):
            draw = partial(PromptSampler(self.spec(), task).ambiguous, self.families, count)
            yield self.suite_of(task, draw, replaced=count)

    def summarise(self, scores: pd.DataFrame, task: FunctionTask) -> Iterator[ResultRow]:
        first, second = self.families
        for where, part in grouped(scores, "replaced"):
            lead = part[f"accuracy_{first}"] - part[f"accuracy_{second}"]
            yield share_row(f"share_choosing_{first}", lead > 0, **where)
            yield share_row(f"share_choosing_{second}", lead < 0, **where)
            yield share_row("share_tied", lead == 0, **where)

    def charts(self, experiment: Experiment) -> Iterator[Chart]:
        first, second = self.families
        experiment = experiment.where(metric=f"share_choosing_{first}")
        panel = Panel(
            "",
            experiment.models,
            experiment.references,
            f"contexts read as {first} (%)",
            WHOLE_RANGE,
        )
        caption = f"All other points fit both functions. {BANDS}"
        yield Curves(caption, [panel], "replaced", f"context points that fit {second} alone")
