"""A predictor's answers over space, for one context of each family: the first, never a pick."""

from collections.abc import Iterator, Mapping
from typing import Literal

import pandas as pd
from pydantic import Field

from icl_lab.analyses.base import FamilyAnalysis
from icl_lab.analyses.rows import Row
from icl_lab.data.functions import FunctionData
from icl_lab.data.prompts import Predictor, ask
from icl_lab.errors import InputError
from icl_lab.runs.config import RunConfig


class Picture(FamilyAnalysis):
    incidental = FamilyAnalysis.incidental | {"contexts"}
    usual_references = other_references = ()

    kind: Literal["picture"] = "picture"
    contexts: int = Field(1, ge=1, description="Ignored: a picture shows one context.")
    queries: int = Field(2000, ge=1, le=10**5, description="Points in the picture.")

    def check(self, configs: Mapping[str, RunConfig]) -> None:
        for name, config in configs.items():
            if config.data.dim != 3:
                raise InputError(f"a picture needs data.dim 3, and {name} has {config.data.dim}")

    def cost(self, config: RunConfig) -> float:
        return super().cost(config) / self.contexts * len(self.families_for(self.data_of(config)))

    def score(self, predictor: Predictor, data: FunctionData) -> pd.DataFrame:
        trial, tables = self.model_copy(update={"contexts": 1}).trial(data), []
        for family in self.families_for(data):
            prompts = next(trial.pure(family))
            points = pd.DataFrame(prompts.queries[0].numpy(), columns=["x1", "x2", "x3"])
            answers = ask(predictor, prompts).predictions[0].numpy()
            targets = prompts.targets[0].numpy()
            tables.append(points.assign(family=family, prediction=answers, target=targets))
        return pd.concat(tables)

    def summarise(self, scores: pd.DataFrame) -> Iterator[Row]:
        """One context gives no interval, and so no number."""
        return iter(())
