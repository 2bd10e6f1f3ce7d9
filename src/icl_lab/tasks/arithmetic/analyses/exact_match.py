"""Exact match of the generated answer, on the training tasks and on the test tasks. The
`familiar test` is those test prompts in which at most one coefficient is new to its place."""

import json
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Literal

import pandas as pd
from pydantic import Field

from icl_lab.analyses.capabilities import MarksValidationCurves
from icl_lab.analyses.charts import BANDS, WHOLE_RANGE, Chart, Curves, Dots, Experiment, Panel
from icl_lab.analyses.references import WITH_CEILING
from icl_lab.analyses.rows import ResultRow, grouped, share_row
from icl_lab.config.settings import digest
from icl_lab.core.prompts import Predictor
from icl_lab.core.suites import Suite
from icl_lab.runs.config import RunConfig
from icl_lab.tasks.arithmetic.analyses.base import ArithmeticAnalysis, exact_matches
from icl_lab.tasks.arithmetic.task import ArithmeticTask
from icl_lab.tasks.arithmetic.task_sets import TaskSet, TestTasks

LABEL = "exact match (%)"


class AnswersBySplit(ArithmeticAnalysis):
    """Keeps the generated answers to prompts of the training tasks, and of the test tasks."""

    version = 2

    over: TestTasks | None = Field(
        None, description="The test tasks, if not each run's `data.test`."
    )

    def tasks_for(self, data: ArithmeticTask) -> TaskSet:
        return self.over or data.test_tasks or data

    def check(self, config: RunConfig) -> None:
        super().check(config)
        if self.over:
            self.over.check_against(self.data_of(config))

    def suites(self, data: ArithmeticTask) -> Iterator[Suite]:
        for split, tasks in (("validation", data), ("test", self.over or data.test_tasks)):
            if tasks:
                yield self.suite_of(data, tasks, f"{self.kind}/{split}", split=split)

    def score(self, predictor: Predictor, suite: Suite, data: ArithmeticTask) -> pd.DataFrame:
        scores = exact_matches(predictor, suite.batches())
        seen = [set(values) for values in zip(*data.seen_tasks, strict=True)]
        new = [
            sum(value not in known for value, known in zip(json.loads(task), seen, strict=True))
            for task in scores["task"]
        ]
        return scores.assign(new_coefficients=new)


class ExactMatch(AnswersBySplit, MarksValidationCurves):
    reference_choice = WITH_CEILING
    conditions = ("split",)

    kind: Literal["exact_match"] = "exact_match"

    def metric_names(self, task: ArithmeticTask) -> list[str]:
        return ["accuracy"]

    def summarise(self, scores: pd.DataFrame, data: ArithmeticTask) -> Iterator[ResultRow]:
        for where, part in grouped(scores, "split"):
            yield share_row("accuracy", part["correct"], **where)
        if len(familiar := scores.query("split == 'test' and new_coefficients <= 1")):
            yield share_row("accuracy", familiar["correct"], split="familiar test")

    def validation_levels(self, references: pd.DataFrame, curve: str) -> pd.DataFrame:
        if self.over or not curve.startswith("test"):
            return references[:0]
        return references[references["split"] == "test"]

    def charts(self, experiment: Experiment) -> Iterator[Chart]:
        rows = experiment.models[experiment.models["split"] != "familiar test"]
        caption = (
            "Validation is on fresh prompts of a model's own training tasks. The ceiling is the "
            "score of the best possible answers to the same prompts, given which tasks are tested."
        )
        yield Dots(
            caption,
            replace(experiment, models=rows).panels("split", label=LABEL, limits=WHOLE_RANGE),
        )
        names, panels = set(rows["predictor"]), []
        scored = {name: config for name, config in experiment.configs.items() if name in names}
        for digits in _runs_by_length(scored):
            alike = rows[rows["predictor"].isin(digits)]
            lines = alike.assign(digits=alike["predictor"].map(digits), predictor=alike["split"])
            panels.append(Panel(", ".join(digits), lines, None, LABEL, WHOLE_RANGE))
        if panels:
            caption = f"The same model and tasks at each length of operand. {BANDS}"
            yield Curves(caption, panels, "digits", "digits in an operand", name="digits")


def _runs_by_length(configs: Mapping[str, RunConfig]) -> Iterator[dict[str, int]]:
    """Yield each set of runs whose model and data differ in the operands' length alone, with each
    run's length. Their training may differ, since longer operands need more."""
    lengths: dict[str, dict[str, int]] = defaultdict(dict)
    for name, config in configs.items():
        data = config.data.model_dump(mode="json", exclude={"curriculum_steps"})
        digits = data.pop("digits")
        lengths[digest([config.model.model_dump(mode="json"), data])][name] = digits
    for runs in lengths.values():
        if 1 < len(runs) == len(set(runs.values())):
            yield runs
