from collections.abc import Iterator
from itertools import product

from icl_lab.report.figures import style
from icl_lab.report.figures.style import Drawing
from icl_lab.report.findings import Findings
from icl_lab.report.text import metric_label


def draw(findings: Findings, experiment: str) -> Iterator[Drawing]:
    results = findings.of(experiment)
    families, styles = results["family"].unique(), style.looks(results["predictor"])
    figure, axes = style.panels(2 * len(families), len(families), (2.8, 2.2), sharey="row")
    longest = results["context_points"].max()
    ticks = [*(n for n in (0, 1, 4, 16, 64, 256, 1024) if 2 * n <= longest), longest]
    for panel, (metric, family) in zip(
        axes, product(["accuracy", "log_loss"], families), strict=True
    ):
        part = results[(results["metric"] == metric) & (results["family"] == family)]
        style.curves(panel, part, "context_points", styles)
        panel.set_xscale("symlog", linthresh=1, linscale=0.3)
        panel.set_xticks(ticks, map(str, ticks))
        panel.minorticks_off()
        panel.set(title=family) if metric == "accuracy" else panel.set(xlabel="context points")
        if family == families[0]:
            panel.set_ylabel(metric_label(metric))
    style.legend(figure, styles)
    yield Drawing(
        figure,
        "The same contexts and queries at each length. Bands are 95% intervals. "
        "Guessing scores 50% and 0.693 nats.",
    )
