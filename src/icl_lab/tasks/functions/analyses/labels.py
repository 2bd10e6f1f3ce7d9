"""Does a predictor read its context's labels? They are left true, shuffled among the points, drawn
at random, or inverted: with over two classes, each becomes the next. Accuracy is always against
the true function."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from typing import Literal

import pandas as pd
from torch import Tensor

from icl_lab.analyses.by_suite import SuiteAnalysis
from icl_lab.analyses.charts import WHOLE_RANGE, Chart, Dots, Experiment
from icl_lab.analyses.needs import Needs
from icl_lab.analyses.rows import ResultRow, grouped, mean_row
from icl_lab.core.metrics import ACCURACY
from icl_lab.core.prompts import Points
from icl_lab.core.streams import SHARED_SEED, Stream
from icl_lab.core.suites import Suite
from icl_lab.tasks.functions.task import FunctionTask

# Each takes the labels, the number of classes and a stream.
CHANGES: dict[str, Callable[[Tensor, int, Stream], Tensor]] = {
    "unchanged": lambda y, k, stream: y,
    "shuffled": lambda y, k, stream: y.take_along_dim(stream.uniform(*y.shape).argsort(1), 1),
    "random": lambda y, k, stream: k - 1 - (k * stream.uniform(*y.shape)).floor(),
    "inverted": lambda y, k, stream: (y + 1) % k,
}


class Labels(SuiteAnalysis):
    needs = Needs(task=FunctionTask)
    conditions = ("family", "labels")

    kind: Literal["labels"] = "labels"

    def suites(self, task: FunctionTask) -> Iterator[Suite]:
        for suite in super().suites(task):
            for change in CHANGES:
                batches = partial(self._relabelled, suite, change, task.classes)
                yield replace(
                    suite, conditions=suite.conditions | {"labels": change}, batches=batches
                )

    def _relabelled(self, suite: Suite, change: str, classes: int) -> Iterator[Points]:
        stream = Stream(SHARED_SEED, f"{self.kind}/{change}/{suite.name}")
        for prompts in suite.batches():
            yield replace(prompts, y=CHANGES[change](prompts.y, classes, stream))

    def summarise(self, scores: pd.DataFrame, task: FunctionTask) -> Iterator[ResultRow]:
        for where, part in grouped(scores, *self.conditions):
            yield mean_row(ACCURACY, part["accuracy"], **where)

    def charts(self, experiment: Experiment) -> Iterator[Chart]:
        caption = "Against the true function: to follow inverted labels is to score near 0."
        for family, part in experiment.where(metric=ACCURACY.name).split("family"):
            panels = part.panels("labels", label=f"accuracy on {family} (%)", limits=WHOLE_RANGE)
            yield Dots(caption, panels, name=family)
