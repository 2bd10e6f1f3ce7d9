"""Phase diagrams of a sweep: an experiment's main results as heat maps over two swept keys."""

from collections.abc import Iterator
from itertools import groupby
from typing import Any

import pandas as pd

from icl_lab.analyses.charts import MAX_PANELS, Heatmap, Heatmaps, titles_of
from icl_lab.core.metrics import Metric
from icl_lab.report.findings import Findings
from icl_lab.report.main_results import cases


def sweep_heatmaps(findings: Findings, experiment: str) -> Iterator[Heatmaps]:
    """Yield a chart for each main metric, if the experiment's runs differ in two swept keys or
    more. The last two are the axes, and each value of any other has its own panel."""
    swept = [member.swept for member in findings.study.plan.tested_by(experiment) if member.swept]
    values = {key: _in_order([one[key] for one in swept]) for key in (swept[0] if swept else ())}
    keys = [key for key in values if len(values[key]) > 1]
    if len(keys) < 2:
        return
    *others, down, across = keys
    panels = []
    for case in cases(findings, experiment):
        rows = case.results.dropna(subset=keys)  # a named run stands beside the sweep
        titles = pd.Series(titles_of(rows, [*case.conditions, *others]), rows.index).fillna("")
        panels += rows.groupby(titles, sort=False)

    def cells(rows: pd.DataFrame, column: str) -> pd.DataFrame:
        by_place = {(row[down], row[across]): row[column] for _, row in rows.iterrows()}
        table = [[by_place.get((y, x)) for x in values[across]] for y in values[down]]
        return pd.DataFrame(table, values[down], values[across])

    for metric, of_metric in groupby(panels, lambda panel: panel[1]["declared"].iloc[0]):
        some = list(of_metric)
        limits = _limits(metric, pd.concat([rows["value"] for _, rows in some]))
        grids = [
            Heatmap(
                title,
                metric.scale * cells(rows, "value").astype(float),
                limits,
                framed=cells(rows, "flag").map(bool),
                log=metric.spans_decades,
            )
            for title, rows in some
        ]
        caption = f"The main result over {down} and {across}. The tables have its intervals."
        if any(rows["flag"].any() for _, rows in some):
            caption += " An orange frame marks a flagged result, such as one that never learned."
        for start in range(0, len(grids), MAX_PANELS):
            name = f"phases-{metric.name}" + (f"-{start // MAX_PANELS + 1}" if start else "")
            page = grids[start : start + MAX_PANELS]
            yield Heatmaps(caption, page, across, down, metric.label, name=name)


def _in_order(values: list[Any]) -> list[Any]:
    """Return the distinct values: numbers in rising order, and any others as they were listed."""
    distinct = list(dict.fromkeys(values))
    return distinct if any(isinstance(one, str) for one in distinct) else sorted(distinct)


def _limits(metric: Metric, values: pd.Series) -> tuple[float, float]:
    """Return the values at the two ends of the colour bar."""
    values = metric.scale * values.dropna()
    largest = max([1e-9, *values.abs()])
    if metric.spans_decades:
        return max(1e-4, min([0.1, *values])), max(1, largest)
    if metric.bounds[0] < 0:
        return -largest, largest
    return (min([90, *values]), 100) if metric.is_fraction else (0, largest)
