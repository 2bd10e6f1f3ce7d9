"""Which task do the wrong answers on a test context fit? Of all the tasks, it is the one that gives
the most of them, if it gives over half. A neighbour is one step from the true task."""

from collections.abc import Iterator
from typing import Literal

import pandas as pd
from pydantic import Field
from torch import Tensor

from icl_lab.analyses.charts import WHOLE_RANGE, Chart, Dots, Experiment
from icl_lab.analyses.references import ReferenceChoice
from icl_lab.analyses.rows import ResultRow, share_row
from icl_lab.core.metrics import UNANSWERED
from icl_lab.core.prompts import Predictor, ask
from icl_lab.core.suites import SELECTOR, Suite
from icl_lab.errors import InputError
from icl_lab.models.wording import TextPredictor
from icl_lab.runs.config import RunConfig
from icl_lab.tasks.arithmetic.analyses.base import ArithmeticAnalysis
from icl_lab.tasks.arithmetic.prompts import Equations
from icl_lab.tasks.arithmetic.references import BLIND, TaskSelector
from icl_lab.tasks.arithmetic.task import ArithmeticTask

QUERIES = 16
MIN_WRONG = 6  # fewer fit some task by luck
FEW, SELECTED, NEIGHBOUR, ANOTHER, NO_TASK = CATEGORIES = (
    "few are wrong",
    "the selector's task",
    "another neighbour",
    "another task",
    "no task",
)


class Mistakes(ArithmeticAnalysis):
    reference_choice = ReferenceChoice(usual=(SELECTOR, BLIND))
    conditions = ("category",)

    kind: Literal["mistakes"] = "mistakes"
    contexts: int = Field(500, ge=2, le=10**6, description="Test contexts, of 16 queries each.")

    def check(self, config: RunConfig) -> None:
        super().check(config)
        if not self.data_of(config).test_tasks:
            raise InputError("mistakes are made on data.test, which this run lacks")

    def suites(self, data: ArithmeticTask) -> Iterator[Suite]:
        assert data.test_tasks
        yield self.suite_of(data, data.test_tasks, self.kind, QUERIES)

    def score(self, predictor: Predictor, suite: Suite, data: ArithmeticTask) -> pd.DataFrame:
        tasks, rows, unanswered = self.tasks_for(data).table, [], []
        for prompts in suite.batches():
            assert isinstance(prompts, Equations)
            answers = ask(predictor, prompts).predictions
            unanswered += answers.isnan().double().mean(1).tolist()
            selected = TaskSelector(data).choose(prompts.x, prompts.y)
            for index, true in enumerate(prompts.tasks):
                is_wrong = answers[index] != prompts.targets[index]
                queries, given = prompts.queries[index, is_wrong], answers[index, is_wrong]
                fits = (data.solve(tasks[:, None], queries) == given).sum(1)
                best = tasks[(fits == fits.max()) & (2 * fits > len(given))]
                category = (
                    _category(best, true, selected[index]) if len(given) >= MIN_WRONG else FEW
                )
                rows.append((str(true.tolist()), len(given), str(best[:1].tolist()), category))
        table = pd.DataFrame(rows, columns=["task", "wrong", "fitted", "category"])
        if isinstance(predictor, TextPredictor) and any(unanswered):
            table[UNANSWERED] = unanswered
        return table.reset_index(names="context")

    def summarise(self, scores: pd.DataFrame, data: ArithmeticTask) -> Iterator[ResultRow]:
        for category in CATEGORIES:
            yield share_row("share_of_contexts", scores["category"] == category, category=category)

    def charts(self, experiment: Experiment) -> Iterator[Chart]:
        panels = experiment.panels("category", label="test contexts (%)", limits=WHOLE_RANGE)
        yield Dots("The task that over half of a context's wrong answers fit.", panels, columns=5)


def _category(best: Tensor, true: Tensor, selected: Tensor) -> str:
    if (best == selected).all(1).any():
        return SELECTED
    if ((best - true).abs().sum(1) == 1).any():
        return NEIGHBOUR
    return ANOTHER if len(best) else NO_TASK
