"""What only a few analyses do. Such an analysis subclasses one of these beside `Analysis`."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from typing import Any

import pandas as pd

from icl_lab.analyses.rows import ResultRow
from icl_lab.runs.run import Run


class ComparesWithReferences(ABC):
    """An analysis with results that compare a model with one of its references, such as their
    distance."""

    @abstractmethod
    def against(
        self, scores: pd.DataFrame, reference: pd.DataFrame, task: Any
    ) -> Iterator[ResultRow]:
        """Compare a model's `scores` with one reference's, context by context."""


class CombinesRuns(ABC):
    """An analysis with results that combine several runs of one seed, such as their best score on
    each context."""

    @abstractmethod
    def combine(self, scores: Mapping[str, pd.DataFrame]) -> Iterator[ResultRow]:
        """Yield the combined results from each run's scores. Each row names its `predictor`."""

    @abstractmethod
    def check_together(self, tasks: Mapping[str, Any]) -> None:
        """Refuse runs that cannot be combined, given the task that each is tested on."""

    @abstractmethod
    def made_predictors(self) -> dict[str, tuple[str, ...]]:
        """Return the new predictors that `combine` names, each with the runs that it is made of."""

    def joint_metrics(self) -> dict[str, tuple[str, ...]]:
        """Return the metrics that `combine` gives a run, each with all the runs that decide it."""
        return {}


class ReadsTraining(ABC):
    """An analysis whose results come from a run's record of its training, and not from scores."""

    @abstractmethod
    def results_of(self, run: Run) -> Iterator[ResultRow]:
        """Yield one model's results, each with its `flag`, in whatever state its run is."""


class MarksValidationCurves(ABC):
    """An analysis that tests on a distribution which training also validates on. Its references'
    results there are drawn as horizontal lines across that validation curve."""

    @abstractmethod
    def validation_levels(self, references: pd.DataFrame, curve: str) -> pd.DataFrame:
        """Return those of the references' results that belong to the curve of that name."""


def made_predictors(analysis: object) -> dict[str, tuple[str, ...]]:
    """Return the predictors that any analysis makes by combining runs: for most, none."""
    return analysis.made_predictors() if isinstance(analysis, CombinesRuns) else {}


def joint_metrics(analysis: object) -> dict[str, tuple[str, ...]]:
    """Return the metrics of any analysis that several runs decide: for most, none."""
    return analysis.joint_metrics() if isinstance(analysis, CombinesRuns) else {}
