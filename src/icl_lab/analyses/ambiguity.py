"""Which of two functions a predictor follows when the context fits both, or nearly."""

from collections.abc import Iterator, Mapping
from typing import Literal

import pandas as pd
from pydantic import Field, NonNegativeInt

from icl_lab.analyses.base import PairAnalysis
from icl_lab.analyses.rows import Row, grouped, share_row
from icl_lab.data.functions import FunctionData
from icl_lab.data.prompts import Predictor
from icl_lab.errors import InputError
from icl_lab.runs.config import RunConfig
from icl_lab.statistics.metrics import score_against_both


class Ambiguity(PairAnalysis):
    conditions = ("replaced",)

    kind: Literal["ambiguity"] = "ambiguity"
    contexts: int = Field(100, ge=2, le=10**6, description="Test contexts.")
    replaced: tuple[NonNegativeInt, ...] = Field(
        (0, 2, 5, 10), min_length=1, description="How many points fit the second function alone."
    )

    def check(self, configs: Mapping[str, RunConfig]) -> None:
        for name, config in configs.items():
            if max(self.replaced) >= self.data_of(config).points:
                raise InputError(
                    f"replaced has {max(self.replaced)}, "
                    f"but {name} has contexts of {self.data_of(config).points - 1}"
                )

    def passes(self, config: RunConfig) -> int:
        return len(self.replaced)

    def score(self, predictor: Predictor, data: FunctionData) -> pd.DataFrame:
        return pd.concat(
            score_against_both(
                predictor, self.trial(data).ambiguous(self.families, count), self.families
            ).assign(replaced=count)
            for count in dict.fromkeys(self.replaced)
        )

    def summarise(self, scores: pd.DataFrame) -> Iterator[Row]:
        first, second = self.families
        for where, part in grouped(scores, "replaced"):
            lead = part[f"accuracy_{first}"] - part[f"accuracy_{second}"]
            yield share_row(f"share_choosing_{first}", lead > 0, **where)
            yield share_row(f"share_choosing_{second}", lead < 0, **where)
            yield share_row("share_tied", lead == 0, **where)
