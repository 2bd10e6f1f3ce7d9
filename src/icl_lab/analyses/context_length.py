"""The scores as the same contexts grow and, for classes, how far a model's probabilities lie from
each reference's."""

from collections.abc import Iterator
from dataclasses import replace
from operator import methodcaller
from typing import Annotated, Literal

import pandas as pd
from pydantic import Field, NonNegativeInt

from icl_lab.analyses.base import Test
from icl_lab.analyses.by_suite import SuiteAnalysis
from icl_lab.analyses.charts import BANDS, Chart, Curves, Experiment, Panel
from icl_lab.analyses.rows import Row, grouped, mean_row
from icl_lab.core.metrics import LOG_LOSS, Metric, Scores, score_contexts
from icl_lab.core.prompts import MAX_POINTS, Answers, Predictor
from icl_lab.core.spaces import Classes
from icl_lab.core.suites import CEILING, Suite
from icl_lab.core.task import Task
from icl_lab.errors import InputError
from icl_lab.models.predictor import ModelPredictor
from icl_lab.runs.config import RunConfig

KEPT = 20  # of a context's queries, whose probabilities are stored
CHANCE = "chance_"
DISTANCE = Metric.share("distance")


class ContextLength(SuiteAnalysis):
    version = 2
    conditions = ("family", "split", "context_points", "against")
    curves_by = ("context_points",)
    extra_references = (CEILING,)

    kind: Literal["context_length"] = "context_length"
    lengths: tuple[NonNegativeInt, ...] = Field(
        (), description="Context lengths. Empty means 0, the powers of 2 and the full context."
    )
    longer: tuple[Annotated[int, Field(ge=1, le=MAX_POINTS)], ...] = Field(
        (), description="More lengths, past training's. A model with positions has no score there."
    )

    def lengths_for(self, task: Task) -> list[int]:
        full = task.context_points
        powers = [2**power for power in range(full.bit_length())]
        return sorted({*(self.lengths or [0, *powers, full]), *self.longer})

    def check(self, config: RunConfig) -> None:
        super().check(config)
        if (longest := max(self.lengths, default=0)) > (full := config.data.context_points):
            raise InputError(
                f"lengths has {longest}, but this run has contexts of {full}. List it under longer"
            )

    def passes(self, config: RunConfig) -> float:
        tokens = sum(length + self.queries for length in self.lengths_for(config.data))
        return tokens / (config.data.context_points + self.queries)

    def suites(self, task: Task) -> Iterator[Suite]:
        """Of the longest length. Each shorter context is the start of one of these."""
        return task.suites(self.spec(max([task.context_points, *self.longer])))

    def variations(self, suite: Suite, task: Task) -> Iterator[Test]:
        for length in self.lengths_for(task):
            whole = suite
            if self.longer and task.has_ordered_points:  # a label may depend on the prompt's length
                alike = task.suites(self.spec(length))
                whole = next(one for one in alike if one.conditions == suite.conditions)
            shortened = map(methodcaller("first_points", length), whole.batches())
            yield {"context_points": length}, shortened

    def score_suite(self, predictor: Predictor, suite: Suite, task: Task) -> pd.DataFrame:
        limit = predictor.network.longest_context if isinstance(predictor, ModelPredictor) else None
        more = _chances if isinstance(task.y_space, Classes) else None
        tables = []
        for where, batches in self.variations(suite, task):
            if limit is None or where["context_points"] <= limit:
                scores = score_contexts(predictor, batches, suite.metrics, more)
                tables.append(scores.assign(**where))
        return pd.concat(tables)

    def metric_names(self, task: Task) -> list[str]:
        return [*self.suite_metrics(task), DISTANCE.name]

    def against(self, scores: pd.DataFrame, reference: pd.DataFrame, task: Task) -> Iterator[Row]:
        """`distance` is total variation: for two classes, the gap in the chance of label 1."""
        if not isinstance(task.y_space, Classes):
            return
        index = [key for key in (*self.conditions, "context") if key in scores]
        ours, theirs = (t.set_index(index).filter(like=CHANCE) for t in (scores, reference))
        ours, theirs = ours.align(theirs, join="inner")
        distances = (ours - theirs).abs().mean(axis=1, skipna=False) * task.y_space.count / 2
        for where, part in grouped(distances.rename("gap").reset_index(index[:-1]), *index[:-1]):
            yield mean_row(DISTANCE, part["gap"], **where)

    def charts(self, found: Experiment) -> Iterator[Chart]:
        found, panels = found.with_suites(), []
        for metric in found.metrics:
            part = found.where(metric=metric.name)
            # A reference can be off by many nats, and must not squash the models' curves.
            limits = (0, 1.1 * max(0.8, part.models["value"].max())) if metric == LOG_LOSS else None
            if metric != DISTANCE:
                panels += part.panels("suite", limits=limits)
        caption = f"The same contexts at each length. {BANDS}"
        yield self._chart(f"{caption} A reference may lie off the scale.", panels, found)

        if DISTANCE in found.metrics:
            panels = [
                Panel(suite, part.models, label=f"distance from {name} (%)")
                for name, of_reference in found.where(metric=DISTANCE.name).split("against")
                for suite, part in of_reference.split("suite")
            ]
            caption = (
                "How far a model's probabilities lie from each reference's, on the same queries."
            )
            yield replace(self._chart(caption, panels, found), name="distance")

    def _chart(self, caption: str, panels: list[Panel], found: Experiment) -> Curves:
        trained = min(
            c.model.trained_context(c.data.context_points) for c in found.configs.values()
        )
        suites = found.models["suite"].nunique()
        shaded = trained, "longer than in training"
        columns = suites if suites > 1 else 4
        return Curves(
            caption, panels, "context_points", x_scale="symlog", shaded=shaded, columns=columns
        )


def _chances(answers: Answers) -> Scores:
    assert answers.probabilities is not None
    kept = answers.probabilities[:, :KEPT].flatten(1).round(decimals=4)
    return {f"{CHANCE}{number}": column for number, column in enumerate(kept.T)}
