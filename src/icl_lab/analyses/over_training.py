"""Accuracy at each snapshot that a run kept, on the same contexts."""

from collections.abc import Iterator
from typing import Literal

import pandas as pd

from icl_lab.analyses.base import FamilyAnalysis
from icl_lab.analyses.references import Ceiling, Reference, on_family
from icl_lab.analyses.rows import Row, grouped, mean_row
from icl_lab.data.functions import FunctionData
from icl_lab.data.prompts import Predictor
from icl_lab.runs.config import RunConfig
from icl_lab.runs.run import Run
from icl_lab.statistics.metrics import score_contexts


class OverTraining(FamilyAnalysis):
    conditions = ("family", "step")

    kind: Literal["over_training"] = "over_training"

    def passes(self, config: RunConfig) -> float:
        return len(self.families_for(self.data_of(config))) * config.train.snapshots

    def reference_cost(self, reference: Reference, config: RunConfig) -> float:
        return super().reference_cost(reference, config) / config.train.snapshots

    def score(self, predictor: Predictor | Ceiling, data: FunctionData) -> pd.DataFrame:
        trial = self.trial(data)
        return pd.concat(
            score_contexts(on_family(predictor, data, name), trial.pure(name)).assign(family=name)
            for name in self.families_for(data)
        )

    def score_run(self, run: Run, device: str) -> pd.DataFrame:
        at_snapshots = self.model_copy(update={"snapshots": self.snapshots or "all"})
        return FamilyAnalysis.score_run(at_snapshots, run, device)

    def summarise(self, scores: pd.DataFrame) -> Iterator[Row]:
        for where, part in grouped(scores, *self.conditions):
            yield mean_row("accuracy", part["accuracy"], **where)
