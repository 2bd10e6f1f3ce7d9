"""Ablate heads together: each test's most important ones, random ones, and any that you name.
Heads are ranked on other contexts than those that score them."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Literal

import pandas as pd
from pydantic import Field, NonNegativeInt

from icl_lab.analyses.ablation import (
    ABLATION,
    Ablator,
    Head,
    check_ablation,
    harm,
    harm_metric,
    heads_in,
)
from icl_lab.analyses.by_suite import SuiteAnalysis, TestedFamilies, by_suite
from icl_lab.analyses.charts import Chart, Dots, Experiment
from icl_lab.analyses.heads import Heads
from icl_lab.analyses.needs import Needs
from icl_lab.analyses.references import NO_REFERENCES
from icl_lab.analyses.rows import ResultRow, grouped, mean_row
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
    needs = Needs(sites={HEADS})
    reference_choice = NO_REFERENCES
    conditions = ("family", "split", "group")
    curves_by = ("group",)

    kind: Literal["head_groups"] = "head_groups"
    families: TestedFamilies = Field(
        (),
        description="The families to test on. Of two, each is also tested without the other's top "
        "heads. Empty means each run's own, but for `functions` LC and CC.",
    )
    contexts: int = Field(100, ge=2, le=10**6, description="The number of test contexts.")
    ablation: Literal["zero", "mean"] = Field("zero", description=ABLATION)
    size: int = Field(3, ge=1, description="Heads in the top groups and the random ones.")
    groups: dict[str, tuple[tuple[NonNegativeInt, NonNegativeInt], ...]] = Field(
        {}, description="Your own groups by name, each a list of `[layer, head]`, from 0."
    )

    def check(self, config: RunConfig) -> None:
        super().check(config)
        check_ablation(self.ablation, config)
        if taken := {OWN, OTHER, RANDOM} & set(self.groups):
            raise InputError(f"groups: the name {taken.pop()!r} is taken")
        if self.size > len(heads := heads_in(config.site_map())):
            raise InputError(f"size is {self.size}, but the model has {len(heads)} heads")
        for layer, head in (head for group in self.groups.values() for head in group):
            if (layer, head) not in heads:
                raise InputError(f"groups has [{layer}, {head}], which the model lacks")

    def score(self, predictor: Predictor, suite: Suite, task: Task) -> pd.DataFrame:
        """Score the model without each group of heads. If there are just two suites, also score the
        other one without this one's top heads."""
        ablator, top = Ablator(predictor, self.ablation), self._top(predictor, suite, task)
        own = _without_groups(ablator, suite, {OWN: top, **self.groups})
        at_random = {
            "group": RANDOM,
            "heads": None,
            suite.metric.name: self._random(ablator, suite),
        }
        tables = [*own, own[0].assign(**at_random)]
        others = [other for other in self.suites(task) if other.conditions != suite.conditions]
        if len(others) == 1:
            tables += _without_groups(ablator, others[0], {OTHER: top})
        return pd.concat(tables)

    def _top(self, predictor: Predictor, suite: Suite, task: Task) -> list[Head]:
        """Return the heads that the model does worst without, on other contexts of the suite's
        distribution. Of ties, it takes the first."""
        keys = self.model_dump(include={"families", "contexts", "queries", "ablation"})
        ranking, metric = Heads.parse(keys), suite.metric
        alike = next(
            other for other in ranking.suites(task) if other.conditions == suite.conditions
        )
        scores = ranking.score(predictor, alike, task)
        left = scores.groupby(["layer", "head"])[metric.name].mean().round(12)
        worst = left.nsmallest if metric.higher_is_better else left.nlargest
        return list(worst(self.size).index)

    def _random(self, ablator: Ablator, suite: Suite) -> list[float]:
        """Return each context's mean score without random groups of heads. Each context has groups
        of its own, so that an interval over contexts covers their choice too."""
        stream, means = Stream(SHARED_SEED, f"{self.kind}/random/{suite.name}"), []
        for prompts in suite.batches():
            for row in range(len(prompts)):
                prompt, total = prompts.rows(slice(row, row + 1)), 0.0
                for _ in range(DRAWS):
                    chosen = stream.permutation(len(ablator.heads))[: self.size]
                    ablated = ablator.without(ablator.heads[index] for index in chosen)
                    total += score_contexts(ablated, [prompt], [suite.metric])[
                        suite.metric.name
                    ].item()
                means.append(total / DRAWS)
        return means

    def summarise(self, scores: pd.DataFrame, task: Task) -> Iterator[ResultRow]:
        for suite, of_suite in by_suite(scores, self.suites(task)):
            metric, name = suite.metric, suite.metric.name
            lost = harm_metric(metric)
            beyond = metric.difference(f"{lost.name.removeprefix(f'{name}_')}_beyond_random")
            by_chance = of_suite[of_suite["group"] == RANDOM][name]
            # The other suite's top heads are scored with that suite, before or after these.
            places = of_suite["group"].map({OWN: 0, OTHER: 1}).fillna(2)
            in_order = of_suite.iloc[places.argsort(kind="stable")]
            for group, part in grouped(in_order, "group"):
                where = suite.conditions | group
                yield mean_row(lost, harm(metric, part[f"whole_{name}"], part[name]), **where)
                if group["group"] in (OWN, OTHER):
                    yield mean_row(beyond, harm(metric, by_chance, part[name]), **where)

    def charts(self, experiment: Experiment) -> Iterator[Chart]:
        for suite, of_suite in experiment.with_suites().split("suite"):
            lost = of_suite.metrics[0]
            part = of_suite.where(metric=lost.name)
            low = min(0, lost.scale * part.models["ci_low"].min())
            high = max(0, lost.scale * part.models["ci_high"].max())
            margin = 0.05 * (high - low) or 1
            panels = part.panels("group", limits=(low - margin, high + margin))
            caption = f"What is lost on {suite} without a group of heads, with 95% intervals."
            yield Dots(caption, panels, name=suite)


def _without_groups(
    ablator: Ablator, suite: Suite, groups: Mapping[str, Sequence[Head]]
) -> list[pd.DataFrame]:
    """Return for each group the main score without it, beside that of the whole model."""
    metric, tables = suite.metric.name, []
    whole = suite.score(ablator.predictor)[["context", metric]]
    whole = whole.rename(columns={metric: f"whole_{metric}"}).assign(**suite.conditions)
    for name, group in groups.items():
        left = suite.score(ablator.without(group))[metric]
        heads = " ".join(f"{layer}.{head}" for layer, head in group)
        tables.append(whole.assign(group=name, heads=f"[{heads}]", **{metric: left}))
    return tables
