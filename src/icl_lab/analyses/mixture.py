"""Contexts that mix two functions point by point: does a predictor fit one, or both?"""

from collections.abc import Iterator
from typing import Literal

import pandas as pd

from icl_lab.analyses.base import PairAnalysis
from icl_lab.analyses.rows import Row, mean_row, share_row
from icl_lab.data.functions import FunctionData
from icl_lab.data.prompts import Predictor
from icl_lab.statistics.metrics import score_against_both

# The blended-training paper's thresholds, from its appendix C.2.
FITS, LEAD = 0.6, 0.2


class Mixture(PairAnalysis):
    version = 2
    conditions = ("category", "queries")

    kind: Literal["mixture"] = "mixture"

    def score(self, predictor: Predictor, data: FunctionData) -> pd.DataFrame:
        return score_against_both(predictor, self.trial(data).mixed(self.families), self.families)

    def summarise(self, scores: pd.DataFrame) -> Iterator[Row]:
        first, second = (scores[f"accuracy_{family}"] for family in self.families)
        lead = (first - second).round(9)  # or 0.55 - 0.35 would count as more than 0.2
        categories = pd.DataFrame(
            {
                self.families[0]: (lead > LEAD) & (second < FITS),
                self.families[1]: (lead < -LEAD) & (first < FITS),
                "Target": (first > FITS) & (second > FITS),
            }
        )
        categories["Others"] = ~categories.any(axis=1)
        for category, members in categories.items():
            yield share_row("share_of_contexts", members, category=category)
        for metric, queries in (
            ("accuracy", "agreeing"),
            ("confidence", "agreeing"),
            ("confidence", "differing"),
        ):
            yield mean_row(metric, scores[f"{metric}_{queries}"].dropna(), queries=queries)
