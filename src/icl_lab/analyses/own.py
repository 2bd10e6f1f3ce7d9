"""A user's own analysis: their function scores each context, and the lab does the rest."""

import inspect
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, Self

import pandas as pd
import torch
from pydantic import Field
from torch import Tensor

from icl_lab.analyses.base import Analysis
from icl_lab.analyses.references import BLIND, IDEAL, RIDGE, SELECTOR, Reference
from icl_lab.analyses.rows import Row, grouped, mean_row
from icl_lab.config.settings import digest
from icl_lab.data.arithmetic import ArithmeticData
from icl_lab.data.families import LONG_NAMES, distinct_names
from icl_lab.data.points import PointData
from icl_lab.data.prompts import Answers, Predictor, Prompts
from icl_lab.data.regression import families as regression
from icl_lab.data.regression.distribution import RegressionData
from icl_lab.data.regression.shifts import Shift
from icl_lab.data.trials import Trial
from icl_lab.errors import InputError, located
from icl_lab.models.predictor import ModelPredictor
from icl_lab.plugins.loading import users_code
from icl_lab.plugins.registry import ANALYSIS, FAMILY, code_of, find, lookup
from icl_lab.references.baselines import BASELINES
from icl_lab.references.regression.baselines import REGRESSORS, ZERO
from icl_lab.runs import handle
from icl_lab.runs.config import Data, RunConfig
from icl_lab.runs.predictors import Opened
from icl_lab.statistics.intervals import bounds_of

LABELS = ("context", "family", "split")


@dataclass
class _Watched:
    """Keeps a sampler's diagnostics, which a user's function would drop."""

    predictor: Predictor
    calls: list[dict[str, Tensor]] = field(default_factory=list)

    def predict(self, x: Tensor, y: Tensor, queries: Tensor) -> Answers:
        answers = self.predictor.predict(x, y, queries)
        self.calls += [answers.diagnostics] * bool(answers.diagnostics)
        return answers

    def marks(self, contexts: int) -> dict[str, Tensor]:
        """Whether any call marked each context. Calls that do not line up with them mark all."""
        found = {}
        for key in ("failed", "assumed_noise") if self.calls else ():
            seen = torch.cat([call[key] for call in self.calls])
            width = 1 if len(seen) % contexts else contexts
            found[f"sampler_{key}"] = seen.view(-1, width).any(0).expand(contexts)
        return found


class OwnAnalysis(Analysis):
    """It has no ceiling, since its function may change the prompts."""

    data_kinds = ("functions", "arithmetic", "regression")
    conditions = ("family", "split")
    usual_references = (IDEAL, BASELINES[0], BLIND, ZERO)
    other_references = (SELECTOR, RIDGE, *dict.fromkeys(BASELINES[1:] + REGRESSORS[1:]))

    contexts: int = Field(200, ge=2, le=10**6, description="Test contexts.")
    queries: int = Field(50, ge=1, le=10**5, description="Queries on each context.")
    families: tuple[str, ...] = Field(
        (), description="The families to test on. Empty means each run's training families."
    )
    options: dict[str, Any] = Field({}, description="Keyword arguments for its function.")

    def current_code(self) -> dict[str, str]:
        own = (name for name in self.families if lookup(FAMILY, name))
        return super().current_code() | code_of(ANALYSIS, [self.kind]) | code_of(FAMILY, own)

    def _families(self, data: PointData) -> tuple[str, ...]:
        known = regression.LONG_NAMES if isinstance(data, RegressionData) else LONG_NAMES
        return distinct_names(known, self.families) or data.families

    def check(self, configs: Mapping[str, RunConfig]) -> None:
        for name, config in configs.items():
            with located(f"run {name}"):
                if isinstance(config.data, PointData):
                    self._families(config.data)
                elif self.families:
                    raise InputError("arithmetic has no families")
        for one in self.reference_list():
            is_asked_for = one.written not in self.usual_references
            if is_asked_for and not any(map(one.exists_for, configs.values())):
                raise InputError(f"references: the data of these runs has no {one.written}")
        plugin = find(ANALYSIS, self.kind)
        try:
            inspect.signature(plugin.function).bind("predictor", "prompts", **self.options)
        except TypeError as error:
            raise plugin.refusal(f"does not fit its options: {error}") from None

    def key(self, config: RunConfig) -> Any:
        if isinstance(data := config.data, RegressionData):
            return [self.identity(), data.options_of(self._families(data))]
        test = getattr(data, "test", None)
        return [self.identity(), test and digest(test.members)]

    def taken_by(self, reference: Reference, config: RunConfig) -> Self | None:
        return self if reference.exists_for(config) else None

    def reference_key(self, config: RunConfig) -> Any:
        return [self.key(config), config.data.identity()]

    def cost(self, config: RunConfig) -> float:
        return 2 * self.contexts * config.prompt_cost(self.queries)

    def _cases(self, data: Data) -> Iterator[tuple[Row, Iterator[Prompts]]]:
        sizes = self.contexts, self.queries
        if isinstance(data, ArithmeticData):
            for split, tasks in {"validation": data, "test": data.test}.items():
                if tasks:
                    yield {"split": split}, data.test_batches(f"own/{split}", tasks, *sizes)
            return
        for name in self._families(data):
            if isinstance(data, RegressionData):
                batches = Shift("none").prompts("own", data, name, data.context_points, *sizes)
            else:
                batches = Trial("own", data, *sizes).pure(name)
            yield {"family": name}, batches

    def score(self, predictor: Predictor, data: Data) -> pd.DataFrame:
        tables = []
        for where, batches in self._cases(data):
            table = pd.concat(
                (self._scored(predictor, data, p) for p in batches), ignore_index=True
            )
            tables.append(table.reset_index(names="context").assign(**where))
        return pd.concat(tables)

    def _scored(self, predictor: Predictor, data: Data, prompts: Prompts) -> pd.DataFrame:
        plugin, count = find(ANALYSIS, self.kind), len(prompts.x)
        watched = _Watched(predictor)
        asked = predictor if isinstance(predictor, ModelPredictor) else watched  # keeps its sites
        held = handle.Predictor(Opened({data.kind: asked}, data.dim))
        with users_code(plugin.function):
            found = plugin.function(held, prompts, **self.options)
            items = found.items() if isinstance(found, Mapping) else ()
            scores = {str(key): torch.as_tensor(one).detach().double() for key, one in items}
        if not scores or any(values.shape != (count,) for values in scores.values()):
            raise plugin.refusal(
                f"must give a dict of scores, each of shape [{count}]: one a context"
            )
        for metric, values in scores.items():
            low, high = bounds_of(metric)
            if metric in LABELS or metric.startswith("sampler_"):
                raise plugin.refusal(f"gives a score named {metric}, which is taken: rename it")
            if ((values < low) | (values > high)).any():
                raise plugin.refusal(f"gives {metric} outside {low:g} to {high:g}: rename it")
        scores |= watched.marks(count)
        return pd.DataFrame({metric: values.numpy() for metric, values in scores.items()})

    def summarise(self, scores: pd.DataFrame) -> Iterator[Row]:
        for where, part in grouped(scores, *self.conditions):
            for metric in part.columns.difference(LABELS, sort=False):
                if not metric.startswith("sampler_"):
                    yield mean_row(metric, part[metric], **where)
