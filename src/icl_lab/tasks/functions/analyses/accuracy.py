"""Accuracy on contexts of one function: seen or unseen families, clean or flipped labels."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from itertools import product
from typing import Annotated, Literal

import pandas as pd
from pydantic import Field

from icl_lab.analyses.by_suite import SuiteAnalysis, metrics_of
from icl_lab.analyses.capabilities import CombinesRuns, MarksValidationCurves
from icl_lab.analyses.charts import BANDS, Chart, Curves, Dots, Experiment
from icl_lab.analyses.needs import Needs
from icl_lab.analyses.references import WITH_CEILING
from icl_lab.analyses.rows import ResultRow, mean_row, share_row
from icl_lab.config.names import select
from icl_lab.config.settings import digest
from icl_lab.core.metrics import ACCURACY
from icl_lab.core.suites import Suite
from icl_lab.errors import InputError
from icl_lab.tasks.functions.task import FunctionTask

MIX, TIE = "mix", "tie"


class Accuracy(SuiteAnalysis, CombinesRuns, MarksValidationCurves):
    incidental = SuiteAnalysis.incidental | {"mix", "contest"}
    needs = Needs(task=FunctionTask)
    reference_choice = WITH_CEILING
    conditions = ("family", "flip")

    kind: Literal["accuracy"] = "accuracy"
    flips: tuple[Annotated[float, Field(ge=0, le=1)], ...] = Field(
        (0.0,), min_length=1, description="Rates at which the context's labels are flipped."
    )
    mix: tuple[str, ...] = Field(
        (), description="Runs, by full name, whose best score on each context makes `mix`."
    )
    contest: tuple[str, ...] = Field(
        (), description="Runs, by full name, to be compared by the share of contexts each wins."
    )

    def check_together(self, tasks: Mapping[str, FunctionTask]) -> None:
        for key, group, reserved in (("mix", self.mix, MIX), ("contest", self.contest, TIE)):
            if not group:
                continue
            names = select(f"run in {key}", tasks, group)
            if sorted(names) != sorted(group) or len(names) < 2:
                raise InputError(f"{key} needs two or more runs, each once and by its exact name")
            if reserved in tasks:
                raise InputError(f"{key} adds a row named {reserved!r}: rename that run")
            if len({digest([one.key for one in self.suites(tasks[name])]) for name in names}) > 1:
                raise InputError(
                    f"the runs in {key} must be tested on the same contexts: "
                    "list the families, and give the runs the same dim and points"
                )

    def made_predictors(self) -> dict[str, tuple[str, ...]]:
        return {MIX: self.mix, TIE: self.contest}

    def joint_metrics(self) -> dict[str, tuple[str, ...]]:
        return {"share_won": self.contest}

    def suites(self, task: FunctionTask) -> Iterator[Suite]:
        for family, flip in product(task.tested_families(self.families), dict.fromkeys(self.flips)):
            suite = task.suite(self.spec(), family, flip)
            yield replace(suite, conditions={"family": family, "flip": flip})

    def metric_names(self, task: FunctionTask) -> list[str]:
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

    def validation_levels(self, references: pd.DataFrame, curve: str) -> pd.DataFrame:
        return references[(references["family"] == curve) & (references["flip"] == 0)]

    def charts(self, experiment: Experiment) -> Iterator[Chart]:
        experiment = experiment.where(metric=ACCURACY.name)
        if experiment.models["flip"].nunique() == 1:
            yield Dots("Accuracy on each family, with 95% intervals.", experiment.panels("family"))
        else:
            panels = experiment.assign(flip=lambda rows: 100 * rows["flip"]).panels("family")
            caption = f"Accuracy against the clean labels. {BANDS}"
            yield Curves(caption, panels, "flip", "context labels flipped (%)")


def _side_by_side(
    scores: Mapping[str, pd.DataFrame], names: tuple[str, ...]
) -> Iterator[tuple[ResultRow, pd.DataFrame]]:
    """For each condition, accuracy as [context, predictor]. Nothing if a predictor is missing:
    the best of fewer would be another number under the same name."""
    if not names or not set(names) <= set(scores):
        return
    index = ["family", "flip", "context"]
    table = pd.DataFrame({name: scores[name].set_index(index)["accuracy"] for name in names})
    for (family, flip), part in table.dropna().groupby(["family", "flip"], sort=False):
        yield {"family": family, "flip": flip}, part.droplevel(["family", "flip"])
