from collections.abc import Iterator

from icl_lab.report.figures import references
from icl_lab.report.figures.style import Drawing
from icl_lab.report.findings import Findings


def draw(findings: Findings, experiment: str) -> Iterator[Drawing]:
    results = findings.with_references(experiment)
    results = results.assign(panel=results["metric"].str.replace("_", " "))
    yield Drawing(
        references.curve_panels(results, results[:0], "panel", "shots", "shots", "prompts (%)"),
        "How often just one task fits a context, and how often the likeliest task is the true one.",
    )
