"""Does a predictor read its context's labels? They are left true, shuffled among the points, drawn
at random, or inverted: with over two classes, each becomes the next. Accuracy is always against
the true function."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Literal

import pandas as pd
from torch import Tensor

from icl_lab.analyses.base import Test
from icl_lab.analyses.by_suite import SuiteAnalysis
from icl_lab.analyses.charts import WHOLE_RANGE, Chart, Dots, Experiment
from icl_lab.analyses.rows import Row, grouped, mean_row
from icl_lab.core.metrics import ACCURACY, score_contexts
from icl_lab.core.prompts import Predictor
from icl_lab.core.streams import SHARED_SEED, Stream
from icl_lab.core.suites import Suite
from icl_lab.runs.config import RunConfig
from icl_lab.tasks.functions.task import FunctionTask

# Each takes the labels, the number of classes and a stream.
CHANGES: dict[str, Callable[[Tensor, int, Stream], Tensor]] = {
    "unchanged": lambda y, k, stream: y,
    "shuffled": lambda y, k, stream: y.take_along_dim(stream.uniform(*y.shape).argsort(1), 1),
    "random": lambda y, k, stream: k - 1 - (k * stream.uniform(*y.shape)).floor(),
    "inverted": lambda y, k, stream: (y + 1) % k,
}


class Labels(SuiteAnalysis):
    task_type = FunctionTask
    conditions = ("family", "labels")

    kind: Literal["labels"] = "labels"

    def passes(self, config: RunConfig) -> float:
        return len(CHANGES)

    def variations(self, suite: Suite, task: FunctionTask) -> Iterator[Test]:
        for name, change in CHANGES.items():
            stream = Stream(SHARED_SEED, f"{self.kind}/{name}/{suite.name}")
            batches = (replace(p, y=change(p.y, task.classes, stream)) for p in suite.batches())
            yield {"labels": name}, batches

    def score_suite(self, predictor: Predictor, suite: Suite, task: FunctionTask) -> pd.DataFrame:
        return pd.concat(
            score_contexts(predictor, batches, suite.metrics).assign(**where)
            for where, batches in self.variations(suite, task)
        )

    def summarise(self, scores: pd.DataFrame, task: FunctionTask) -> Iterator[Row]:
        for where, part in grouped(scores, *self.conditions):
            yield mean_row(ACCURACY, part["accuracy"], **where)

    def charts(self, found: Experiment) -> Iterator[Chart]:
        caption = "Against the true function: to follow inverted labels is to score near 0."
        for family, part in found.where(metric=ACCURACY.name).split("family"):
            panels = part.panels("labels", label=f"accuracy on {family} (%)", limits=WHOLE_RANGE)
            yield Dots(caption, panels, name=family)
