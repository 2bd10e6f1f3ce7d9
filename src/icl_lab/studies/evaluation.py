"""An analysis on one task: the test that a model and each of its references take alike."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self

import pandas as pd
from torch import Tensor

from icl_lab.analyses.base import Analysis
from icl_lab.analyses.kinds import for_task
from icl_lab.config.settings import digest
from icl_lab.core import fingerprints
from icl_lab.core.prompts import Predictor, Prompts
from icl_lab.core.suites import PairedSuite, Suite
from icl_lab.core.task import Task
from icl_lab.models.sites import HEADS
from icl_lab.plugins.plugin import PRIOR
from icl_lab.plugins.registry import OF_DATA
from icl_lab.runs.config import RunConfig
from icl_lab.studies.prompt_cache import with_cached_prompts
from icl_lab.studies.subjects import Answerers, Subject, on_every_suite


@dataclass(frozen=True)
class Evaluation:
    """An analysis with the task that it tests. It scores any subject in the same way."""

    analysis: Analysis  # in the form that it has for `task`
    task: Task  # the one that is tested
    task_code: Mapping[str, str] = field(default_factory=dict)  # the hashes of its plug-ins

    @classmethod
    def of(cls, analysis: Analysis, config: RunConfig) -> Self:
        """Return the test that `analysis` sets a run on `config.data`."""
        of_task = (*OF_DATA, PRIOR)
        code = {key: hashed for key, hashed in config.code.items() if key.startswith(of_task)}
        return cls(for_task(analysis, config.data), config.data, code)

    def on_first(self, contexts: int) -> Self:
        """Return the same test, cut to its first `contexts`."""
        if contexts >= self.analysis.contexts:
            return self
        return replace(self, analysis=self.analysis.model_copy(update={"contexts": contexts}))

    def suites(self) -> list[Suite]:
        return list(self.analysis.suites(self.task))

    @cached_property
    def prompts_key(self) -> str:
        """A hash of what the task puts into the test's prompts."""
        return digest([[[suite.conditions, suite.key] for suite in self.suites()], self.task_code])

    @cached_property
    def key(self) -> str:
        """A hash of all that decides the test's scores, but for the subject that takes it."""
        return digest([self.analysis, self.analysis.version, self.prompts_key])

    def score(self, subject: Subject, device: str = "cpu") -> pd.DataFrame:
        """Have `subject` take the test, and return its scores on all the suites."""
        suites = [
            with_cached_prompts(suite, (self.key, number))
            for number, suite in enumerate(self.suites())
        ]
        return self._score(subject.load(suites, device))

    def score_with(self, predictor: Predictor) -> pd.DataFrame:
        """Have a predictor that is loaded already take the test, and return its scores on all the
        suites."""
        return self._score(on_every_suite(self.suites(), predictor))

    def _score(self, answerers: Answerers) -> pd.DataFrame:
        tables = []
        for suite, predictor, columns in answerers:
            scores = self.analysis.score(predictor, suite, self.task)
            unnamed = {key: value for key, value in suite.conditions.items() if key not in scores}
            if len(scores):
                tables.append(scores.assign(**unnamed, **columns))
        return pd.concat(tables)

    def cost(self, subject: Subject) -> float:
        """Estimate the floating-point operations of `score`: one pass through every suite, and for
        an analysis of heads one more for each head. This only orders jobs and estimates times."""
        analysis, config, passes = self.analysis, subject.network_config, len(self.suites())
        if config and HEADS in analysis.needs.sites:
            passes *= 1 + sum(config.site_map().heads.values())
        queries = getattr(analysis, "queries", 1)
        return passes * analysis.contexts * subject.cost(self.task, queries)

    def prompts(self) -> Iterator[tuple[dict[str, Any], Iterator[Prompts]]]:
        """Yield each suite's conditions with its batches, and then any partners in the same way."""
        suites = self.suites()
        for suite in suites:
            side = {"targets_of": suite.sides[0]} if isinstance(suite, PairedSuite) else {}
            yield suite.conditions | side, suite.batches()
        for suite in suites:
            if isinstance(suite, PairedSuite):
                yield suite.conditions | {"targets_of": suite.sides[1]}, suite.partners()

    def fingerprint(self) -> Tensor:
        """Return a few numbers that move if a change of the lab's code moves its first prompts."""
        return fingerprints.of_prompts([next(batches) for _, batches in self.prompts()])
