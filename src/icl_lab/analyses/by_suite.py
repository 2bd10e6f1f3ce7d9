"""The base of the analyses that take a task's own suites, and what they share."""

from collections.abc import Iterable, Iterator
from typing import Annotated, Any, ClassVar, Self

import pandas as pd
from pydantic import AfterValidator, Field, model_validator

from icl_lab.analyses.base import Analysis
from icl_lab.analyses.needs import fixed_queries
from icl_lab.analyses.rows import ResultRow, grouped, mean_row
from icl_lab.core.suites import IDEAL, Suite, SuiteSpec
from icl_lab.core.task import Task
from icl_lab.errors import InputError
from icl_lab.plugins import registry
from icl_lab.plugins.registry import FAMILY
from icl_lab.points.family_task import listed_families, try_other_families
from icl_lab.runs.config import RunConfig

FAMILIES = "The families to test on. Empty means each run's own."
# Only plug-ins are resolved here, since the built-in families depend on each run's task.
TestedFamilies = tuple[
    Annotated[str, AfterValidator(lambda name: registry.plugin_named(FAMILY, name) or name)], ...
]


class SuiteAnalysis(Analysis):
    """An analysis of a task's own suites, whose `families` and `queries` a study may choose. By
    default, its results are the means of each suite's metrics."""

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
        (),
        description="For `functions`: more rates of flipped labels, beside 0.01, for the ideal "
        "learner to assume where no function fits a context.",
    )

    def spec(self, points: int | None = None) -> SuiteSpec:
        """Return what this analysis asks a task for. A context has `points`, or else training's
        length."""
        return SuiteSpec(self.kind, self.contexts, self.queries, self.families, points)

    def suites(self, task: Any) -> Iterator[Suite]:
        return task.suites(self.spec())

    def summarise(self, scores: pd.DataFrame, task: Any) -> Iterator[ResultRow]:
        for suite, of_suite in by_suite(scores, task.suites(self.spec())):
            for where, part in grouped(of_suite, *self.conditions):
                if part["context"].duplicated().any():
                    raise InputError(
                        f"{self.kind} scores a context twice under {where}: add the column that "
                        f"tells those rows apart to `{type(self).__name__}.conditions`"
                    )
                for metric in suite.metrics:
                    yield mean_row(metric, part[metric.name], **where)

    def check(self, config: RunConfig) -> None:
        super().check(config)
        check_choice_of_prompts(self, self.families, config.data)

    def check_before_scoring(self, config: RunConfig) -> None:
        try_other_families(config.data, self.families)

    def identity(self) -> dict[str, Any]:
        """Leave out `families`: the suites' keys hold them, however they were written."""
        return {key: value for key, value in super().identity().items() if key != "families"}

    @model_validator(mode="after")
    def _check_rates(self) -> Self:
        choice = self.reference_choice
        has_ideal = choice.any_predictor if self.references is None else IDEAL in self.references
        if self.other_assumed_noise and not (
            has_ideal or IDEAL in choice.named or registry.is_stored()
        ):
            raise InputError("other_assumed_noise would have no effect: references lacks ideal")
        return self


def check_choice_of_prompts(analysis: Analysis, families: tuple[str, ...], task: Task) -> None:
    """Refuse an analysis's `families` or its `queries`, where `task` has no such prompts."""
    if "queries" in analysis.model_dump(exclude_defaults=True) and fixed_queries(task):
        raise InputError(f"queries would have no effect: {task.kind} fixes what is scored")
    listed_families(task, families)  # which refuses those that it lacks


def by_suite(scores: pd.DataFrame, suites: Iterable[Suite]) -> Iterator[tuple[Suite, pd.DataFrame]]:
    """Yield each of the `suites` that has any scores, with those scores."""
    for suite in suites:
        part = scores
        for key, value in suite.conditions.items():
            part = part[part[key] == value]
        if len(part):
            yield suite, part


def metrics_of(suites: Iterable[Suite]) -> list[str]:
    """Return the names of the suites' metrics."""
    return [metric.name for suite in suites for metric in suite.metrics]
