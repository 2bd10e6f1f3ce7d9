"""Each head's previous-token and induction scores at each snapshot, beside chance, and what is lost
without that head. The prompts are of the training distribution."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Literal

import pandas as pd
import torch
from pydantic import Field
from torch import Tensor

from icl_lab.analyses.ablation import Ablator, harm, harm_metric
from icl_lab.analyses.base import Analysis
from icl_lab.analyses.charts import BANDS, Chart, Curves, Experiment, Panel, axis_scale
from icl_lab.analyses.needs import Needs
from icl_lab.analyses.references import NO_REFERENCES
from icl_lab.analyses.rows import ResultRow, grouped, mean_row
from icl_lab.core.metrics import Metric, Scores, as_table, number_contexts, share_among
from icl_lab.core.prompts import Predictor, Prompts
from icl_lab.core.suites import Suite, SuiteSpec
from icl_lab.core.task import Task
from icl_lab.errors import InputError
from icl_lab.models.predictor import with_sites
from icl_lab.models.sites import HEADS, PATTERN, role_of
from icl_lab.runs.config import RunConfig

PREVIOUS, INDUCTION = SCORES = "previous_token", "induction"
HARM = "harm"


class Induction(Analysis):
    needs = Needs(sites={PATTERN, HEADS}, snapshots=True)
    reference_choice = NO_REFERENCES
    conditions = ("layer", "head", "group")

    kind: Literal["induction"] = "induction"
    contexts: int = Field(200, ge=4, le=10**6, description="The number of test prompts.")

    def suites(self, task: Task) -> Iterator[Suite]:
        """Yield the task's first suite alone, which is of the training distribution."""
        first = next(task.suites(SuiteSpec(self.kind, self.contexts, queries=1)))
        yield replace(first, conditions={})

    def check(self, config: RunConfig) -> None:
        if config.batch_at(1).repeats() is None:
            raise InputError(f"induction needs inputs that recur, and {config.data.kind} has none")
        super().check(config)

    def score(self, predictor: Predictor, suite: Suite, task: Task) -> pd.DataFrame:
        model, ablator = with_sites(predictor), Ablator(predictor, "zero")
        sites, metric = model.network.site_map.patterns, suite.metric
        by_head: dict[tuple[int, int], list[pd.DataFrame]] = {}
        for prompts in suite.batches():
            for site, pattern in model.activations(sites, prompts).items():
                # A layer whose mixer has no attention weights keeps its number.
                layer = ablator.sites.index(site.removesuffix(role_of(site)) + HEADS)
                sizes = pattern.cpu().double().abs()  # a linear mixer's weights are signed
                shares = sizes / sizes.sum(-1, keepdim=True).clamp_min(1e-30)
                for head in range(pattern.shape[1]):
                    scores = head_scores(shares[:, head], prompts)
                    by_head.setdefault((layer, head), []).append(as_table(scores, {}))
        whole, tables = suite.score(model)[metric.name], []
        for (layer, head), batches in by_head.items():
            left = suite.score(ablator.without([(layer, head)]))[metric.name]
            columns = {HARM: harm(metric, whole, left), "layer": layer, "head": head}
            tables.append(number_contexts(batches).assign(**columns))
        return pd.concat(tables)

    def summarise(self, scores: pd.DataFrame, task: Task) -> Iterator[ResultRow]:
        """Yield each head's scores, chance, and the top heads' scores. A prompt whose query has no
        earlier match has no induction score."""
        lost = harm_metric(next(self.suites(task)).metric)
        heads = list(grouped(scores, "layer", "head"))
        for where, part in heads:
            for name in SCORES:
                yield mean_row(Metric.share(f"{name}_score"), part[name].dropna(), **where)
            yield mean_row(lost, part[HARM], **where)
        for name in SCORES:
            chance = heads[0][1][f"{name}_chance"].dropna()
            yield mean_row(Metric.share(f"{name}_score"), chance, group="chance")

        # Half of the prompts choose the top head, and the other half score it.
        by_head = scores.pivot(index="context", columns=["layer", "head"])
        choosing, scoring = by_head.iloc[: len(by_head) // 2], by_head.iloc[len(by_head) // 2 :]
        tops = {name: choosing[name].mean().fillna(0).idxmax() for name in SCORES}
        for name, top in tops.items():
            sample = scoring[name][top].dropna()
            yield mean_row(Metric.share(f"{name}_score"), sample, group=f"top {name} head")
            yield mean_row(lost, scoring[HARM][top], group=f"top {name} head")
        if others := [head for head in scoring[HARM] if head not in tops.values()]:
            yield mean_row(lost, scoring[HARM][others].mean(axis=1), group="other heads")

    def charts(self, experiment: Experiment) -> Iterator[Chart]:
        caption = (
            "Each head's share of attention on the token before its own, and on the tokens that "
            "follow earlier matches of a query. Chance is even attention. Then what is lost with "
            f"that head zeroed. {BANDS}"
        )
        for run, of_run in experiment.models.groupby("predictor", sort=False):
            chance = of_run[of_run["group"] == "chance"].assign(predictor="chance")
            heads = of_run.dropna(subset="head")
            for (seed,), rows in heads.groupby("seeds", sort=False):
                names = [f"layer {row.layer}, head {row.head}" for row in rows.itertuples()]
                curves = pd.concat([rows.assign(predictor=names), chance])
                panels = [Panel("", part) for _, part in curves.groupby("metric", sort=False)]
                yield Curves(
                    caption,
                    panels,
                    "step",
                    x_scale=axis_scale(rows["step"]),
                    name=f"{run}-seed{seed}",
                    title=f"{run}, seed {seed}",
                )


def head_scores(pattern: Tensor, prompts: Prompts) -> Scores:
    """Return one head's previous-token and induction scores and their chance levels, each [batch],
    from its attention [batch, tokens, seen tokens]."""
    (batch, tokens, _), points = pattern.shape, prompts.context_length
    queries, repeats = prompts.queries.shape[1], prompts.repeats()
    assert repeats is not None
    # Each input's first token. Where a point takes two tokens, the second is its label.
    per_point = (tokens - queries) // points if points else 1
    places = torch.cat([torch.arange(points) * per_point, torch.arange(tokens - queries, tokens)])
    asking = places[points:]

    is_match = (repeats[:, points:, None] == repeats[:, None]) & (places < asking[:, None])
    after_match = torch.zeros(batch, queries, tokens + 1, dtype=torch.bool)
    after_match[:, :, places + 1] = is_match
    after_match = after_match[..., :tokens]
    is_counted = is_match.any(-1) & (prompts.targets >= 0)
    return {
        PREVIOUS: pattern.diagonal(-1, 1, 2).mean(1),
        f"{PREVIOUS}_chance": (1 / torch.arange(2, tokens + 1).double()).mean().expand(batch),
        INDUCTION: share_among((pattern[:, asking] * after_match).sum(-1), is_counted),
        f"{INDUCTION}_chance": share_among(after_match.sum(-1).double() / (asking + 1), is_counted),
    }
