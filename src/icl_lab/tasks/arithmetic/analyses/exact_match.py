"""Exact match of the generated answer, on the training tasks and on the test tasks. The
`familiar test` is those test prompts in which at most one coefficient is new to its place."""

import json
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import ClassVar, Literal

import pandas as pd
from pydantic import Field

from icl_lab.analyses.base import Test
from icl_lab.analyses.charts import BANDS, WHOLE_RANGE, Chart, Curves, Dots, Experiment, Panel
from icl_lab.analyses.rows import Row, grouped, share_row
from icl_lab.config.settings import digest
from icl_lab.core.prompts import Predictor
from icl_lab.core.suites import CEILING, SuiteSpec
from icl_lab.runs.config import RunConfig
from icl_lab.tasks.arithmetic.analyses.base import ArithmeticAnalysis, exact_matches
from icl_lab.tasks.arithmetic.references import Enumeration
from icl_lab.tasks.arithmetic.task import ArithmeticTask
from icl_lab.tasks.arithmetic.task_sets import TaskSet, TestTasks

LABEL = "exact match (%)"


class ExactMatch(ArithmeticAnalysis):
    version = 2
    conditions: ClassVar[tuple[str, ...]] = ("split",)
    extra_references = (CEILING,)

    kind: Literal["exact_match"] = "exact_match"
    over: TestTasks | None = Field(
        None, description="The test tasks, if not each run's `data.test`."
    )

    def tasks_for(self, data: ArithmeticTask) -> TaskSet:
        return self.over or data.test or data

    def _splits(self, data: ArithmeticTask) -> dict[str, TaskSet]:
        test = self.over or data.test
        return {"validation": data, "test": test} if test else {"validation": data}

    def key(self, config: RunConfig) -> object:
        return [super().key(config), list(self._splits(self.data_of(config)))]

    def check(self, config: RunConfig) -> None:
        super().check(config)
        if self.over:
            self.over.check_against(self.data_of(config))
            self.data_of(config).check_unseen(self.over)

    def cost(self, config: RunConfig) -> float:
        return 4 * self.contexts * config.prompt_cost(1)

    def prompts(self, data: ArithmeticTask) -> Iterator[Test]:
        for split, tasks in self._splits(data).items():
            suite = data.suite(SuiteSpec(self.kind, self.contexts, 1), split, tasks)
            yield {"split": split}, suite.batches()

    def score(self, predictor: Predictor, data: ArithmeticTask) -> pd.DataFrame:
        return self._score(data, predictor)

    def score_ceiling(self, data: ArithmeticTask) -> pd.DataFrame:
        return self._score(data)

    def _score(self, data: ArithmeticTask, predictor: Predictor | None = None) -> pd.DataFrame:
        """Without a predictor, each split is answered by its own ceiling."""
        seen, tables = [set(values) for values in zip(*data.seen_tasks, strict=True)], []
        for where, batches in self.prompts(data):
            ceiling = Enumeration(data, self._splits(data)[where["split"]])
            scores = exact_matches(predictor or ceiling, batches)
            new = [
                sum(value not in known for value, known in zip(json.loads(task), seen, strict=True))
                for task in scores["task"]
            ]
            tables.append(scores.assign(**where, new_coefficients=new))
        return pd.concat(tables)

    def metric_names(self, task: ArithmeticTask) -> list[str]:
        return ["accuracy"]

    def summarise(self, scores: pd.DataFrame, data: ArithmeticTask) -> Iterator[Row]:
        for where, part in grouped(scores, "split"):
            yield share_row("accuracy", part["correct"], **where)
        if len(familiar := scores.query("split == 'test' and new_coefficients <= 1")):
            yield share_row("accuracy", familiar["correct"], split="familiar test")

    def validation_levels(self, references: pd.DataFrame, on: str) -> pd.DataFrame:
        if self.over or not on.startswith("test"):
            return references[:0]
        return references[references["split"] == "test"]

    def charts(self, found: Experiment) -> Iterator[Chart]:
        rows = found.models[found.models["split"] != "familiar test"]
        caption = (
            "Validation is on fresh prompts of a model's own training tasks. The ceiling is the "
            "score of the best possible answers to the same prompts, given which tasks are tested."
        )
        yield Dots(
            caption, replace(found, models=rows).panels("split", label=LABEL, limits=WHOLE_RANGE)
        )
        names, panels = set(rows["predictor"]), []
        scored = {name: config for name, config in found.configs.items() if name in names}
        for digits in _runs_by_length(scored):
            alike = rows[rows["predictor"].isin(digits)]
            lines = alike.assign(digits=alike["predictor"].map(digits), predictor=alike["split"])
            panels.append(Panel(", ".join(digits), lines, None, LABEL, WHOLE_RANGE))
        if panels:
            caption = f"The same model and tasks at each length of operand. {BANDS}"
            yield Curves(caption, panels, "digits", "digits in an operand", name="digits")


def _runs_by_length(configs: Mapping[str, RunConfig]) -> Iterator[dict[str, int]]:
    """Each set of runs whose model and data differ in the operands' length alone, with each run's
    length. Their training may differ, since longer operands need more."""
    lengths: dict[str, dict[str, int]] = defaultdict(dict)
    for name, config in configs.items():
        data = config.data.model_dump(mode="json", exclude={"curriculum_steps"})
        digits = data.pop("digits")
        lengths[digest([config.model.model_dump(mode="json"), data])][name] = digits
    for runs in lengths.values():
        if 1 < len(runs) == len(set(runs.values())):
            yield runs
