"""One family against another: how far their functions agree, and whether a predictor that is
shown one of them says anything about the other."""

from collections.abc import Iterator, Mapping
from typing import Literal

import pandas as pd

from icl_lab.analyses.base import PairAnalysis
from icl_lab.analyses.rows import Row, grouped, mean_row
from icl_lab.data.functions import FunctionData
from icl_lab.data.prompts import Predictor
from icl_lab.errors import InputError
from icl_lab.runs.config import RunConfig
from icl_lab.statistics.metrics import score_against_both


class Agreement(PairAnalysis):
    conditions = ("shown", "family")

    kind: Literal["agreement"] = "agreement"

    def check(self, configs: Mapping[str, RunConfig]) -> None:
        if len({config.data.dim for config in configs.values()}) > 1:
            raise InputError("agreement depends on data.dim: pick runs of one dimension")

    def passes(self, config: RunConfig) -> int:
        return 2

    def score(self, predictor: Predictor, data: FunctionData) -> pd.DataFrame:
        return pd.concat(
            score_against_both(
                predictor, self.trial(data).mixed(self.families, share), self.families
            ).assign(shown=shown)
            for shown, share in zip(self.families, (1, 0), strict=True)
        )

    def summarise(self, scores: pd.DataFrame) -> Iterator[Row]:
        for where, part in grouped(scores, "shown"):
            for family in self.families:
                yield mean_row("accuracy", part[f"accuracy_{family}"], family=family, **where)

    def made_predictors(self) -> tuple[str, ...]:
        return (" against ".join(self.families),)

    def compare(self, scores: Mapping[str, pd.DataFrame]) -> Iterator[Row]:
        pairs = next(iter(scores.values())).drop_duplicates("context")
        yield mean_row("agreement", pairs["agreement"], predictor=self.made_predictors()[0])
