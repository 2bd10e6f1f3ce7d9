"""On `functions`, `accuracy` can also flip the labels of a context."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import product
from typing import Literal

import pandas as pd

from icl_lab.analyses.accuracy import Accuracy
from icl_lab.analyses.capabilities import MarksValidationCurves
from icl_lab.analyses.charts import BANDS, Chart, Curves, Experiment
from icl_lab.analyses.needs import Needs
from icl_lab.core.metrics import ACCURACY
from icl_lab.core.suites import Suite
from icl_lab.tasks.functions.task import FunctionTask


class FunctionAccuracy(Accuracy, MarksValidationCurves):
    needs = Needs(task=FunctionTask)
    conditions = ("family", "flip")

    kind: Literal["accuracy"] = "accuracy"

    def suites(self, task: FunctionTask) -> Iterator[Suite]:
        flips = [task.tested_flip] if task.tested_flip else dict.fromkeys(self.flips)
        for family, flip in product(task.tested_families(self.families), flips):
            suite = task.suite(self.spec(), family, flip)
            yield replace(suite, conditions={"family": family, "flip": flip})

    def validation_levels(self, references: pd.DataFrame, curve: str) -> pd.DataFrame:
        return references[(references["family"] == curve) & (references["flip"] == 0)]

    def charts(self, experiment: Experiment) -> Iterator[Chart]:
        if experiment.models["flip"].nunique() == 1:
            yield from super().charts(experiment)
            return
        experiment = experiment.where(metric=ACCURACY.name)
        panels = experiment.assign(flip=lambda rows: 100 * rows["flip"]).panels("family")
        caption = f"Accuracy against the clean labels. {BANDS}"
        yield Curves(caption, panels, "flip", "context labels flipped (%)")
