"""Accuracy after a whole context: on seen or unseen families, a table, or flipped labels."""

from collections.abc import Iterator, Mapping
from typing import Annotated, ClassVar, Literal

import pandas as pd
from pydantic import Field

from icl_lab.analyses.by_suite import SuiteAnalysis, metrics_of
from icl_lab.analyses.capabilities import CombinesRuns
from icl_lab.analyses.charts import Chart, Dots, Experiment
from icl_lab.analyses.references import WITH_CEILING
from icl_lab.analyses.rows import ResultRow, mean_row, share_row
from icl_lab.config.names import select
from icl_lab.config.settings import digest
from icl_lab.core.metrics import ACCURACY
from icl_lab.core.task import Task
from icl_lab.errors import InputError
from icl_lab.runs.config import RunConfig

MIX, TIE = "mix", "tie"


class Accuracy(SuiteAnalysis, CombinesRuns):
    incidental = SuiteAnalysis.incidental | {"mix", "contest"}
    reference_choice = WITH_CEILING
    conditions: ClassVar[tuple[str, ...]] = ("family", "flip", "split")

    kind: Literal["accuracy"] = "accuracy"
    flips: tuple[Annotated[float, Field(ge=0, le=1)], ...] = Field(
        (0.0,),
        min_length=1,
        description="For `functions`: rates at which the context's labels are flipped.",
    )
    mix: tuple[str, ...] = Field(
        (), description="Runs, by full name, whose best score on each context makes `mix`."
    )
    contest: tuple[str, ...] = Field(
        (), description="Runs, by full name, to be compared by the share of contexts each wins."
    )

    def check_together(self, tasks: Mapping[str, Task]) -> None:
        for key, group, reserved in (("mix", self.mix, MIX), ("contest", self.contest, TIE)):
            if not group:
                continue
            names = select(f"run in {key}", tasks, group)
            if sorted(names) != sorted(group) or len(names) < 2:
                raise InputError(f"{key} needs two or more runs, each once and by its exact name")
            if reserved in tasks:
                raise InputError(f"{key} adds a row named {reserved!r}: rename that run")
            if (
                len({digest([suite.key for suite in self.suites(tasks[name])]) for name in names})
                > 1
            ):
                raise InputError(
                    f"the runs in {key} must be tested on the same contexts: "
                    "list the families, and give the runs the same dim and points"
                )

    def made_predictors(self) -> dict[str, tuple[str, ...]]:
        return {MIX: self.mix, TIE: self.contest}

    def joint_metrics(self) -> dict[str, tuple[str, ...]]:
        return {"share_won": self.contest}

    def check(self, config: RunConfig) -> None:
        super().check(config)
        task, suites = config.data, list(self.suites(config.data))
        if any(suite.metric != ACCURACY for suite in suites):
            raise InputError(
                f"accuracy needs labels that are right or wrong, and these of {task.kind} are "
                f"scored by {' and '.join(dict.fromkeys(metrics_of(suites)))}: take context_length"
            )
        if not set(self.flips) <= {0, *(suite.conditions.get("flip") for suite in suites)}:
            raise InputError(f"flips would have no effect on these prompts of {task.kind}")

    def metric_names(self, task: Task) -> list[str]:
        return [*metrics_of(self.suites(task)), "share_won"]

    def combine(self, scores: Mapping[str, pd.DataFrame]) -> Iterator[ResultRow]:
        for where, accuracies in _side_by_side(scores, self.mix):
            yield mean_row(ACCURACY, accuracies.max(axis=1), predictor=MIX, **where)
        for where, accuracies in _side_by_side(scores, self.contest):
            is_best = accuracies.eq(accuracies.max(axis=1), axis=0)
            is_tie = is_best.sum(axis=1) > 1
            for name in self.contest:
                yield share_row("share_won", is_best[name] & ~is_tie, predictor=name, **where)
            yield share_row("share_won", is_tie, predictor=TIE, **where)

    def charts(self, experiment: Experiment) -> Iterator[Chart]:
        panels = experiment.where(metric=ACCURACY.name).with_suites().panels("suite")
        yield Dots("Accuracy on each test, with 95% intervals.", panels)


def _side_by_side(
    scores: Mapping[str, pd.DataFrame], names: tuple[str, ...]
) -> Iterator[tuple[ResultRow, pd.DataFrame]]:
    """Yield each set of conditions with its accuracies, as [contexts, predictors]. Yield nothing if
    a predictor is missing: the best of fewer would be another number under the same name."""
    if not names or not set(names) <= set(scores):
        return
    conditions = [key for key in Accuracy.conditions if key in scores[names[0]]]
    index = [*conditions, "context"]
    table = pd.DataFrame({name: scores[name].set_index(index)["accuracy"] for name in names})
    for values, part in table.dropna().groupby(conditions, sort=False):
        yield dict(zip(conditions, values, strict=True)), part.droplevel(conditions)
