from collections.abc import Iterator

from icl_lab.report.figures import style
from icl_lab.report.figures.style import Drawing
from icl_lab.report.findings import Findings


def draw(findings: Findings, experiment: str) -> Iterator[Drawing]:
    results = findings.of(experiment)
    names = list(results["predictor"].unique())
    size = (3.6, 0.8 + 0.22 * len(names))
    figure, axes = style.panels(results["split"].nunique(), size=size, sharey=True)
    ceiling = {"color": "black", "marker": "|", "markersize": 10, "ls": ""}
    for panel, (split, part) in zip(axes, results.groupby("split", sort=False), strict=True):
        best = part[part["metric"] == "ceiling"]
        panel.plot(style.estimates(best)[0], list(map(names.index, best["predictor"])), **ceiling)
        style.dots(panel, part[part["metric"] == "accuracy"], names)
        panel.set(title=split, xlabel="exact match (%)", xlim=(-3, 103))
    axes[0].set_yticks(range(len(names)), list(map(findings.marked, names)))
    styles = {"measured": style.MEASURED, "ceiling": ceiling}
    style.legend(figure, styles, results["published"].any())
    yield Drawing(
        figure,
        "Validation is on fresh prompts of a model's own training tasks. The ceiling is the score "
        "of the best possible answers to the same prompts, given which tasks are being tested.",
    )
