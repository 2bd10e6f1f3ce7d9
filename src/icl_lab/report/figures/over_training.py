from collections.abc import Iterator

from icl_lab.report.figures import references
from icl_lab.report.figures.style import Drawing
from icl_lab.report.findings import Findings


def draw(findings: Findings, experiment: str) -> Iterator[Drawing]:
    results = findings.of(experiment)
    beside = findings.references(experiment).query("metric == 'accuracy'")
    yield Drawing(
        references.curve_panels(results, beside, "family", "step", "step", "accuracy (%)"),
        "Each kept snapshot on the same contexts. Bands are 95% intervals.",
    )
