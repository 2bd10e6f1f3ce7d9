"""The lines of results.csv. A table of scores is indexed by context, so a row can keep its sample
for the paired comparisons behind a verdict."""

from collections.abc import Iterator
from typing import Any

import pandas as pd

from icl_lab.core.metrics import Metric
from icl_lab.statistics import intervals
from icl_lab.statistics.intervals import Estimate

Row = dict[str, Any]


def row(metric: Metric, estimate: Estimate, **conditions: Any) -> Row:
    return {**conditions, "metric": metric.name, "declared": metric, **estimate._asdict()}


def mean_row(metric: Metric, sample: pd.Series, **conditions: Any) -> Row:
    return row(metric, metric.mean(sample), **conditions, sample=sample)


def share_row(name: str, outcomes: pd.Series, **conditions: Any) -> Row:
    estimate = intervals.share(outcomes)
    return row(Metric.share(name), estimate, **conditions, sample=outcomes.astype(float))


def grouped(scores: pd.DataFrame, *conditions: str) -> Iterator[tuple[Row, pd.DataFrame]]:
    """The scores under each set of values of those `conditions` that they have."""
    keys = [key for key in conditions if key in scores]
    if not keys:
        yield {}, scores
        return
    for values, part in scores.groupby(keys, sort=False):
        yield dict(zip(keys, values, strict=True)), part
