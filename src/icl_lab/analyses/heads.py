"""Zero each attention head in turn: what accuracy is lost, and do families lose it alike?"""

from collections.abc import Iterator, Mapping
from itertools import combinations, product
from typing import Literal

import numpy as np
import pandas as pd
from pydantic import Field, PositiveInt

from icl_lab.analyses.base import FamilyAnalysis, Row, row
from icl_lab.data.functions import FunctionData
from icl_lab.data.prompts import Predictor
from icl_lab.errors import InputError
from icl_lab.models.functions.decoder import Decoder
from icl_lab.models.functions.settings import FunctionModel
from icl_lab.models.predictor import ModelPredictor
from icl_lab.models.sites import zero_head
from icl_lab.runs.config import RunConfig
from icl_lab.statistics import intervals
from icl_lab.statistics.intervals import Array, Estimate
from icl_lab.statistics.metrics import score_contexts


class Heads(FamilyAnalysis):
    incidental = FamilyAnalysis.incidental | {"top"}
    conditions = ("family", "layer", "head", "top")

    kind: Literal["heads"] = "heads"
    contexts: int = Field(100, ge=2, le=10**6, description="Test contexts.")
    top: tuple[PositiveInt, ...] = Field(
        (5,), description="Sizes of the lists of most important heads that families are to share."
    )

    def check(self, configs: Mapping[str, RunConfig]) -> None:
        for name, config in configs.items():
            if max(self.top, default=0) > (heads := _head_count(config)):
                raise InputError(f"top has {max(self.top)}, but {name} has {heads} heads")

    def passes(self, config: RunConfig) -> int:
        return len(self.families_for(self.data_of(config))) * (1 + _head_count(config))

    def score(self, predictor: Predictor, data: FunctionData) -> pd.DataFrame:
        if not (isinstance(predictor, ModelPredictor) and isinstance(predictor.network, Decoder)):
            raise InputError("the heads analysis needs a predictor with named sites")
        shape, trial, tables = predictor.network.settings, self.trial(data), []
        for family in self.families_for(data):
            whole = score_contexts(predictor, trial.pure(family))["accuracy"]
            for layer, head in product(range(shape.layers), range(shape.heads)):
                ablated = predictor.with_hooks(zero_head(layer, head))
                scores = score_contexts(ablated, trial.pure(family))
                where = {"family": family, "layer": layer, "head": head}
                tables.append(scores.assign(whole_accuracy=whole, **where))
        return pd.concat(tables)

    def summarise(self, scores: pd.DataFrame) -> Iterator[Row]:
        scores = scores.assign(drop=scores["whole_accuracy"] - scores["accuracy"])
        drops = {}  # by family, [contexts, heads of all layers]
        for family, part in scores.groupby("family", sort=False):
            yield row(
                "accuracy",
                intervals.mean(part.drop_duplicates("context")["whole_accuracy"], intervals.UNIT),
                family=family,
            )
            table = part.pivot(index="context", columns=["layer", "head"], values="drop")
            drops[family] = table.to_numpy()
            for layer in table.columns.unique("layer"):
                in_layer = table[layer].to_numpy()
                for head, share in enumerate(layer_shares(in_layer)):
                    where = {"family": family, "layer": layer, "head": head}
                    yield row("accuracy_drop", intervals.mean(in_layer[:, head]), **where)
                    yield row("layer_share", share, **where)

        for (first, second), top in product(combinations(drops, 2), dict.fromkeys(self.top)):
            estimate = overlap(drops[first], drops[second], top)
            yield row("head_overlap", estimate, family=f"{first}+{second}", top=top)


def _head_count(config: RunConfig) -> int:
    assert isinstance(config.model, FunctionModel)
    return config.model.layers * config.model.heads


def layer_shares(drops: Array) -> list[Estimate]:
    """Each head's share of its layer's drops [contexts, heads]. They are undefined when the
    interval of the drops' sum holds zero, as the ratio then has no bounded interval."""
    total = intervals.mean(drops.sum(1).round(9))
    if total.ci_low <= 0 <= total.ci_high:
        return [Estimate.undefined(len(drops))] * drops.shape[1]

    def shares(means: Array) -> Array:
        sums = means.sum(1, keepdims=True)
        return np.asarray(means / np.where(sums == 0, np.nan, sums))

    return intervals.bootstrap(shares, drops)


def overlap(first: Array, second: Array, top: int) -> Estimate:
    """The share of heads common to two top lists, ranked by mean raw drop."""

    def common(*means: Array) -> Array:
        in_first, in_second = (_chance_in_top(drops, top) for drops in means)
        return np.asarray((in_first * in_second).sum(1, keepdims=True) / top)

    return intervals.bootstrap(common, first, second)[0]


def _chance_in_top(drops: Array, top: int) -> Array:
    """Heads that tie for the last places share them. Breaking ties by position would put the
    same heads in both lists, and so make a model whose heads do nothing overlap fully."""
    drops = drops.round(12)
    last = np.sort(drops, axis=1)[:, -top, None]
    above, level = drops > last, drops == last
    places_left = top - above.sum(1, keepdims=True)
    return np.asarray(above + level * places_left / level.sum(1, keepdims=True))
