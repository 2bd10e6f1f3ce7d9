"""The analyses whose results fall into a few named categories, a panel each."""

from collections.abc import Iterator

from icl_lab.report.figures import references
from icl_lab.report.figures.style import Drawing
from icl_lab.report.findings import Findings
from icl_lab.report.text import metric_label


def labels(findings: Findings, experiment: str) -> Iterator[Drawing]:
    beside = findings.references(experiment).query("metric == 'accuracy'")
    for family, part in findings.of(experiment).groupby("family", sort=False):
        own = beside[beside["family"] == family]
        figure = references.dot_panels(part, own, "labels", f"accuracy on {family} (%)")
        for panel in figure.axes:
            panel.set_xlim(-3, 103)
        caption = "Against the true function: to follow inverted labels is to score near 0."
        yield Drawing(figure, caption, family)


def head_groups(findings: Findings, experiment: str) -> Iterator[Drawing]:
    results = findings.of(experiment).query("metric == 'accuracy_drop'")
    for family, part in results.groupby("family", sort=False):
        figure = references.dot_panels(part, part[:0], "group", f"drop on {family} (points)")
        for panel in figure.axes:
            panel.set_xlim(min(0, 100 * part["ci_low"].min()) - 1, 100 * part["ci_high"].max() + 1)
        yield Drawing(figure, "Accuracy lost without a group of heads, with 95% intervals.", family)


def mistakes(findings: Findings, experiment: str) -> Iterator[Drawing]:
    results, beside = findings.of(experiment), findings.references(experiment)
    figure = references.dot_panels(results, beside, "category", "test contexts (%)")
    for panel in figure.axes:
        panel.set_xlim(-3, 103)
    yield Drawing(figure, "The task that over half of a context's wrong answers fit.")


def own(findings: Findings, experiment: str) -> Iterator[Drawing]:
    """A user's analysis: a figure for each of its scores."""
    beside = findings.references(experiment)
    for metric, part in (
        findings.of(experiment).dropna(subset="value").groupby("metric", sort=False)
    ):
        by = "family" if "family" in part and part["family"].notna().any() else "split"
        figure = references.dot_panels(
            part, beside[beside["metric"] == metric], by, metric_label(metric)
        )
        yield Drawing(figure, "Means over contexts, with 95% intervals.", metric)
