"""Accuracy and log loss as the same contexts grow."""

from collections.abc import Iterator, Mapping
from typing import Literal

import pandas as pd
from pydantic import Field, NonNegativeInt

from icl_lab.analyses.base import FamilyAnalysis, Row, row
from icl_lab.data.functions import FunctionData
from icl_lab.data.prompts import Predictor
from icl_lab.errors import InputError
from icl_lab.runs.config import RunConfig
from icl_lab.statistics import intervals
from icl_lab.statistics.metrics import score_contexts


class ContextLength(FamilyAnalysis):
    conditions = ("family", "context_points")

    kind: Literal["context_length"] = "context_length"
    lengths: tuple[NonNegativeInt, ...] = Field(
        (), description="Context lengths. Empty means 0, the powers of 2 and the full context."
    )

    def lengths_for(self, data: FunctionData) -> list[int]:
        full = data.points - 1
        powers = [2**power for power in range(full.bit_length())]
        return sorted(set(self.lengths or [0, *powers, full]))

    def check(self, configs: Mapping[str, RunConfig]) -> None:
        for name, config in configs.items():
            data = self.data_of(config)
            if (longest := self.lengths_for(data)[-1]) >= data.points:
                raise InputError(
                    f"lengths has {longest}, but {name} has contexts of {data.points - 1}"
                )

    def cost(self, config: RunConfig) -> float:
        data = self.data_of(config)
        costs = [config.model.cost(data, length, self.queries) for length in self.lengths_for(data)]
        return self.contexts * len(self.families_for(data)) * sum(costs)

    def score(self, predictor: Predictor, data: FunctionData) -> pd.DataFrame:
        return pd.concat(
            score_contexts(
                predictor, (full.first_points(length) for full in self.trial(data).pure(family))
            ).assign(family=family, context_points=length)
            for family in self.families_for(data)
            for length in self.lengths_for(data)
        )

    def summarise(self, scores: pd.DataFrame) -> Iterator[Row]:
        for (family, length), part in scores.groupby(["family", "context_points"], sort=False):
            for metric in ("accuracy", "log_loss"):
                estimate = intervals.mean_of(metric, part)
                yield row(metric, estimate, family=family, context_points=length)
