"""Accuracy on contexts of one function: seen or unseen families, clean or flipped labels."""

from collections.abc import Iterator, Mapping
from itertools import product
from typing import Annotated, Literal

import pandas as pd
from pydantic import Field

from icl_lab.analyses.base import FamilyAnalysis
from icl_lab.analyses.references import Ceiling, on_family
from icl_lab.analyses.rows import Row, grouped, mean_row, share_row
from icl_lab.config.names import select
from icl_lab.data.functions import FunctionData
from icl_lab.data.prompts import Predictor
from icl_lab.errors import InputError
from icl_lab.runs.config import RunConfig
from icl_lab.statistics.metrics import score_contexts

MIX, TIE = "mix", "tie"


class Accuracy(FamilyAnalysis):
    incidental = FamilyAnalysis.incidental | {"mix", "contest"}
    conditions = ("family", "flip")

    kind: Literal["accuracy"] = "accuracy"
    flips: tuple[Annotated[float, Field(ge=0, le=1)], ...] = Field(
        (0.0,), min_length=1, description="Rates at which the context's labels are flipped."
    )
    mix: tuple[str, ...] = Field(
        (), description="Runs, by full name, whose best score on each context makes `mix`."
    )
    contest: tuple[str, ...] = Field(
        (), description="Runs, by full name, to be compared by the share of contexts each wins."
    )

    def check(self, configs: Mapping[str, RunConfig]) -> None:
        for key, group, reserved in (("mix", self.mix, MIX), ("contest", self.contest, TIE)):
            if not group:
                continue
            names = select(f"run in {key}", configs, group)
            if sorted(names) != sorted(group) or len(names) < 2:
                raise InputError(f"{key} needs two or more runs, each once and by its exact name")
            if reserved in configs:
                raise InputError(f"{key} adds a row named {reserved!r}: rename that run")
            tested = [self.data_of(configs[name]) for name in names]
            if len({(data.dim, data.points, self.families_for(data)) for data in tested}) > 1:
                raise InputError(
                    f"the runs in {key} must be tested on the same contexts: "
                    "list the families, and give the runs the same dim and points"
                )

    def made_predictors(self) -> tuple[str, ...]:
        return MIX, TIE

    def passes(self, config: RunConfig) -> int:
        return len(self.families_for(self.data_of(config))) * len(self.flips)

    def score(self, predictor: Predictor | Ceiling, data: FunctionData) -> pd.DataFrame:
        trial, tables = self.trial(data), []
        for family, flip in product(self.families_for(data), dict.fromkeys(self.flips)):
            answering = on_family(predictor, data, family, flip)
            scores = score_contexts(answering, trial.pure(family, flip))
            tables.append(scores.assign(family=family, flip=flip))
        return pd.concat(tables)

    def summarise(self, scores: pd.DataFrame) -> Iterator[Row]:
        for where, part in grouped(scores, *self.conditions):
            for metric in ("accuracy", "log_loss"):
                yield mean_row(metric, part[metric], **where)

    def compare(self, scores: Mapping[str, pd.DataFrame]) -> Iterator[Row]:
        for where, accuracies in _side_by_side(scores, self.mix):
            yield mean_row("accuracy", accuracies.max(axis=1), predictor=MIX, **where)
        for where, accuracies in _side_by_side(scores, self.contest):
            is_best = accuracies.eq(accuracies.max(axis=1), axis=0)
            is_tie = is_best.sum(axis=1) > 1
            for name in self.contest:
                yield share_row("share_won", is_best[name] & ~is_tie, predictor=name, **where)
            yield share_row("share_won", is_tie, predictor=TIE, **where)

    def runs_behind(self, predictor: str) -> tuple[str, ...]:
        return {MIX: self.mix, TIE: self.contest}.get(predictor) or (predictor,)


def _side_by_side(
    scores: Mapping[str, pd.DataFrame], names: tuple[str, ...]
) -> Iterator[tuple[Row, pd.DataFrame]]:
    """For each condition, accuracy as [context, predictor]. Nothing if a predictor is missing:
    the best of fewer would be another number under the same name."""
    if not names or not set(names) <= set(scores):
        return
    index = ["family", "flip", "context"]
    table = pd.DataFrame({name: scores[name].set_index(index)["accuracy"] for name in names})
    for (family, flip), part in table.groupby(["family", "flip"], sort=False):
        yield {"family": family, "flip": flip}, part.droplevel(["family", "flip"])
