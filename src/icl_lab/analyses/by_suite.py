"""An analysis that goes through a task's suites, one at a time."""

from collections.abc import Iterable, Iterator
from typing import Annotated, Any, ClassVar, Self

import pandas as pd
from pydantic import AfterValidator, Field, model_validator

from icl_lab.analyses.base import Analysis, Test
from icl_lab.analyses.references import Reference
from icl_lab.analyses.rows import Row, grouped, mean_row
from icl_lab.core.prompts import Predictor, Prompts
from icl_lab.core.suites import CEILING, IDEAL, Suite, SuiteSpec
from icl_lab.core.task import Task
from icl_lab.errors import InputError
from icl_lab.plugins import registry
from icl_lab.plugins.registry import FAMILY
from icl_lab.points.family_task import try_other_families
from icl_lab.runs.config import RunConfig

FAMILIES = "The families to test on. Empty means each run's own."
# Only plug-ins are resolved here, since the built-in families depend on each run's task.
TestedFamilies = tuple[
    Annotated[str, AfterValidator(lambda name: registry.plugin_named(FAMILY, name) or name)], ...
]


class SuiteAnalysis(Analysis):
    incidental = Analysis.incidental | {
        "reference_contexts",
        "limit_all_references",
        "other_assumed_noise",
    }
    conditions: ClassVar[tuple[str, ...]] = ("family", "split")

    families: TestedFamilies = Field((), description=FAMILIES)
    queries: int = Field(
        200,
        ge=1,
        le=10**5,
        description="Queries on each context. Tasks of tokens or items fix their own number.",
    )
    reference_contexts: int = Field(
        200,
        ge=2,
        le=10**6,
        description="Costly references take only so many of the first contexts: the sampled Bayes "
        "ones, `kernel`, `network`, `boosting`, language models and your own. The others take "
        "every context.",
    )
    limit_all_references: bool = Field(
        False, description="Give the cheap references only `reference_contexts` contexts too."
    )
    other_assumed_noise: tuple[Annotated[float, Field(ge=1e-6, lt=0.5)], ...] = Field(
        (), description="For `functions`: rates beside 0.01 at which to try the ideal learner too."
    )

    @model_validator(mode="after")
    def _check_rates(self) -> Self:
        has_ideal = (
            self.takes_any_predictor if self.references is None else IDEAL in self.references
        )
        if self.other_assumed_noise and not (
            has_ideal or IDEAL in self.extra_references or registry.is_stored()
        ):
            raise InputError("other_assumed_noise would have no effect: references lacks ideal")
        return self

    def spec(self, points: int | None = None) -> SuiteSpec:
        return SuiteSpec(self.kind, self.contexts, self.queries, self.families, points)

    def suites(self, task: Any) -> Iterator[Suite]:
        return task.suites(self.spec())

    def prompts(self, task: Any) -> Iterator[Test]:
        if self.needs:
            return super().prompts(task)
        return (
            (suite.conditions | conditions, batches)
            for suite in self.suites(task)
            for conditions, batches in self.variations(suite, task)
        )

    def first_batches(self, task: Any) -> list[Prompts]:
        if self.needs:
            return [next(suite.batches()) for suite in self.suites(task)]
        return super().first_batches(task)

    def variations(self, suite: Suite, task: Any) -> Iterator[Test]:
        """The forms in which a suite's prompts are shown, each with its further conditions."""
        yield {}, suite.batches()

    def score_suite(self, predictor: Predictor, suite: Suite, task: Any) -> pd.DataFrame:
        return suite.score(predictor)

    def score(self, predictor: Predictor, task: Any) -> pd.DataFrame:
        return self._score_each(((predictor, suite) for suite in self.suites(task)), task)

    def score_ceiling(self, task: Any) -> pd.DataFrame:
        suites = (suite for suite in self.suites(task) if suite.has_ceiling)
        return self._score_each(((one.ceiling, one) for one in suites if one.ceiling), task)

    def _score_each(self, tests: Iterable[tuple[Predictor, Suite]], task: Task) -> pd.DataFrame:
        return pd.concat(
            self.score_suite(predictor, suite, task).assign(**suite.conditions)
            for predictor, suite in tests
        )

    def by_suite(self, scores: pd.DataFrame, task: Task) -> Iterator[tuple[Suite, pd.DataFrame]]:
        """The scores of each of the task's plain suites."""
        for suite in task.suites(self.spec()):
            part = scores
            for key, value in suite.conditions.items():
                part = part[part[key] == value]
            if len(part):
                yield suite, part

    def summarise(self, scores: pd.DataFrame, task: Any) -> Iterator[Row]:
        for suite, of_suite in self.by_suite(scores, task):
            for where, part in grouped(of_suite, *self.conditions):
                for metric in suite.metrics:
                    yield mean_row(metric, part[metric.name], **where)

    def check(self, config: RunConfig) -> None:
        super().check(config)
        config.data.family_names(self.families)
        config.data.check_families(self.families)

    def check_model(self, config: RunConfig) -> None:
        super().check_model(config)
        try_other_families(config.data, self.families)

    def key(self, config: RunConfig) -> Any:
        task = config.data
        keys = self.identity() | {"families": task.family_names(self.families)}
        beyond_run = task.suites_key(self.families)
        return keys if beyond_run is None else [keys, beyond_run]

    def passes(self, config: RunConfig) -> float:
        """How many times `score` goes through each suite."""
        return 1

    def cost(self, config: RunConfig) -> float:
        contexts = len(list(self.suites(config.data))) * self.contexts
        return self.passes(config) * contexts * config.prompt_cost(self.queries)

    def reference_list(self, task: Task) -> list[Reference]:
        listed = super().reference_list(task)
        rates = dict.fromkeys(self.other_assumed_noise if Reference(IDEAL) in listed else ())
        return listed + [Reference(IDEAL, rate) for rate in rates]

    def taken_by(self, reference: Reference, config: RunConfig) -> Self | None:
        if not super().taken_by(reference, config):
            return None
        return self.where_ceiling_exists(config) if reference.kind == CEILING else self

    def limited_for(self, reference: Reference, config: RunConfig) -> Self:
        if not (self.limit_all_references or self.is_costly(reference, config)):
            return self
        return self.model_copy(update={"contexts": min(self.contexts, self.reference_contexts)})

    def is_costly(self, reference: Reference, config: RunConfig) -> bool:
        if reference.kind != CEILING:
            return super().is_costly(reference, config)
        suites = (one for one in self.suites(config.data) if one.has_ceiling)
        return any(suite.ceiling and suite.ceiling.is_costly for suite in suites)

    def suite_metrics(self, task: Any) -> list[str]:
        return [metric.name for suite in self.suites(task) for metric in suite.metrics]

    def where_ceiling_exists(self, config: RunConfig) -> Self | None:
        suites = list(self.suites(config.data))
        having = [suite for suite in suites if suite.has_ceiling]
        if len(having) in (0, len(suites)):
            return self if having else None
        families = dict.fromkeys(suite.conditions["family"] for suite in having)
        return self.model_copy(update={"families": tuple(families)})

    def check_reference(self, reference: Reference, config: RunConfig) -> None:
        super().check_reference(reference, config)
        for suite in self.suites(config.data) if reference.kind == CEILING else ():
            if suite.ceiling:
                suite.ceiling.check()

    def reference_key(self, config: RunConfig) -> Any:
        return [self.key(config), *config.data.prompts_key(self.families)]

    def reference_cost(self, reference: Reference, config: RunConfig) -> float:
        own, total = reference.of_task(config), 0.0
        for suite in self.suites(config.data):
            predictor = suite.ceiling if reference.kind == CEILING else own
            total += predictor.cost(config.data.context_points) if predictor else 2e8
        return self.passes(config) * self.contexts * total
