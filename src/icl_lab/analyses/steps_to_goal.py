"""The step at which each run met its `train.stop_at`. A study with such runs has this analysis
without listing it."""

import math
from collections.abc import Iterator
from typing import Literal

import pandas as pd

from icl_lab.analyses.base import Analysis
from icl_lab.analyses.capabilities import ReadsTraining
from icl_lab.analyses.charts import WHOLE_RANGE, Chart, Dots, Experiment, Panel
from icl_lab.analyses.needs import Needs
from icl_lab.analyses.references import NO_REFERENCES
from icl_lab.analyses.rows import ResultRow, row
from icl_lab.core.metrics import PERCENT, Metric
from icl_lab.core.suites import Suite
from icl_lab.core.task import Task
from icl_lab.errors import InputError
from icl_lab.runs.config import RunConfig
from icl_lab.runs.run import Run
from icl_lab.statistics.intervals import POSITIVE, UNIT, Estimate

STEPS = Metric("steps_to_goal", POSITIVE, higher_is_better=False, decimals=0, is_per_seed=True)
MET = Metric("met_goal", UNIT, PERCENT, is_per_seed=True)

# The flags of a result that has no step. A mean over seeds has none unless every seed has one.
NEVER_MET = "never met its goal"
SOME_NEVER_MET = "has seeds that never met their goal"
UNFINISHED = "did not finish training"


class StepsToGoal(Analysis, ReadsTraining):
    needs = Needs(model=False, training_prompts=True)
    reference_choice = NO_REFERENCES

    kind: Literal["steps_to_goal"] = "steps_to_goal"
    contexts: int = 2  # it has none of its own: those of validation decide

    def check(self, config: RunConfig) -> None:
        super().check(config)
        if not config.train.stop_at:
            raise InputError(f"{self.kind} needs a goal in train.stop_at")

    def results_of(self, run: Run) -> Iterator[ResultRow]:
        """Only validations check the goal, so a step's interval starts at the one before."""
        train, status = run.config.train, run.folder.recorded_status()
        contexts, unknown = train.validation_contexts, Estimate.undefined(train.validation_contexts)
        if status.state != "done":
            yield from (row(metric, unknown, flag=UNFINISHED) for metric in (STEPS, MET))
            return
        if step := status.goal_step:
            before = max((one for one in train.validation_steps() if one < step), default=0)
            yield row(STEPS, Estimate(step, before, step, contexts), flag="")
        else:
            yield row(STEPS, unknown, flag=NEVER_MET)
        yield row(MET, Estimate(float(bool(step)), math.nan, math.nan, contexts), flag="")

    def suites(self, task: Task) -> Iterator[Suite]:
        return iter(())

    def summarise(self, scores: pd.DataFrame, task: Task) -> Iterator[ResultRow]:
        return iter(())

    def metric_names(self, task: Task) -> list[str]:
        return [STEPS.name, MET.name]

    def charts(self, experiment: Experiment) -> Iterator[Chart]:
        trains = [config.train for config in experiment.configs.values()]
        goals = dict.fromkeys(train.stop_at.label for train in trains if train.stop_at)
        steps, met = (experiment.where(metric=metric.name).models for metric in (STEPS, MET))
        last = max([1, *steps["ci_high"].dropna()])
        panels = [
            Panel("", steps, limits=(0, 1.05 * last)),
            Panel("", met, label="seeds that met the goal (%)", limits=WHOLE_RANGE),
        ]
        caption = (
            f"The first validation at which each run met its goal ({'; '.join(goals)}). A bar "
            "covers the steps since the validation before, and the 95% interval over seeds. A run "
            "has a step only if all its seeds got there."
        )
        yield Dots(caption, panels)
