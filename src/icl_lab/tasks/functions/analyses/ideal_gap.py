"""How far a model lies from its own ideal learner, on its own training distribution. There the
ideal learner is the ceiling, so this is all that more training could gain."""

from collections.abc import Iterator
from functools import partial
from typing import Literal

import pandas as pd
from pydantic import Field

from icl_lab.analyses.by_suite import SuiteAnalysis
from icl_lab.analyses.capabilities import ComparesWithReferences
from icl_lab.analyses.charts import Chart, Experiment, by_conditions
from icl_lab.analyses.needs import Needs
from icl_lab.analyses.references import ReferenceChoice
from icl_lab.analyses.rows import ResultRow, mean_row
from icl_lab.core.metrics import ACCURACY, LOG_LOSS
from icl_lab.core.prompts import Points
from icl_lab.core.streams import SHARED_SEED, Stream
from icl_lab.core.suites import IDEAL, Suite
from icl_lab.errors import InputError
from icl_lab.points.task import TEST_BATCH, test_batches
from icl_lab.runs.config import RunConfig
from icl_lab.tasks.functions.task import FunctionTask

SPLIT = "training distribution"


class IdealGap(SuiteAnalysis, ComparesWithReferences):
    needs = Needs(task=FunctionTask, training_prompts=True)
    reference_choice = ReferenceChoice((IDEAL,), any_predictor=False)
    conditions = ("split", "against")

    kind: Literal["ideal_gap"] = "ideal_gap"
    families: tuple[()] = ()  # always the run's own
    contexts: int = Field(200, ge=2, le=10**6, description="The number of test contexts.")

    def check(self, config: RunConfig) -> None:
        super().check(config)
        task = config.data
        if isinstance(task, FunctionTask) and task.regime == "switching" and not task.switch_at:
            raise InputError("classes that switch at a random place have no ideal learner here")

    def _prompts(self, task: FunctionTask) -> Iterator[Points]:
        """Yield training prompts, made longer so that each context has many queries."""
        longer = task.model_copy(update={"points": task.points + self.queries})
        for step, keep in test_batches(self.contexts):
            drawn = longer.sample(TEST_BATCH, Stream(SHARED_SEED, self.kind, step)).rows(keep)
            yield Points.split(drawn.x, drawn.y, drawn.clean_y, task.context_points, None)

    def suites(self, task: FunctionTask) -> Iterator[Suite]:
        yield Suite({"split": SPLIT}, partial(self._prompts, task), (ACCURACY, LOG_LOSS), key=task)

    def summarise(self, scores: pd.DataFrame, task: FunctionTask) -> Iterator[ResultRow]:
        for metric in (ACCURACY, LOG_LOSS):
            yield mean_row(metric, scores[metric.name], split=SPLIT)

    def against(
        self, scores: pd.DataFrame, reference: pd.DataFrame, task: FunctionTask
    ) -> Iterator[ResultRow]:
        """Yield the model's shortfall in accuracy and its excess log loss. In expectation, the
        latter is the KL divergence from the ideal learner."""
        ours, ideal = scores.align(reference, join="inner", axis=0)
        shortfall, excess = (
            ideal["accuracy"] - ours["accuracy"],
            ours["log_loss"] - ideal["log_loss"],
        )
        yield mean_row(ACCURACY.difference("accuracy_shortfall"), shortfall, split=SPLIT)
        yield mean_row(LOG_LOSS.difference("excess_log_loss"), excess, split=SPLIT)

    def charts(self, experiment: Experiment) -> Iterator[Chart]:
        return by_conditions(experiment, ())
