"""Squared error against context length, under each shift. It is divided by the mean square of the
family's clean labels. Where they are ±1 the score is accuracy."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from itertools import product
from typing import Annotated, Literal

import pandas as pd
from pydantic import Field

from icl_lab.analyses.by_suite import FAMILIES, SuiteAnalysis, metrics_of
from icl_lab.analyses.capabilities import ComparesWithReferences
from icl_lab.analyses.charts import BANDS, Chart, Curves, Experiment, Panel
from icl_lab.analyses.needs import Needs
from icl_lab.analyses.references import WITH_CEILING
from icl_lab.analyses.rows import ResultRow, grouped, mean_row
from icl_lab.core.answers import Answers
from icl_lab.core.metrics import Metric, Scores, score_contexts
from icl_lab.core.prompts import MAX_POINTS, Predictor, rebatched
from icl_lab.core.suites import CEILING, Suite
from icl_lab.errors import InputError
from icl_lab.models.predictor import ModelPredictor
from icl_lab.points.task import TEST_BATCH
from icl_lab.references.regressors import ZERO
from icl_lab.runs.config import RunConfig
from icl_lab.statistics.intervals import POSITIVE
from icl_lab.tasks.regression.families import RegressionNames
from icl_lab.tasks.regression.shifts import Shift, ShiftNames
from icl_lab.tasks.regression.task import RegressionTask

KEPT = 5  # of a context's queries, whose answers are stored
ANSWER = "answer_"
MAX_LENGTHS = 20
DISTANCE = Metric("squared_distance", POSITIVE, higher_is_better=False)
UNIT = f"Squared error, over the mean square of the family's labels. {BANDS}"


class Error(SuiteAnalysis, ComparesWithReferences):
    needs = Needs(task=RegressionTask)
    reference_choice = WITH_CEILING
    conditions = ("family", "shift", "context_points", "against")
    curves_by = ("context_points",)

    kind: Literal["error"] = "error"
    families: RegressionNames = Field((), description=FAMILIES)
    shifts: ShiftNames = Field(
        ("none",),
        min_length=1,
        description="The shifts of the distribution to test under. tasks.md lists them.",
    )
    lengths: tuple[Annotated[int, Field(ge=0, le=MAX_POINTS)], ...] = Field(
        (), description="Context lengths. Empty means up to 21, evenly spaced, to the full context."
    )
    queries: int = Field(10, ge=1, le=10**5, description="The number of queries per context.")

    def suites(self, task: RegressionTask) -> Iterator[Suite]:
        """Yield a suite for each family, shift and length, since a shift may depend on the whole
        context."""
        full = task.context_points
        lengths = self.lengths or [*range(0, full, max(1, -(-full // MAX_LENGTHS))), full]
        cases = product(task.tested_families(self.families), self.shifts, sorted(set(lengths)))
        for family, name, length in cases:
            if (shift := Shift.named(name)).allows(length, task.dim):
                conditions = {"family": family, "shift": name, "context_points": length}
                yield replace(task.suite(self.spec(length), family, shift), conditions=conditions)

    def check(self, config: RunConfig) -> None:
        super().check(config)
        task = config.data
        assert isinstance(task, RegressionTask)
        for family, shift in product(task.tested_families(self.families), self.shifts):
            Shift.named(shift).distribution(task, family).check_family(family)
        if lacking := set(self.shifts) - {suite.conditions["shift"] for suite in self.suites(task)}:
            raise InputError(f"the shift {lacking.pop()} has no prompts at these lengths")
        limit, longest = config.longest_context, max(self.lengths, default=0)
        if limit is not None and longest > limit:
            raise InputError(f"lengths has {longest}, and the model has positions for {limit}")

    def score(self, predictor: Predictor, suite: Suite, task: RegressionTask) -> pd.DataFrame:
        kept = partial(_kept_answers, task.mean_square(suite.conditions["family"]))
        batches = suite.batches()
        if isinstance(predictor, ModelPredictor):  # a batch of short prompts fills no pass
            rows, _ = predictor.network.pass_shape(suite.conditions["context_points"], self.queries)
            batches = rebatched(batches, max(1, rows // TEST_BATCH))
        return score_contexts(predictor, batches, suite.metrics, kept)

    def metric_names(self, task: RegressionTask) -> list[str]:
        return [*metrics_of(self.suites(task)), DISTANCE.name]

    def against(
        self, scores: pd.DataFrame, reference: pd.DataFrame, task: RegressionTask
    ) -> Iterator[ResultRow]:
        """Yield the `squared_distance` from a reference's answers, in the unit of `error`, averaged
        over all lengths."""
        index = ["family", "shift", "context", "context_points"]
        ours, theirs = (t.set_index(index).filter(like=ANSWER) for t in (scores, reference))
        ours, theirs = ours.align(theirs, join="inner")
        gaps = ((ours - theirs) ** 2).mean(axis=1, skipna=False).groupby(index[:3], sort=False)
        means = gaps.mean().where(gaps.count() == gaps.size())  # one missing answer leaves none
        distances = means.rename("distance").reset_index(index[:2])
        real = [
            f for f in task.tested_families(self.families) if not task.family(f).has_sign_labels
        ]
        for where, part in grouped(distances[distances["family"].isin(real)], *index[:2]):
            yield mean_row(DISTANCE, part["distance"], **where)

    def charts(self, experiment: Experiment) -> Iterator[Chart]:
        key = _numeric_sweep(experiment)
        for family, part in experiment.split("family"):
            titles = {s: family if s == "none" else f"{family}, {s}" for s in self.shifts}
            part = part.assign(title=lambda rows, titles=titles: rows["shift"].map(titles))
            if key and DISTANCE in part.metrics:
                yield replace(_against_sweep(part, key), name=f"{family}-sweep")
            caption = f"{UNIT} An exact answer lies below the axis."
            if part.metrics[0].name == "accuracy":
                caption = f"Accuracy of the answer's sign. {BANDS}"
            panels = part.where(metric=part.metrics[0].name).panels("title")
            yield Curves(caption, panels, "context_points", name=family)


def _kept_answers(mean_square: float, answers: Answers) -> Scores:
    kept = (answers.predictions[:, :KEPT] / mean_square**0.5).round(decimals=5)
    return {f"{ANSWER}{number}": column for number, column in enumerate(kept.T)}


def _numeric_sweep(experiment: Experiment) -> str | None:
    """Return the one key that tells the runs apart, if it takes several positive numbers."""
    varied = [key for key in experiment.swept_keys if experiment.models[key].nunique() > 1]
    values = experiment.models[varied[0]].dropna().unique() if len(varied) == 1 else []
    is_numeric = all(isinstance(value, int | float) and value > 0 for value in values)
    return varied[0] if len(values) > 2 and is_numeric else None


def _against_sweep(experiment: Experiment, key: str) -> Curves:
    """Chart each shift against the swept `key`: the error at the longest context, and the distance
    from each reference."""
    models = experiment.models.dropna(subset=key)
    places = dict(models[["predictor", key]].to_numpy())
    references = experiment.references.assign(
        **{key: experiment.references["reference_for"].map(places)}
    )
    errors = pd.concat(
        [models.assign(predictor="model"), references.dropna(subset=key)], ignore_index=True
    )
    errors = errors[errors["metric"] == "error"]
    longest = errors.groupby(["title", key])["context_points"].transform("max")
    errors = errors[errors["context_points"] == longest]
    distances = models[
        (models["metric"] == DISTANCE.name) & ~models["against"].isin([CEILING, ZERO])
    ]
    rows = {
        "error at the longest context": errors,
        "the model's distance": distances.assign(predictor=distances["against"]),
    }
    panels = [
        Panel(title, part, label=label, log=True)
        for label, results in rows.items()
        for title, part in results.groupby("title", sort=False)
    ]
    caption = f"{UNIT} Below, the squared distance from each reference's answers, over all lengths."
    return Curves(caption, panels, key, key, "log", columns=models["title"].nunique())
