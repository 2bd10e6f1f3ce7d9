"""Ablate heads together: each family's most important ones, random ones, and any that you name.
Heads are ranked on other contexts than those that score them."""

from collections.abc import Iterator, Mapping
from typing import Literal

import pandas as pd
from pydantic import Field, NonNegativeInt

from icl_lab.analyses.ablation import ABLATION, Ablator, Head, head_count, heads_of
from icl_lab.analyses.base import PairAnalysis
from icl_lab.analyses.heads import Heads
from icl_lab.analyses.rows import Row, grouped, mean_row
from icl_lab.data.functions import FunctionData
from icl_lab.data.prompts import Predictor, ask
from icl_lab.data.streams import SHARED_SEED, Stream
from icl_lab.errors import InputError
from icl_lab.runs.config import RunConfig
from icl_lab.statistics.metrics import accuracy, score_contexts

OWN, OTHER, RANDOM = "own top", "top of the other", "random"
DRAWS = 4  # of a random group, anew for each context


class HeadGroups(PairAnalysis):
    conditions = ("family", "group")
    usual_references = other_references = ()

    kind: Literal["head_groups"] = "head_groups"
    contexts: int = Field(100, ge=2, le=10**6, description="Test contexts.")
    ablation: Literal["zero", "mean"] = Field("zero", description=ABLATION)
    size: int = Field(3, ge=1, description="Heads in the top groups and the random ones.")
    groups: dict[str, tuple[tuple[NonNegativeInt, NonNegativeInt], ...]] = Field(
        {}, description="Your own groups by name, each a list of `[layer, head]`, from 0."
    )

    def check(self, configs: Mapping[str, RunConfig]) -> None:
        if taken := {OWN, OTHER, RANDOM} & set(self.groups):
            raise InputError(f"groups: the name {taken.pop()!r} is taken")
        for name, config in configs.items():
            if self.size > len(heads := heads_of(name, config)):
                raise InputError(f"size is {self.size}, but {name} has {len(heads)} heads")
            for layer, head in (head for group in self.groups.values() for head in group):
                if (layer, head) not in heads:
                    raise InputError(f"groups has [{layer}, {head}], which {name} lacks")

    def passes(self, config: RunConfig) -> float:
        return 2 * (head_count(config) + 4 + DRAWS + len(self.groups))

    def score(self, predictor: Predictor, data: FunctionData) -> pd.DataFrame:
        ablator, trial, tables = Ablator(predictor, data, self.ablation), self.trial(data), []
        tops = self._tops(predictor, data)
        for family, other in (self.families, self.families[::-1]):
            whole = score_contexts(predictor, trial.pure(family))[["context", "accuracy"]]
            whole = whole.rename(columns={"accuracy": "whole_accuracy"}).assign(family=family)
            for name, group in ({OWN: tops[family], OTHER: tops[other]} | self.groups).items():
                left = score_contexts(ablator.without(group), trial.pure(family))["accuracy"]
                heads = " ".join(f"{layer}.{head}" for layer, head in group)
                tables.append(whole.assign(group=name, heads=f"[{heads}]", accuracy=left))
            tables.append(whole.assign(group=RANDOM, accuracy=self._random(ablator, data, family)))
        return pd.concat(tables)

    def _tops(self, predictor: Predictor, data: FunctionData) -> dict[str, list[Head]]:
        keys = self.model_dump(include={"families", "contexts", "queries", "ablation"})
        scores = Heads.parse(keys).score(predictor, data)
        left = scores.groupby(["family", "layer", "head"])["accuracy"].mean()
        return {family: list(left[family].nsmallest(self.size).index) for family in self.families}

    def _random(self, ablator: Ablator, data: FunctionData, family: str) -> list[float]:
        """Each context has groups of its own, so that an interval over contexts covers them."""
        stream, found = Stream(SHARED_SEED, f"{self.kind}/random/{family}"), []
        for prompts in self.trial(data).pure(family):
            for one in (prompts.rows(slice(row, row + 1)) for row in range(len(prompts.x))):
                orders = [stream.permutation(len(ablator.heads)) for _ in range(DRAWS)]
                groups = [[ablator.heads[i] for i in order[: self.size]] for order in orders]
                left = [accuracy(ask(ablator.without(g), one), one.targets) for g in groups]
                found.append(float(sum(left)) / DRAWS)
        return found

    def summarise(self, scores: pd.DataFrame) -> Iterator[Row]:
        for family, of_family in grouped(scores, "family"):
            by_chance = of_family[of_family["group"] == RANDOM]["accuracy"]
            for group, part in grouped(of_family, "group"):
                left, where = part["accuracy"], family | group
                yield mean_row("accuracy_drop", part["whole_accuracy"] - left, **where)
                if group["group"] in (OWN, OTHER):
                    yield mean_row("drop_beyond_random", by_chance - left, **where)
