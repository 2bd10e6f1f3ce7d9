"""Any analysis that was taken at snapshots: its first metric over training."""

from collections.abc import Iterator

import pandas as pd

from icl_lab.report.figures import references
from icl_lab.report.figures.style import Drawing
from icl_lab.report.findings import Findings
from icl_lab.report.text import metric_label, plain

MAX_PANELS = 16


def draw(findings: Findings, experiment: str) -> Iterator[Drawing]:
    results, beside = findings.of(experiment), findings.references(experiment)
    if results.empty:
        return
    metric = results["metric"].iloc[0]
    results, beside = (rows[rows["metric"] == metric] for rows in (results, beside))
    conditions = findings.study.plan.analyses[experiment].conditions
    varied = [key for key in conditions if key in results and results[key].nunique() > 1]
    varied = [key for key in varied if key != "step"]
    results, beside = (rows.assign(panel=_titles(rows, varied)) for rows in (results, beside))
    panels = results["panel"].unique()
    results = results[results["panel"].isin(panels[:MAX_PANELS])]
    caption = "Each snapshot on the same contexts. Bands are 95% intervals."
    if len(panels) > MAX_PANELS:
        caption += f" These are the first {MAX_PANELS} of {len(panels)} conditions."
    figure = references.curve_panels(results, beside, "panel", "step", "step", metric_label(metric))
    yield Drawing(figure, caption)


def _titles(results: pd.DataFrame, conditions: list[str]) -> list[str]:
    return [
        ", ".join(
            row[key] if isinstance(row[key], str) else f"{key} {plain(row[key])}"
            for key in conditions
        )
        for row in results.to_dict("records")
    ]
