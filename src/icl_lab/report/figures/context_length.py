from collections.abc import Iterator
from itertools import product

import pandas as pd
from matplotlib.figure import Figure

from icl_lab.report.figures import references, style
from icl_lab.report.figures.style import Drawing
from icl_lab.report.findings import Findings
from icl_lab.report.text import metric_label


def draw(findings: Findings, experiment: str) -> Iterator[Drawing]:
    results, beside = findings.of(experiment), findings.references(experiment)
    rows = {
        metric_label(metric): (
            results[results["metric"] == metric],
            beside[beside["metric"] == metric],
        )
        for metric in ("accuracy", "log_loss")
    }
    figure = _grid(rows, findings, experiment)
    for panel in figure.axes[len(figure.axes) // 2 :]:  # a reference can be off by many nats
        panel.set_ylim(0, 1.1 * max(0.8, rows[metric_label("log_loss")][0]["value"].max()))
    caption = "The same contexts and queries at each length. Bands are 95% intervals."
    yield Drawing(figure, f"{caption} Guessing scores 50% and 0.693 nats.")

    if len(distances := results[results["metric"] == "distance"]):
        by_reference = distances.groupby("against", sort=False)
        rows = {f"from {name} (points)": (part, beside[:0]) for name, part in by_reference}
        yield Drawing(
            _grid(rows, findings, experiment),
            "How far a model's probabilities lie from each reference's, on the same queries.",
            "distance",
        )


def _grid(
    rows: dict[str, tuple[pd.DataFrame, pd.DataFrame]], findings: Findings, experiment: str
) -> Figure:
    """A column for each family. A row has the models' results and the references'."""
    results = findings.of(experiment)
    families, models = results["family"].unique(), style.looks(results["predictor"])
    figure, axes = style.panels(len(rows) * len(families), len(families), (2.8, 2.2), sharey="row")
    longest, styles = results["context_points"].max(), dict(models)
    ticks = [*(n for n in (0, 1, 4, 16, 64, 256, 1024) if 2 * n <= longest), longest]
    plan = findings.study.plan
    configs = [member.config for member in plan.tested_by(experiment)]
    trained = min(config.model.trained_context(config.data.context_points) for config in configs)
    for panel, (label, family) in zip(axes, product(rows, families), strict=True):
        own, beside = (part[part["family"] == family] for part in rows[label])
        style.curves(panel, own, "context_points", models)
        styles |= references.lines(panel, beside, "context_points", models)
        if longest > trained:
            panel.axvspan(trained, longest, color="#f3f4f6", zorder=0)
            styles["longer than in training"] = {"color": "#e5e7eb", "linewidth": 7}
        panel.set_xscale("symlog", linthresh=1, linscale=0.3)
        panel.set_xticks(ticks, map(str, ticks))
        panel.minorticks_off()
        panel.set(title=family if panel in axes[: len(families)] else "")
        panel.set(ylabel=label if family == families[0] else "")
    for panel in axes[-len(families) :]:
        panel.set_xlabel("context points")
    style.legend(figure, styles)
    return figure
