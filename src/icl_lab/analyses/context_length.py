"""Accuracy and log loss as the same contexts grow, and how far a model's probabilities lie from
each reference's."""

from collections.abc import Iterator, Mapping
from itertools import product
from typing import Annotated, Literal

import pandas as pd
from pydantic import Field, NonNegativeInt

from icl_lab.analyses.base import FamilyAnalysis
from icl_lab.analyses.references import Ceiling, on_family
from icl_lab.analyses.rows import Row, grouped, mean_row
from icl_lab.data.functions import FunctionData
from icl_lab.data.points import MAX_POINTS
from icl_lab.data.prompts import Answers, Predictor, Prompts
from icl_lab.errors import InputError
from icl_lab.models.functions.transformer import Transformer
from icl_lab.models.predictor import ModelPredictor
from icl_lab.runs.config import RunConfig
from icl_lab.statistics.metrics import Scores, by_context, class_scores

KEPT = 20  # of a context's queries, whose probabilities are stored
CHANCE = "chance_"


class ContextLength(FamilyAnalysis):
    version = 2
    conditions = ("family", "context_points", "against")

    kind: Literal["context_length"] = "context_length"
    lengths: tuple[NonNegativeInt, ...] = Field(
        (), description="Context lengths. Empty means 0, the powers of 2 and the full context."
    )

    longer: tuple[Annotated[int, Field(ge=1, le=MAX_POINTS)], ...] = Field(
        (), description="More lengths, past training's. A model with positions has no score there."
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
                    f"lengths has {longest}, but {name} has contexts of {data.points - 1}. "
                    "List it under longer"
                )

    def passes(self, config: RunConfig) -> float:
        data = self.data_of(config)
        lengths = {*self.lengths_for(data), *self.longer}
        tokens = sum(length + self.queries for length in lengths)
        return len(self.families_for(data)) * tokens / (data.points + self.queries)

    def score(self, predictor: Predictor | Ceiling, data: FunctionData) -> pd.DataFrame:
        lengths, tables = sorted({*self.lengths_for(data), *self.longer}), []
        trial = self.trial(data.model_copy(update={"points": max(data.points, lengths[-1] + 1)}))
        if isinstance(predictor, ModelPredictor) and isinstance(predictor.network, Transformer):
            limit = predictor.network.longest_context
            lengths = [length for length in lengths if limit is None or length <= limit]
        for family, length in product(self.families_for(data), lengths):
            batches = (full.first_points(length) for full in trial.pure(family))
            scores = by_context(on_family(predictor, data, family), batches, _with_chances)
            tables.append(scores.assign(family=family, context_points=length))
        return pd.concat(tables)

    def summarise(self, scores: pd.DataFrame) -> Iterator[Row]:
        for where, part in grouped(scores, *self.conditions):
            for metric in ("accuracy", "log_loss"):
                yield mean_row(metric, part[metric], **where)

    def against(self, scores: pd.DataFrame, reference: pd.DataFrame) -> Iterator[Row]:
        """`distance` is the mean absolute difference between two probabilities of label 1."""
        index = ["family", "context_points", "context"]
        ours, theirs = (t.set_index(index).filter(like=CHANCE) for t in (scores, reference))
        ours, theirs = ours.align(theirs, join="inner")
        distances = (ours - theirs).abs().mean(axis=1, skipna=False).rename("distance")
        for where, part in grouped(distances.reset_index(index[:2]), *self.conditions):
            yield mean_row("distance", part["distance"], **where)


def _with_chances(prompts: Prompts, answers: Answers) -> Scores:
    assert answers.logits is not None
    chances = answers.logits[:, :KEPT].double().sigmoid().round(decimals=4)
    return class_scores(prompts, answers) | {f"{CHANCE}{n}": p for n, p in enumerate(chances.T)}
