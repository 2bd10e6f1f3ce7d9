"""The answers by the last digit of the query's x, which shows the entries of a multiplication table
that a model lacks. `units_accuracy` is that of the answer's own last digit."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import Literal

import pandas as pd

from icl_lab.analyses.charts import BANDS, WHOLE_RANGE, Chart, Curves, Experiment
from icl_lab.analyses.references import ReferenceChoice
from icl_lab.analyses.rows import ResultRow, grouped, share_row
from icl_lab.core.suites import CEILING, SELECTOR, Suite
from icl_lab.errors import InputError
from icl_lab.runs.config import RunConfig
from icl_lab.tasks.arithmetic.analyses.exact_match import AnswersBySplit
from icl_lab.tasks.arithmetic.prompts import Equations
from icl_lab.tasks.arithmetic.task import ArithmeticTask

LABELS = {"accuracy": "exact match (%)", "units_accuracy": "right units digit (%)"}


class LastDigit(AnswersBySplit):
    version = 1
    reference_choice = ReferenceChoice((CEILING,), usual=(CEILING, SELECTOR))
    conditions = ("split", "last_digit")
    curves_by = ("last_digit",)

    kind: Literal["last_digit"] = "last_digit"

    def check(self, config: RunConfig) -> None:
        super().check(config)
        if self.data_of(config).operands == "below_modulus":
            raise InputError("another last digit could take an operand past the modulus")

    def suites(self, data: ArithmeticTask) -> Iterator[Suite]:
        """Yield the same prompts for each digit, of the test tasks or else the training ones. Only
        the query changes, so a context keeps to the run's `restrict`."""
        *_, suite = super().suites(data)
        for digit in range(10):
            conditions = suite.conditions | {"last_digit": digit}
            batches = partial(_with_last_digit, suite, digit, data)
            yield replace(suite, conditions=conditions, batches=batches)

    def summarise(self, scores: pd.DataFrame, data: ArithmeticTask) -> Iterator[ResultRow]:
        for where, part in grouped(scores, *self.conditions):
            yield share_row("accuracy", part["correct"], **where)
            # A missing answer is NaN, and so is wrong.
            has_units = part["answer"].astype(float).abs() % 10 == part["target"].abs() % 10
            yield share_row("units_accuracy", has_units, **where)

    def metric_names(self, task: ArithmeticTask) -> list[str]:
        return list(LABELS)

    def charts(self, experiment: Experiment) -> Iterator[Chart]:
        panels = [
            panel
            for metric, part in experiment.split("metric")
            for panel in part.panels("split", label=LABELS[metric], limits=WHOLE_RANGE)
        ]
        caption = f"The same prompts, with each last digit in the query's x. {BANDS}"
        yield Curves(caption, panels, "last_digit", "last digit of the query's x", columns=2)


def _with_last_digit(suite: Suite, digit: int, data: ArithmeticTask) -> Iterator[Equations]:
    for prompts in suite.batches():
        queries = prompts.queries.clone()
        queries[..., 0] += digit - queries[..., 0] % 10
        yield replace(prompts, queries=queries, targets=data.solve(prompts.tasks[:, None], queries))
