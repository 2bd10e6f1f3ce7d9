"""A user's own analysis: their function scores each context, and the lab does the rest."""

import inspect
import random
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from numbers import Real
from typing import Annotated, Any, Self

import numpy as np
import pandas as pd
import torch
from pydantic import Field, model_validator
from torch import Tensor

from icl_lab.analyses.base import Analysis
from icl_lab.analyses.by_suite import FAMILIES, TestedFamilies, check_choice_of_prompts
from icl_lab.analyses.charts import Chart, Experiment, by_conditions
from icl_lab.analyses.references import ReferenceChoice
from icl_lab.analyses.rows import ResultRow, grouped, mean_row, share_row
from icl_lab.config.settings import Neutral
from icl_lab.core.answers import Answers
from icl_lab.core.arrays import as_float64
from icl_lab.core.metrics import SAMPLER, UNANSWERED, Metric, Scores, as_table, unanswered
from icl_lab.core.prompts import Predictor, Prompts
from icl_lab.core.public_form import public_prompts
from icl_lab.core.streams import SHARED_SEED, Stream
from icl_lab.core.suites import IDEAL, Suite, SuiteSpec
from icl_lab.core.task import Task
from icl_lab.models.predictor import ModelPredictor
from icl_lab.plugins.loading import users_code
from icl_lab.plugins.plugin import Plugin
from icl_lab.plugins.registry import ANALYSIS, find, is_stored, name_of_plugin
from icl_lab.points.family_task import try_other_families
from icl_lab.runs.config import RunConfig
from icl_lab.runs.predictors import PromptRouter, Route
from icl_lab.runs.public_predictor import LoadedPredictor

OF_SUITES = ("family", "split")
TAKEN = ("context", "step", UNANSWERED, *OF_SUITES)  # columns of its scores
NULLS = ("majority", "zero", "blind", "uniform")


@dataclass
class _RecordingPredictor:
    """Notes a sampler's diagnostics and unanswered queries, which a user's function would drop."""

    predictor: Predictor
    calls: list[dict[str, Tensor]] = field(default_factory=list)
    missing: list[Tensor] = field(default_factory=list)  # of each call, each context's share

    def predict(self, *inputs: Tensor) -> Answers:
        answers = self.predictor.predict(*inputs)
        none_missing = torch.zeros(len(answers.predictions)).double()
        self.missing.append(unanswered(answers).get(UNANSWERED, none_missing))
        if answers.diagnostics:
            self.calls.append(answers.diagnostics)
        return answers

    def unanswered(self, contexts: int) -> Scores:
        if not any(shares.any() for shares in self.missing):
            return {}
        seen = torch.cat(self.missing)
        width = 1 if len(seen) % contexts else contexts
        return {UNANSWERED: seen.view(-1, width).mean(0).expand(contexts)}

    def marks(self, contexts: int) -> Scores:
        """Return whether a sampler flagged each context in any call. Calls that do not line up with
        the contexts flag all of them."""
        marks = {}
        for key in ("failed", "assumed_noise") if self.calls else ():
            seen = torch.cat([call[key] for call in self.calls])
            width = 1 if len(seen) % contexts else contexts
            marks[key] = seen.view(-1, width).any(0).expand(contexts)
        return marks


def _as_read_back(condition: str | float) -> str | float:
    """Return a condition as it will be read from a CSV file, where "1.1" and "1.10" are one
    value."""
    try:
        return float(condition)
    except ValueError:
        return condition


@contextmanager
def _seeded(stream: Stream) -> Iterator[None]:
    """Seed every global generator in the `with` block, so that a function which changes its prompts
    at random gives every predictor the same ones."""
    before = np.random.get_state(), random.getstate()
    np.random.seed(seed := int(stream.integers(2**32, 1)))
    random.seed(seed)
    try:
        with stream.seeding_torch():
            yield
    finally:
        np.random.set_state(before[0])
        random.setstate(before[1])


class PluginAnalysis(Analysis):
    """An analysis whose `score` is a user's function. It has no ceiling, since that function may
    change the prompts."""

    incidental = Analysis.incidental | {"declared"}
    # One list of references may serve runs of any task, so it may name any task's null.
    reference_choice = ReferenceChoice((IDEAL, *NULLS), usual=lambda task: (IDEAL, task.null))

    kind: Annotated[str, name_of_plugin(ANALYSIS)]
    contexts: int = Field(200, ge=2, le=10**6, description="The number of test contexts.")
    queries: int = Field(50, ge=1, le=10**5, description="The number of queries per context.")
    families: TestedFamilies = Field((), description=FAMILIES)
    options: dict[str, Any] = Field(
        {}, description="Keyword arguments for your analysis's function."
    )
    # From its decorator. They are stored, so that a report needs no plug-in.
    by: Annotated[tuple[str, ...], Neutral(())] = ()
    declared: dict[str, tuple[str, str, str]] = {}  # by name: two bounds as text, and the unit

    @model_validator(mode="after")
    def _record_declarations(self) -> Self:
        if not is_stored():
            self.__dict__["options"] = self.plugin.as_arguments(self.options)
            self.__dict__["by"] = self.plugin.by
            self.__dict__["declared"] = {
                metric.name: (*map(str, metric.bounds), metric.unit)
                for metric in self.plugin.metrics
            }
        return self

    @property
    def plugin(self) -> Plugin:
        return find(ANALYSIS, self.kind)

    @property
    def conditions(self) -> tuple[str, ...]:  # type: ignore[override]
        return *OF_SUITES, *self.by

    @property
    def curves_by(self) -> tuple[str, ...]:  # type: ignore[override]
        return self.by

    def metric(self, name: str) -> Metric:
        low, high, unit = self.declared.get(name, ("-inf", "inf", ""))
        return Metric(name, (float(low), float(high)), unit, may_tie=True)

    def check(self, config: RunConfig) -> None:
        super().check(config)
        check_choice_of_prompts(self, self.families, config.data)
        try:
            inspect.signature(self.plugin.function).bind("predictor", "prompts", **self.options)
        except TypeError as error:
            raise self.plugin.refusal(f"does not fit its options: {error}") from None

    def check_before_scoring(self, config: RunConfig) -> None:
        try_other_families(config.data, self.families)

    def suites(self, task: Task) -> Iterator[Suite]:
        return task.suites(SuiteSpec("own", self.contexts, self.queries, self.families))

    def score(self, predictor: Predictor, suite: Suite, task: Task) -> pd.DataFrame:
        tables, start = [], 0
        for prompts in suite.batches():
            with _seeded(Stream(SHARED_SEED, f"own analysis/{suite.name}", start)):
                scored = self._scored(predictor, task, prompts)
            for table in scored:
                table.insert(0, "context", table.index + start)
            tables += scored
            start += len(prompts)
        return pd.concat(tables)

    def _scored(self, predictor: Predictor, task: Task, prompts: Prompts) -> list[pd.DataFrame]:
        """Call the user's function on one batch, and return a table of scores for each set of
        conditions."""
        watched, count = _RecordingPredictor(predictor), len(prompts)
        asked = predictor if isinstance(predictor, ModelPredictor) else watched  # keeps its sites
        held = LoadedPredictor(PromptRouter([Route(task, asked)], task.x_space.dim))
        with users_code(self.plugin.function):
            given = self.plugin.function(held, public_prompts(prompts), **self.options)
            parts = list(given) if self.by and isinstance(given, Iterator | list) else [given]
        checked = [self._checked(part, count) for part in parts]
        distinct = {tuple(map(_as_read_back, where.values())) for where, _ in checked}
        if not checked or len(distinct) < len(checked):
            raise self.plugin.refusal(
                f"must give each value of {', '.join(self.by)} once. Text that spells a number "
                "counts as that number"
            )
        marks, missing = watched.marks(count), watched.unanswered(count)
        return [as_table(scores | missing, marks).assign(**where) for where, scores in checked]

    def _checked(self, given: Any, count: int) -> tuple[ResultRow, Scores]:
        """Check one dict that the user's function gave, and split it into conditions and scores."""
        plugin, given = self.plugin, dict(given) if isinstance(given, Mapping) else {}
        where = {key: given.pop(key, None) for key in self.by}
        for key, value in where.items():
            if not isinstance(value, str | Real) or pd.isna(value):
                raise plugin.refusal(f"must give a number or text for {key} in each dict")
        with users_code(plugin.function):
            scores = {str(k): as_float64(v) for k, v in given.items()}
        if not scores or any(values.shape != (count,) for values in scores.values()):
            raise plugin.refusal(
                f"must give a dict of scores, each of shape [{count}]: one a context. "
                "For scores by layer or any other condition, see `by`"
            )
        for name, values in scores.items():
            low, high = self.metric(name).bounds
            if name in TAKEN or name.startswith(SAMPLER):
                raise plugin.refusal(f"gives a score named {name}, which is taken: rename it")
            if ((values < low) | (values > high)).any():
                raise plugin.refusal(f"gives {name} outside its bounds, {low:g} to {high:g}")
        if lacking := self.declared.keys() - scores.keys():
            raise plugin.refusal(f"declares the metric {min(lacking)}, and does not give it")
        return where, scores

    def summarise(self, scores: pd.DataFrame, task: Task) -> Iterator[ResultRow]:
        for where, part in grouped(scores, *self.conditions):
            for name in part.columns.difference([*TAKEN, *self.by], sort=False):
                if name.startswith(SAMPLER):
                    continue
                yield mean_row(self.metric(name), part[name], **where)
                if (is_missing := ~np.isfinite(part[name])).any():  # why that mean is undefined
                    yield share_row(f"{name}_missing", is_missing, **where)

    def charts(self, experiment: Experiment) -> Iterator[Chart]:
        return by_conditions(experiment, self.by)
