"""How far a model lies from its own ideal learner, on its own training distribution. There the
ideal learner is the ceiling, so this is all that more training could gain."""

from collections.abc import Iterator
from typing import Any, Literal

import pandas as pd
from pydantic import Field

from icl_lab.analyses.base import FunctionAnalysis
from icl_lab.analyses.references import IDEAL
from icl_lab.analyses.rows import Row, mean_row
from icl_lab.data.functions import FunctionData
from icl_lab.data.points import TEST_BATCH
from icl_lab.data.prompts import Predictor, Prompts
from icl_lab.data.streams import SHARED_SEED, Stream
from icl_lab.runs.config import RunConfig
from icl_lab.statistics.metrics import score_contexts

SPLIT = "training distribution"


class IdealGap(FunctionAnalysis):
    conditions = ("split", "against")
    usual_references = (IDEAL,)
    takes_any_predictor = False

    kind: Literal["ideal_gap"] = "ideal_gap"
    families: tuple[()] = ()  # always the run's own
    contexts: int = Field(200, ge=2, le=10**6, description="Test contexts.")

    def families_for(self, data: FunctionData) -> tuple[str, ...]:
        return data.families

    def reference_key(self, config: RunConfig) -> Any:
        return [self.identity(), config.data.identity()]

    def _prompts(self, data: FunctionData) -> Iterator[Prompts]:
        """Training prompts, made longer so that each context has many queries."""
        points = data.context_points
        longer = data.model_copy(update={"points": points + self.queries + 1})
        for step, start in enumerate(range(0, self.contexts, TEST_BATCH)):
            drawn = longer.sample(TEST_BATCH, Stream(SHARED_SEED, self.kind, step))
            context = drawn.x[:, :points], drawn.y[:, :points], drawn.clean_y[:, :points]
            whole = Prompts(*context, drawn.x[:, points:], drawn.clean_y[:, points:])
            yield whole.rows(slice(self.contexts - start))

    def score(self, predictor: Predictor, data: FunctionData) -> pd.DataFrame:
        return score_contexts(predictor, self._prompts(data))

    def summarise(self, scores: pd.DataFrame) -> Iterator[Row]:
        for metric in ("accuracy", "log_loss"):
            yield mean_row(metric, scores[metric], split=SPLIT)

    def against(self, scores: pd.DataFrame, reference: pd.DataFrame) -> Iterator[Row]:
        """In expectation, the excess log loss is the KL divergence from the ideal learner."""
        ours, ideal = scores.align(reference, join="inner", axis=0)
        yield mean_row("accuracy_shortfall", ideal["accuracy"] - ours["accuracy"], split=SPLIT)
        yield mean_row("excess_log_loss", ours["log_loss"] - ideal["log_loss"], split=SPLIT)
