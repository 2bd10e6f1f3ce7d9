from collections.abc import Iterator

from icl_lab.report.figures import style
from icl_lab.report.figures.style import Drawing
from icl_lab.report.findings import Findings

CATEGORY_COLOURS = (*style.COLOURS[:3], "#374151")


def draw(findings: Findings, experiment: str) -> Iterator[Drawing]:
    results = findings.with_references(experiment).query("metric == 'share_of_contexts'")
    figure, axes = style.panels(results["predictor"].nunique(), size=(2.7, 1.9), sharey=True)
    for panel, (name, part) in zip(axes, results.groupby("predictor", sort=False), strict=True):
        shares, bars = style.estimates(part)[0], style.error_bars(part)
        panel.bar(list(part["category"]), shares, yerr=bars, color=CATEGORY_COLOURS, capsize=3)
        panel.set(title=name, ylim=(0, 100))
        panel.grid(False, axis="x")
    axes[0].set_ylabel("share of contexts (%)")
    yield Drawing(
        figure, "Which of a mixed context's functions each predictor fits, with 95% intervals."
    )
