"""Ablate heads together: each test's most important ones, random ones, and any that you name.
Heads are ranked on other contexts than those that score them."""

from collections.abc import Iterator
from typing import Literal

import pandas as pd
from pydantic import Field, NonNegativeInt

from icl_lab.analyses.ablation import ABLATION, Ablator, Head, harm, harm_metric, heads_in
from icl_lab.analyses.by_suite import SuiteAnalysis, TestedFamilies
from icl_lab.analyses.charts import Chart, Dots, Experiment
from icl_lab.analyses.heads import Heads
from icl_lab.analyses.rows import Row, grouped, mean_row
from icl_lab.core.metrics import score_contexts
from icl_lab.core.prompts import Predictor
from icl_lab.core.streams import SHARED_SEED, Stream
from icl_lab.core.suites import Suite
from icl_lab.core.task import Task
from icl_lab.errors import InputError
from icl_lab.models.sites import HEADS
from icl_lab.runs.config import RunConfig

OWN, OTHER, RANDOM = "own top", "top of the other", "random"
DRAWS = 4  # of a random group, anew for each context


class HeadGroups(SuiteAnalysis):
    needs = frozenset({HEADS})
    conditions = ("family", "split", "group")
    curves_by = ("group",)
    takes_any_predictor = False

    kind: Literal["head_groups"] = "head_groups"
    families: TestedFamilies = Field(
        (),
        description="The families to test on. Of two, each is also tested without the other's top "
        "heads. Empty means each run's own, but for `functions` LC and CC.",
    )
    contexts: int = Field(100, ge=2, le=10**6, description="Test contexts.")
    ablation: Literal["zero", "mean"] = Field("zero", description=ABLATION)
    size: int = Field(3, ge=1, description="Heads in the top groups and the random ones.")
    groups: dict[str, tuple[tuple[NonNegativeInt, NonNegativeInt], ...]] = Field(
        {}, description="Your own groups by name, each a list of `[layer, head]`, from 0."
    )

    def check(self, config: RunConfig) -> None:
        super().check(config)
        if taken := {OWN, OTHER, RANDOM} & set(self.groups):
            raise InputError(f"groups: the name {taken.pop()!r} is taken")
        if self.size > len(heads := heads_in(config.site_map())):
            raise InputError(f"size is {self.size}, but the model has {len(heads)} heads")
        for layer, head in (head for group in self.groups.values() for head in group):
            if (layer, head) not in heads:
                raise InputError(f"groups has [{layer}, {head}], which the model lacks")

    def passes(self, config: RunConfig) -> float:
        return len(heads_in(config.site_map())) + 4 + DRAWS + len(self.groups)

    def score(self, predictor: Predictor, task: Task) -> pd.DataFrame:
        ablator, tops = Ablator(predictor, self.ablation), self._tops(predictor, task)
        tables = []
        for index, suite in enumerate(self.suites(task)):
            metric = suite.metric.name
            whole = suite.score(predictor)[["context", metric]]
            whole = whole.rename(columns={metric: f"whole_{metric}"}).assign(**suite.conditions)
            groups = {OWN: tops[index]} | ({OTHER: tops[1 - index]} if len(tops) == 2 else {})
            for name, group in (groups | self.groups).items():
                left = suite.score(ablator.without(group))[metric]
                heads = " ".join(f"{layer}.{head}" for layer, head in group)
                tables.append(whole.assign(group=name, heads=f"[{heads}]", **{metric: left}))
            tables.append(whole.assign(group=RANDOM, **{metric: self._random(ablator, suite)}))
        return pd.concat(tables)

    def _tops(self, predictor: Predictor, task: Task) -> list[list[Head]]:
        """For each suite, the heads that it does worst without. Of ties, the first."""
        ranking = Heads.parse(
            self.model_dump(include={"families", "contexts", "queries", "ablation"})
        )
        tops = []
        for suite, part in ranking.by_suite(ranking.score(predictor, task), task):
            left = part.groupby(["layer", "head"])[suite.metric.name].mean().round(12)
            worst = left.nsmallest if suite.metric.higher_is_better else left.nlargest
            tops.append(list(worst(self.size).index))
        return tops

    def _random(self, ablator: Ablator, suite: Suite) -> list[float]:
        """Each context has groups of its own, so that an interval over contexts covers them."""
        stream, found = Stream(SHARED_SEED, f"{self.kind}/random/{suite.name}"), []
        for prompts in suite.batches():
            for row in range(len(prompts)):
                one, total = prompts.rows(slice(row, row + 1)), 0.0
                for _ in range(DRAWS):
                    chosen = stream.permutation(len(ablator.heads))[: self.size]
                    ablated = ablator.without(ablator.heads[index] for index in chosen)
                    total += score_contexts(ablated, [one], [suite.metric])[
                        suite.metric.name
                    ].item()
                found.append(total / DRAWS)
        return found

    def summarise(self, scores: pd.DataFrame, task: Task) -> Iterator[Row]:
        for suite, of_suite in self.by_suite(scores, task):
            metric, name = suite.metric, suite.metric.name
            lost = harm_metric(metric)
            beyond = metric.difference(f"{lost.name.removeprefix(f'{name}_')}_beyond_random")
            by_chance = of_suite[of_suite["group"] == RANDOM][name]
            for group, part in grouped(of_suite, "group"):
                where = suite.conditions | group
                yield mean_row(lost, harm(metric, part[f"whole_{name}"], part[name]), **where)
                if group["group"] in (OWN, OTHER):
                    yield mean_row(beyond, harm(metric, by_chance, part[name]), **where)

    def charts(self, found: Experiment) -> Iterator[Chart]:
        for suite, of_suite in found.with_suites().split("suite"):
            lost = of_suite.metrics[0]
            part = of_suite.where(metric=lost.name)
            low = min(0, lost.scale * part.models["ci_low"].min())
            high = max(0, lost.scale * part.models["ci_high"].max())
            margin = 0.05 * (high - low) or 1
            panels = part.panels("group", limits=(low - margin, high + margin))
            caption = f"What is lost on {suite} without a group of heads, with 95% intervals."
            yield Dots(caption, panels, name=suite)
