from collections.abc import Iterator

from icl_lab.report.figures import references, style
from icl_lab.report.figures.style import Drawing
from icl_lab.report.findings import Findings


def draw(findings: Findings, experiment: str) -> Iterator[Drawing]:
    first, second = findings.study.plan.analyses[experiment].model_dump()["families"]
    results, beside = (
        rows[rows["metric"] == f"share_choosing_{first}"]
        for rows in (findings.of(experiment), findings.references(experiment))
    )
    styles = style.looks(results["predictor"])
    figure, (panel,) = style.panels(1, size=(6, 2.8))
    style.curves(panel, results, "replaced", styles)
    styles |= references.lines(panel, beside, "replaced", styles)
    panel.set(xlabel=f"context points that fit {second} alone", ylim=(-4, 104))
    panel.set(ylabel=f"contexts read as {first} (%)", xticks=list(results["replaced"].unique()))
    style.legend(figure, styles, results["published"].any())
    yield Drawing(figure, "All other points fit both functions. Bands are 95% intervals.")
