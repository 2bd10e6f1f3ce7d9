"""Which task do the wrong answers on a test context fit? Of all the tasks, it is the one that gives
the most of them, if it gives over half. A neighbour is one step from the true task."""

from collections.abc import Iterator, Mapping
from typing import Any, Literal

import pandas as pd
from pydantic import Field
from torch import Tensor

from icl_lab.analyses.arithmetic import ArithmeticAnalysis
from icl_lab.analyses.references import BLIND, SELECTOR
from icl_lab.analyses.rows import Row, share_row
from icl_lab.config.settings import digest
from icl_lab.data.arithmetic import ArithmeticData
from icl_lab.data.prompts import Predictor, ask
from icl_lab.errors import InputError
from icl_lab.references.enumeration import TaskSelector
from icl_lab.runs.config import RunConfig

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
    conditions = ("category",)
    usual_references = (SELECTOR, BLIND)

    kind: Literal["mistakes"] = "mistakes"
    contexts: int = Field(500, ge=2, le=10**6, description="Test contexts, of 16 queries each.")

    def check(self, configs: Mapping[str, RunConfig]) -> None:
        super().check(configs)
        for name, config in configs.items():
            if not self.data_of(config).test:
                raise InputError(f"mistakes are made on data.test, which {name} lacks")

    def key(self, config: RunConfig) -> Any:
        test = self.data_of(config).test
        return [super().key(config), test and digest(test.members)]

    def cost(self, config: RunConfig) -> float:
        return 2 * self.contexts * config.prompt_cost(QUERIES)

    def score(self, predictor: Predictor, data: ArithmeticData) -> pd.DataFrame:
        assert data.test
        tasks, rows = self.tasks_for(data).table, []
        for prompts in data.test_batches(self.kind, data.test, self.contexts, QUERIES):
            assert prompts.tasks is not None
            answers = ask(predictor, prompts).predictions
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
        return table.reset_index(names="context")

    def summarise(self, scores: pd.DataFrame) -> Iterator[Row]:
        for category in CATEGORIES:
            yield share_row("share_of_contexts", scores["category"] == category, category=category)


def _category(best: Tensor, true: Tensor, selected: Tensor) -> str:
    if (best == selected).all(1).any():
        return SELECTED
    if ((best - true).abs().sum(1) == 1).any():
        return NEIGHBOUR
    return ANOTHER if len(best) else NO_TASK
