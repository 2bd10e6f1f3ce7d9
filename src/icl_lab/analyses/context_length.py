"""The scores as the same contexts grow and, for classes, how far a model's probabilities lie from
each reference's."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import Annotated, Literal

import pandas as pd
from pydantic import Field, NonNegativeInt

from icl_lab.analyses.by_suite import SuiteAnalysis, metrics_of
from icl_lab.analyses.capabilities import ComparesWithReferences
from icl_lab.analyses.charts import BANDS, Chart, Curves, Experiment, Panel, axis_scale
from icl_lab.analyses.needs import Needs
from icl_lab.analyses.references import WITH_CEILING
from icl_lab.analyses.rows import ResultRow, grouped, mean_row
from icl_lab.core.answers import Answers
from icl_lab.core.metrics import LOG_LOSS, Metric, Scores, score_contexts
from icl_lab.core.prompts import MAX_POINTS, Predictor, Prompts
from icl_lab.core.spaces import Classes
from icl_lab.core.suites import Suite
from icl_lab.core.task import Task
from icl_lab.errors import InputError
from icl_lab.models.predictor import ModelPredictor
from icl_lab.runs.config import RunConfig

KEPT = 20  # of a context's queries, whose probabilities are stored
PROBABILITY = "chance_"  # starts the columns that hold them
DISTANCE = Metric.share("distance")


class ContextLength(SuiteAnalysis, ComparesWithReferences):
    version = 2
    needs = Needs(one_query=True)
    reference_choice = WITH_CEILING
    conditions = ("family", "split", "context_points", "against")
    curves_by = ("context_points",)

    kind: Literal["context_length"] = "context_length"
    lengths: tuple[NonNegativeInt, ...] = Field(
        (), description="Context lengths. Empty means 0, the powers of 2 and the full context."
    )
    longer: tuple[Annotated[int, Field(ge=1, le=MAX_POINTS)], ...] = Field(
        (),
        description="More lengths, beyond those of training. A model with learned positions has no "
        "score there.",
    )

    def lengths_for(self, task: Task) -> list[int]:
        """Return the context lengths to test, in order."""
        full = task.context_points
        powers = [2**power for power in range(full.bit_length())]
        return sorted({*(self.lengths or [0, *powers, full]), *self.longer})

    def check(self, config: RunConfig) -> None:
        super().check(config)
        if (longest := max(self.lengths, default=0)) > (full := config.data.context_points):
            raise InputError(
                f"lengths has {longest}, but this run has contexts of {full}. List it under longer"
            )

    def suites(self, task: Task) -> Iterator[Suite]:
        """Cut each of the task's suites to each length, so that the same contexts grow."""
        for longest in task.suites(self.spec(max([task.context_points, *self.longer]))):
            for length in self.lengths_for(task):
                conditions = longest.conditions | {"context_points": length}
                batches = partial(self._cut, task, longest, length)
                yield replace(longest, conditions=conditions, batches=batches)

    def _cut(self, task: Task, suite: Suite, length: int) -> Iterator[Prompts]:
        if suite.shortened:
            return suite.shortened(length)
        if self.longer and suite.has_ordered_points():  # a label may depend on the prompt's length
            alike = task.suites(self.spec(length))
            suite = next(other for other in alike if other.conditions == suite.conditions)
        return (prompts.first_points(length) for prompts in suite.batches())

    def score(self, predictor: Predictor, suite: Suite, task: Task) -> pd.DataFrame:
        limit = predictor.network.longest_context if isinstance(predictor, ModelPredictor) else None
        if limit is not None and suite.conditions["context_points"] > limit:
            return pd.DataFrame()
        more = _probabilities if isinstance(task.y_space, Classes) else None
        return score_contexts(predictor, suite.batches(), suite.metrics, more)

    def metric_names(self, task: Task) -> list[str]:
        return [*metrics_of(self.suites(task)), DISTANCE.name]

    def against(
        self, scores: pd.DataFrame, reference: pd.DataFrame, task: Task
    ) -> Iterator[ResultRow]:
        """Yield the total variation `distance` from a reference. For two classes, that is the gap
        in the probability of label 1."""
        if not isinstance(task.y_space, Classes):
            return
        index = [key for key in (*self.conditions, "context") if key in scores]
        ours, theirs = (t.set_index(index).filter(like=PROBABILITY) for t in (scores, reference))
        ours, theirs = ours.align(theirs, join="inner")
        if ours.columns.empty:  # as in a published copy
            return
        distances = (ours - theirs).abs().mean(axis=1, skipna=False) * task.y_space.count / 2
        for where, part in grouped(distances.rename("gap").reset_index(index[:-1]), *index[:-1]):
            yield mean_row(DISTANCE, part["gap"], **where)

    def charts(self, experiment: Experiment) -> Iterator[Chart]:
        experiment, panels = experiment.with_suites(), []
        for metric in experiment.metrics:
            part = experiment.where(metric=metric.name)
            # A reference can be off by many nats, and must not squash the models' curves.
            limits = (0, 1.1 * max(0.8, part.models["value"].max())) if metric == LOG_LOSS else None
            if metric != DISTANCE:
                panels += part.panels("suite", limits=limits)
        caption = f"The same contexts at each length. {BANDS}"
        yield self._chart(f"{caption} A reference may lie off the scale.", panels, experiment)

        if DISTANCE in experiment.metrics:
            panels = [
                Panel(suite, part.models, label=f"distance from {name} (%)")
                for name, of_reference in experiment.where(metric=DISTANCE.name).split("against")
                for suite, part in of_reference.split("suite")
            ]
            caption = (
                "How far a model's probabilities lie from each reference's, on the same queries."
            )
            yield replace(self._chart(caption, panels, experiment), name="distance")

    def _chart(self, caption: str, panels: list[Panel], experiment: Experiment) -> Curves:
        trained = min(
            config.model.trained_context(config.trained_on.context_points)
            for config in experiment.configs.values()
        )
        suites = experiment.models["suite"].nunique()
        shaded = trained, "longer than in training"
        columns = suites if suites > 1 else 4
        scale = axis_scale([*self.lengths, *self.longer]) if self.lengths else "symlog"
        return Curves(
            caption, panels, "context_points", x_scale=scale, shaded=shaded, columns=columns
        )


def _probabilities(answers: Answers) -> Scores:
    assert answers.probabilities is not None
    kept = answers.probabilities[:, :KEPT].flatten(1).round(decimals=4)
    return {f"{PROBABILITY}{number}": column for number, column in enumerate(kept.T)}
