"""Making the rows of results.csv. A table of scores is indexed by context, so a row can keep its
sample for the paired comparisons behind a verdict."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import pandas as pd

from icl_lab.core.metrics import Metric
from icl_lab.statistics import intervals
from icl_lab.statistics.intervals import Estimate

ResultRow = dict[str, Any]


def row(metric: Metric, estimate: Estimate, **conditions: Any) -> ResultRow:
    """Return a result whose estimate is worked out already. It keeps no sample."""
    declared = replace(metric, score=None)  # rows go to other processes, and a function may not
    return {**conditions, "metric": metric.name, "declared": declared, **estimate._asdict()}


def mean_row(metric: Metric, sample: pd.Series, **conditions: Any) -> ResultRow:
    """Return the mean of one score a context, with its interval."""
    return row(metric, metric.mean(sample), **conditions, sample=sample)


def share_row(name: str, outcomes: pd.Series, **conditions: Any) -> ResultRow:
    """Return the share of contexts whose outcome is true, with its interval."""
    estimate = intervals.share(outcomes)
    return row(Metric.share(name), estimate, **conditions, sample=outcomes.astype(float))


def grouped(scores: pd.DataFrame, *conditions: str) -> Iterator[tuple[ResultRow, pd.DataFrame]]:
    """Yield the scores under each set of values of those `conditions` that they have."""
    keys = [key for key in conditions if key in scores]
    if not keys:
        yield {}, scores
        return
    for values, part in scores.groupby(keys, sort=False):
        yield dict(zip(keys, values, strict=True)), part
