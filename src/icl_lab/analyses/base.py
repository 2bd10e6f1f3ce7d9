"""What every analysis has."""

from abc import abstractmethod
from collections.abc import Iterator, Mapping
from typing import Any, ClassVar

import pandas as pd
from pydantic import Field

from icl_lab.config.settings import Settings
from icl_lab.data.families import FamilyNames
from icl_lab.data.functions import FunctionData
from icl_lab.data.prompts import Predictor
from icl_lab.data.trials import Trial
from icl_lab.runs.config import RunConfig
from icl_lab.statistics.intervals import Estimate

Row = dict[str, Any]


def row(metric: str, estimate: Estimate, **conditions: Any) -> Row:
    """One line of results.csv."""
    return {**conditions, "metric": metric, **estimate._asdict()}


class Analysis(Settings):
    incidental = frozenset({"runs", "title", "about"})

    # Raise it with any change to `score`, so that stored scores are computed again.
    version: ClassVar[int] = 1
    # The columns that tell apart one predictor's results for one metric.
    conditions: ClassVar[tuple[str, ...]] = ()

    data_kind: ClassVar[str]

    kind: str
    runs: tuple[str, ...] = Field(
        ("*",), min_length=1, description="The runs to test, by name. `*` stands for any text."
    )
    title: str = Field("", description="Its heading in the report.")
    about: str = Field("", description="A paragraph under that heading.")
    contexts: int = Field(1000, ge=2, le=10**6, description="Test contexts.")

    def check(self, configs: Mapping[str, RunConfig]) -> None:
        """Refuse, before any work, runs that this analysis cannot test."""

    def check_model(self, config: RunConfig) -> None:
        """The same, for what takes a model's own files to find out."""

    def key(self, config: RunConfig) -> Any:
        """What decides a run's scores, beside the run itself."""
        return self.identity()

    @abstractmethod
    def cost(self, config: RunConfig) -> float:
        """Roughly the floating-point operations of `score`."""

    @abstractmethod
    def score(self, predictor: Predictor, data: Any) -> pd.DataFrame:
        """The costly part, which is stored. `data` is the run's training distribution."""

    @abstractmethod
    def summarise(self, scores: pd.DataFrame) -> Iterator[Row]:
        """One predictor's results."""

    def compare(self, scores: Mapping[str, pd.DataFrame]) -> Iterator[Row]:
        """Results that take several predictors of one seed. Each row names its `predictor`."""
        return iter(())


class FunctionAnalysis(Analysis):
    """An analysis of models that classify points."""

    data_kind = "functions"

    queries: int = Field(200, ge=1, le=10**5, description="Queries on each context.")

    @staticmethod
    def data_of(config: RunConfig) -> FunctionData:
        assert isinstance(config.data, FunctionData)
        return config.data

    def trial(self, data: FunctionData) -> Trial:
        return Trial(self.kind, data, self.contexts, self.queries)

    def cost(self, config: RunConfig) -> float:
        return self.passes(config) * self.contexts * config.prompt_cost(self.queries)

    def passes(self, config: RunConfig) -> int:
        """How many times `score` goes through its contexts."""
        return 1


class FamilyAnalysis(FunctionAnalysis):
    """An analysis that goes through families one at a time."""

    families: FamilyNames = Field(
        (), description="The families to test on. Empty means each run's training families."
    )

    def families_for(self, data: FunctionData) -> tuple[str, ...]:
        return self.families or data.families


class PairAnalysis(FunctionAnalysis):
    """An analysis that sets one family against another."""

    families: FamilyNames = Field(
        ("LC", "CC"), min_length=2, max_length=2, description="The two families."
    )
