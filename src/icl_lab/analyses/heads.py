"""Ablate each head in turn: how much worse does the score get, and do families suffer alike?"""

import warnings
from collections.abc import Iterator
from functools import partial
from itertools import combinations
from typing import Annotated, Literal

import numpy as np
import pandas as pd
from pydantic import Field, NonNegativeInt, PositiveInt

from icl_lab.analyses.ablation import (
    ABLATION,
    Ablator,
    check_ablation,
    harm,
    harm_metric,
    head_columns,
    heads_in,
    layer_names,
)
from icl_lab.analyses.by_suite import SuiteAnalysis, by_suite
from icl_lab.analyses.charts import Chart, Experiment, Heatmaps, result_heatmap
from icl_lab.analyses.needs import Needs
from icl_lab.analyses.references import NO_REFERENCES
from icl_lab.analyses.rows import ResultRow, mean_row, row
from icl_lab.config.settings import Neutral
from icl_lab.core.metrics import PERCENT, Metric
from icl_lab.core.prompts import Predictor
from icl_lab.core.suites import Suite
from icl_lab.core.task import Task
from icl_lab.errors import InputError
from icl_lab.models.sites import HEADS
from icl_lab.runs.config import RunConfig
from icl_lab.statistics import intervals
from icl_lab.statistics.intervals import Array, Estimate

LAYER_SHARE = Metric("layer_share", unit=PERCENT)
OVERLAPS = (
    Metric.share("head_overlap"),
    Metric("overlap_beyond_chance", unit=PERCENT),
    Metric.share("overlap_within_family"),
    Metric("overlap_lost_across_families", unit=PERCENT),
)
CORRELATIONS = tuple(
    Metric(name, (-1, 1))
    for name in ("drop_correlation", "correlation_without_top_head", "correlation_within_family")
)


class Heads(SuiteAnalysis):
    incidental = SuiteAnalysis.incidental | {"top", "ranks", "correlate"}
    needs = Needs(sites={HEADS})
    reference_choice = NO_REFERENCES
    conditions = ("family", "split", "layer", "head", "top", "rank")
    curves_by = ("layer", "head")

    kind: Literal["heads"] = "heads"
    contexts: int = Field(100, ge=2, le=10**6, description="The number of test contexts.")
    ablation: Annotated[Literal["zero", "mean"], Neutral("zero")] = Field(
        "zero", description=ABLATION
    )
    top: tuple[PositiveInt, ...] = Field(
        (5,), description="Sizes of the lists of most important heads that families are to share."
    )
    ranks: NonNegativeInt = Field(
        0,
        description="For so many of the first ranks: the drop of the head there, and the lead of "
        "the heads so far over every lower one. Half of the contexts rank the heads, and the "
        "other half score them.",
    )
    correlate: bool = Field(
        False,
        description="Whether to correlate two families' drops across all heads. Unlike an overlap, "
        "this does not move in steps.",
    )

    def check(self, config: RunConfig) -> None:
        super().check(config)
        check_ablation(self.ablation, config)
        heads, suites = len(heads_in(config.site_map())), len(list(self.suites(config.data)))
        if suites > 1 and max(self.top, default=0) > heads:
            raise InputError(f"top has {max(self.top)}, but the model has {heads} heads")
        if self.ranks >= heads:
            raise InputError(f"ranks is {self.ranks}, and must be under the model's {heads} heads")

    def score(self, predictor: Predictor, suite: Suite, task: Task) -> pd.DataFrame:
        ablator, name, tables = Ablator(predictor, self.ablation), suite.metric.name, []
        whole = {f"whole_{name}": suite.score(predictor)[name]}
        for layer, head in ablator.heads:
            scores = suite.score(ablator.without([(layer, head)]))
            where = head_columns(ablator.sites[layer], layer, head)
            tables.append(scores.assign(**whole, **where))
        return pd.concat(tables)

    def summarise(self, scores: pd.DataFrame, task: Task) -> Iterator[ResultRow]:
        drops = []  # for each suite: its conditions, and [contexts, heads of all layers]
        for suite, part in by_suite(scores, self.suites(task)):
            metric, whole = suite.metric, f"whole_{suite.metric.name}"
            yield mean_row(metric, part.drop_duplicates("context")[whole], **suite.conditions)
            part = part.assign(drop=harm(metric, part[whole], part[metric.name]))
            table = part.pivot(index="context", columns=["layer", "head"], values="drop")
            drops.append((suite.conditions, table.to_numpy()))
            yield from (suite.conditions | ranked for ranked in by_rank(table, self.ranks, metric))
            for layer in table.columns.unique("layer"):
                in_layer = table[layer].to_numpy()
                for head, share in enumerate(layer_shares(in_layer)):
                    where = {**suite.conditions, "layer": layer, "head": head}
                    yield row(harm_metric(metric), intervals.mean(in_layer[:, head]), **where)
                    yield row(LAYER_SHARE, share, **where)

        for (first, of_first), (second, of_second) in combinations(drops, 2):
            where = {key: f"{first[key]}+{second[key]}" for key in first}
            for top in dict.fromkeys(self.top):
                estimates = overlaps(of_first, of_second, top)
                yield from map(partial(row, **where, top=top), OVERLAPS, estimates)
            if self.correlate:
                estimates = correlations(of_first, of_second)
                yield from map(partial(row, **where), CORRELATIONS, estimates)

    def charts(self, experiment: Experiment) -> Iterator[Chart]:
        how = "zeroed" if self.ablation == "zero" else "held at its mean"
        caption = (
            f"What is lost with one head {how}. A value in grey has an interval that holds zero; "
            "a dash is undefined."
        )
        rows = experiment.with_suites().models.dropna(subset="head")
        for (run, (seed,)), of_model in rows.groupby(["predictor", "seeds"], sort=False):
            grids, suites = [], of_model["suite"].nunique()
            for metric, of_metric in of_model.groupby("declared", sort=False):
                largest = max(metric.scale * of_metric["value"].abs().max(), metric.scale / 100)
                largest = 100 if metric == LAYER_SHARE else largest
                for suite, part in of_metric.groupby("suite", sort=False):
                    grids.append(
                        result_heatmap(f"{suite}: {metric.label}", part, "layer", "head", largest)
                    )
            yield Heatmaps(
                caption + layer_names(experiment.scores[run]),
                grids,
                "head",
                "layer",
                name=f"{run}-seed{seed}",
                title=f"{run}, seed {seed}",
                columns=4 if suites <= 2 else suites,
            )


def by_rank(drops: pd.DataFrame, ranks: int, metric: Metric) -> Iterator[ResultRow]:
    """Yield the drop at each rank and its lead over the lower ranks, from `drops`
    [contexts, heads].

    Where a lead's interval is above zero, the heads down to that rank are set apart from the rest
    by more than noise. The rival is the best of the lower heads on the scoring half, which errs
    against finding a lead.
    """
    ranking, scoring = drops.iloc[: len(drops) // 2], drops.iloc[len(drops) // 2 :]
    order = list(ranking.mean().sort_values(ascending=False, kind="stable").index)
    for rank in range(1, ranks + 1):
        weakest, rival = (
            scoring[order[:rank]].mean().idxmin(),
            scoring[order[rank:]].mean().idxmax(),
        )
        yield mean_row(metric.difference("drop_at_rank"), scoring[order[rank - 1]], rank=rank)
        yield mean_row(
            metric.difference("lead_over_lower_ranks"), scoring[weakest] - scoring[rival], rank=rank
        )


def layer_shares(drops: Array) -> list[Estimate]:
    """Estimate each head's share of its layer's `drops` [contexts, heads]. The shares are undefined
    when the interval of the drops' sum holds zero, as the ratio then has no bounded interval."""
    total = intervals.mean(drops.sum(1).round(9))
    if total.ci_low <= 0 <= total.ci_high:
        return [Estimate.undefined(len(drops))] * drops.shape[1]

    def shares(means: Array) -> Array:
        sums = means.sum(1, keepdims=True)
        return np.asarray(means / np.where(sums == 0, np.nan, sums))

    return intervals.bootstrap(shares, drops)


def overlaps(first: Array, second: Array, top: int) -> list[Estimate]:
    """Estimate the `OVERLAPS`: the share of heads common to two families' top lists by mean drop,
    and its controls.

    Two samples of one family show how much noise alone takes away. They are the two halves of the
    contexts, so the families that they are compared with are halved too.
    """

    def common(*means: Array) -> Array:
        in_first, in_second = (_membership_in_top(drops, top) for drops in means)
        return np.asarray((in_first * in_second).sum(1, keepdims=True) / top)

    def of_halves(first_a: Array, first_b: Array, second_a: Array, second_b: Array) -> Array:
        within = (common(first_a, first_b) + common(second_a, second_b)) / 2
        across = (common(first_a, second_b) + common(first_b, second_a)) / 2
        return np.hstack([within, within - across])

    (whole,), chance = intervals.bootstrap(common, first, second), top / first.shape[1]
    halves = *np.array_split(first, 2), *np.array_split(second, 2)
    within, lost = intervals.bootstrap(of_halves, *halves)
    value, low, high = (number - chance for number in whole[:3])
    return [whole, Estimate(value, low, high, whole.n), within, lost]


def correlations(first: Array, second: Array) -> list[Estimate]:
    """Estimate the `CORRELATIONS`: Pearson's correlation across heads of two families' mean drops,
    from [contexts, heads] each, and its controls.

    One head that both families need can carry the whole correlation, so it is also given without
    the head of the largest drop. Two halves of one family show how much noise alone takes away.
    """
    others = np.argsort(first.mean(0) + second.mean(0))[:-1]

    def across(of_first: Array, of_second: Array) -> Array:
        without_top = _pearson(of_first[:, others], of_second[:, others])
        return np.hstack([_pearson(of_first, of_second), without_top])

    def within(first_a: Array, first_b: Array, second_a: Array, second_b: Array) -> Array:
        return (_pearson(first_a, first_b) + _pearson(second_a, second_b)) / 2

    halves = *np.array_split(first, 2), *np.array_split(second, 2)
    with warnings.catch_warnings():  # where all heads are alike, a correlation is undefined
        warnings.simplefilter("ignore", RuntimeWarning)
        return intervals.bootstrap(across, first, second) + intervals.bootstrap(within, *halves)


def _pearson(first: Array, second: Array) -> Array:
    """Return the correlation of each pair of rows, as a column."""
    first, second = (rows - rows.mean(1, keepdims=True) for rows in (first, second))
    lengths = np.linalg.norm(first, axis=1) * np.linalg.norm(second, axis=1)
    return np.asarray((first * second).sum(1) / lengths)[:, None]


def _membership_in_top(drops: Array, top: int) -> Array:
    """Return 1 for the heads in the `top` list and 0 for the others. Heads that tie for the last
    places share them. Breaking ties by position would put the same heads in both lists, and so make
    a model whose heads do nothing overlap fully."""
    drops = drops.round(12)
    last = np.sort(drops, axis=1)[:, -top, None]
    above, level = drops > last, drops == last
    places_left = top - above.sum(1, keepdims=True)
    return np.asarray(above + level * places_left / level.sum(1, keepdims=True))
