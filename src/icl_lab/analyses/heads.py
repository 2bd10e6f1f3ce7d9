"""Ablate each attention head in turn: what accuracy is lost, and do families lose it alike?"""

from collections.abc import Iterator, Mapping
from itertools import combinations, product
from typing import Literal

import numpy as np
import pandas as pd
from pydantic import Field, NonNegativeInt, PositiveInt

from icl_lab.analyses.ablation import ABLATION, Ablator, head_count, heads_of
from icl_lab.analyses.base import FamilyAnalysis
from icl_lab.analyses.rows import Row, mean_row, row
from icl_lab.data.functions import FunctionData
from icl_lab.data.prompts import Predictor
from icl_lab.errors import InputError
from icl_lab.runs.config import RunConfig
from icl_lab.statistics import intervals
from icl_lab.statistics.intervals import Array, Estimate
from icl_lab.statistics.metrics import score_contexts


class Heads(FamilyAnalysis):
    incidental = FamilyAnalysis.incidental | {"top", "ranks"}
    conditions = ("family", "layer", "head", "top", "rank")
    usual_references = other_references = ()

    kind: Literal["heads"] = "heads"
    contexts: int = Field(100, ge=2, le=10**6, description="Test contexts.")
    ablation: Literal["zero", "mean"] = Field("zero", description=ABLATION)
    top: tuple[PositiveInt, ...] = Field(
        (5,), description="Sizes of the lists of most important heads that families are to share."
    )
    ranks: NonNegativeInt = Field(
        0,
        description="For so many of the first ranks: the drop of the head there, and the lead of "
        "the heads so far over every lower one. Half of the contexts rank the heads, and the "
        "other half score them.",
    )

    def unused(self) -> set[str]:
        return super().unused() | ({"ablation"} if self.ablation == "zero" else set())

    def check(self, configs: Mapping[str, RunConfig]) -> None:
        for name, config in configs.items():
            if max(self.top, default=0) > (heads := len(heads_of(name, config))):
                raise InputError(f"top has {max(self.top)}, but {name} has {heads} heads")
            if self.ranks >= heads:
                raise InputError(f"ranks is {self.ranks}, and must be under {name}'s {heads} heads")

    def passes(self, config: RunConfig) -> int:
        return len(self.families_for(self.data_of(config))) * (1 + head_count(config))

    def score(self, predictor: Predictor, data: FunctionData) -> pd.DataFrame:
        ablator, trial, tables = Ablator(predictor, data, self.ablation), self.trial(data), []
        for family in self.families_for(data):
            whole = score_contexts(predictor, trial.pure(family))["accuracy"]
            for layer, head in ablator.heads:
                scores = score_contexts(ablator.without([(layer, head)]), trial.pure(family))
                where = {"family": family, "layer": layer, "head": head}
                tables.append(scores.assign(whole_accuracy=whole, **where))
        return pd.concat(tables)

    def summarise(self, scores: pd.DataFrame) -> Iterator[Row]:
        scores = scores.assign(drop=scores["whole_accuracy"] - scores["accuracy"])
        drops = {}  # by family, [contexts, heads of all layers]
        for family, part in scores.groupby("family", sort=False):
            whole = part.drop_duplicates("context")["whole_accuracy"]
            yield mean_row("accuracy", whole, family=family)
            table = part.pivot(index="context", columns=["layer", "head"], values="drop")
            drops[family] = table.to_numpy()
            yield from ({"family": family} | found for found in by_rank(table, self.ranks))
            for layer in table.columns.unique("layer"):
                in_layer = table[layer].to_numpy()
                for head, share in enumerate(layer_shares(in_layer)):
                    where = {"family": family, "layer": layer, "head": head}
                    yield row("accuracy_drop", intervals.mean(in_layer[:, head]), **where)
                    yield row("layer_share", share, **where)

        for (first, second), top in product(combinations(drops, 2), dict.fromkeys(self.top)):
            for metric, estimate in overlaps(drops[first], drops[second], top).items():
                yield row(metric, estimate, family=f"{first}+{second}", top=top)


def by_rank(drops: pd.DataFrame, ranks: int) -> Iterator[Row]:
    """From [contexts, heads]. Where a lead's interval is above zero, the heads down to that rank
    are set apart from the rest by more than noise. The rival is the best of the lower heads on the
    scoring half, which errs against finding a lead."""
    ranking, scoring = drops.iloc[: len(drops) // 2], drops.iloc[len(drops) // 2 :]
    order = list(ranking.mean().sort_values(ascending=False, kind="stable").index)
    for rank in range(1, ranks + 1):
        weakest, rival = (
            scoring[order[:rank]].mean().idxmin(),
            scoring[order[rank:]].mean().idxmax(),
        )
        yield mean_row("drop_at_rank", scoring[order[rank - 1]], rank=rank)
        yield mean_row("lead_over_lower_ranks", scoring[weakest] - scoring[rival], rank=rank)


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


def overlaps(first: Array, second: Array, top: int) -> dict[str, Estimate]:
    """The share of heads common to two top lists, ranked by mean raw drop, and its controls.

    Two samples of one family show how much noise alone takes away. They are the two halves of the
    contexts, so the families that they are compared with are halved too.
    """

    def common(*means: Array) -> Array:
        in_first, in_second = (_chance_in_top(drops, top) for drops in means)
        return np.asarray((in_first * in_second).sum(1, keepdims=True) / top)

    def of_halves(first_a: Array, first_b: Array, second_a: Array, second_b: Array) -> Array:
        within = (common(first_a, first_b) + common(second_a, second_b)) / 2
        across = (common(first_a, second_b) + common(first_b, second_a)) / 2
        return np.hstack([within, within - across])

    (whole,), chance = intervals.bootstrap(common, first, second), top / first.shape[1]
    halves = *np.array_split(first, 2), *np.array_split(second, 2)
    within, lost = intervals.bootstrap(of_halves, *halves)
    value, low, high = (number - chance for number in whole[:3])
    return {
        "head_overlap": whole,
        "overlap_beyond_chance": Estimate(value, low, high, whole.n),
        "overlap_within_family": within,
        "overlap_lost_across_families": lost,
    }


def _chance_in_top(drops: Array, top: int) -> Array:
    """Heads that tie for the last places share them. Breaking ties by position would put the
    same heads in both lists, and so make a model whose heads do nothing overlap fully."""
    drops = drops.round(12)
    last = np.sort(drops, axis=1)[:, -top, None]
    above, level = drops > last, drops == last
    places_left = top - above.sum(1, keepdims=True)
    return np.asarray(above + level * places_left / level.sum(1, keepdims=True))
