"""One family against another: how far their functions agree, and whether a predictor that is
shown one of them says anything about the other."""

from collections.abc import Iterator, Mapping
from functools import partial
from typing import Literal

import pandas as pd

from icl_lab.analyses.capabilities import CombinesRuns
from icl_lab.analyses.charts import Chart, Cloud, Clouds, Experiment
from icl_lab.analyses.rows import ResultRow, grouped, mean_row
from icl_lab.core.metrics import ACCURACY, Metric
from icl_lab.core.suites import Suite, SuiteSpec
from icl_lab.errors import InputError
from icl_lab.plugins.record import plugins_in
from icl_lab.plugins.registry import lookup
from icl_lab.tasks.functions.analyses.base import PairAnalysis
from icl_lab.tasks.functions.prompts import PromptSampler
from icl_lab.tasks.functions.task import FunctionTask

POINTS = 2000  # in its chart


class Agreement(PairAnalysis, CombinesRuns):
    conditions = ("shown", "family")

    kind: Literal["agreement"] = "agreement"

    def check_together(self, tasks: Mapping[str, FunctionTask]) -> None:
        if len({task.dim for task in tasks.values()}) > 1:
            raise InputError("agreement depends on data.dim: pick runs of one dimension")

    def suites(self, task: FunctionTask) -> Iterator[Suite]:
        for shown, share in zip(self.families, (1, 0), strict=True):
            draw = partial(PromptSampler(self.spec(), task).mixed, self.families, share)
            yield self.suite_of(task, draw, shown=shown)

    def summarise(self, scores: pd.DataFrame, task: FunctionTask) -> Iterator[ResultRow]:
        for where, part in grouped(scores, "shown"):
            for family in self.families:
                yield mean_row(ACCURACY, part[f"accuracy_{family}"], family=family, **where)

    def made_predictors(self) -> dict[str, tuple[str, ...]]:
        return {" against ".join(self.families): ()}

    def combine(self, scores: Mapping[str, pd.DataFrame]) -> Iterator[ResultRow]:
        pairs, (name,) = (
            next(iter(scores.values())).drop_duplicates("context"),
            self.made_predictors(),
        )
        yield mean_row(Metric.share("agreement"), pairs["agreement"], predictor=name)

    def charts(self, experiment: Experiment) -> Iterator[Chart]:
        """Yield a picture of one function of each family. That draws new points, so a user's own
        family is shown only while it is loaded."""
        task = next(iter(experiment.configs.values())).data
        assert isinstance(task, FunctionTask)
        is_loaded = all(lookup(name.role, name) for name in plugins_in(self.families))
        if task.dim != 3 or not is_loaded or any(plugins_in(task.inputs)):
            return
        prompts, second = next(
            PromptSampler(SuiteSpec(self.kind, 1, POINTS), task).mixed(self.families)
        )
        points, labels = prompts.queries[0].numpy(), (prompts.targets[0].long(), second[0].long())
        clouds = [
            Cloud(name, points, y.tolist()) for name, y in zip(self.families, labels, strict=True)
        ]
        agreed = labels[0].masked_fill(labels[0] != labels[1], -1)
        clouds.append(Cloud("where they agree", points, agreed.tolist()))
        caption = "One function of each family. Red is label 0, blue 1, and black disagreement."
        yield Clouds(caption, clouds)
