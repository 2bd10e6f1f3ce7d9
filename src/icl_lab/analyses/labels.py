"""Does a predictor read its context's labels? They are left true, shuffled among the points, drawn
by a fair coin, or inverted. Accuracy is always against the true function."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import product
from typing import Literal

import pandas as pd
from torch import Tensor

from icl_lab.analyses.base import FamilyAnalysis
from icl_lab.analyses.references import IDEAL, SELECTOR
from icl_lab.analyses.rows import Row, grouped, mean_row
from icl_lab.data.functions import FunctionData
from icl_lab.data.prompts import Predictor
from icl_lab.data.streams import SHARED_SEED, Stream
from icl_lab.runs.config import RunConfig
from icl_lab.statistics.metrics import score_contexts

CHANGES: dict[str, Callable[[Tensor, Stream], Tensor]] = {
    "unchanged": lambda y, _: y,
    "shuffled": lambda y, stream: y.take_along_dim(stream.uniform(*y.shape).argsort(1), 1),
    "random": lambda y, stream: (stream.uniform(*y.shape) < 0.5).float(),
    "inverted": lambda y, _: 1 - y,
}


class Labels(FamilyAnalysis):
    conditions = ("family", "labels")
    usual_references = (IDEAL, SELECTOR, "majority")

    kind: Literal["labels"] = "labels"

    def passes(self, config: RunConfig) -> float:
        return len(self.families_for(self.data_of(config))) * len(CHANGES)

    def score(self, predictor: Predictor, data: FunctionData) -> pd.DataFrame:
        tables = []
        for family, (name, change) in product(self.families_for(data), CHANGES.items()):
            stream = Stream(SHARED_SEED, f"{self.kind}/{name}/{family}")
            batches = (replace(p, y=change(p.y, stream)) for p in self.trial(data).pure(family))
            tables.append(score_contexts(predictor, batches).assign(family=family, labels=name))
        return pd.concat(tables)

    def summarise(self, scores: pd.DataFrame) -> Iterator[Row]:
        for where, part in grouped(scores, *self.conditions):
            yield mean_row("accuracy", part["accuracy"], **where)
