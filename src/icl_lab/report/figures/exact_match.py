from collections.abc import Iterator

from icl_lab.report.figures import references
from icl_lab.report.figures.style import Drawing
from icl_lab.report.findings import Findings


def draw(findings: Findings, experiment: str) -> Iterator[Drawing]:
    results = findings.of(experiment).query("split != 'familiar test'")
    figure = references.dot_panels(
        results, findings.references(experiment), "split", "exact match (%)"
    )
    names = list(results["predictor"].unique())
    figure.axes[0].set_yticks(range(len(names)), list(map(findings.marked, names)))
    for panel in figure.axes:
        panel.set_xlim(-3, 103)
    yield Drawing(
        figure,
        "Validation is on fresh prompts of a model's own training tasks. The ceiling is the score "
        "of the best possible answers to the same prompts, given which tasks are being tested.",
    )
