from collections.abc import Iterator

from matplotlib.ticker import MaxNLocator

from icl_lab.report.figures import references
from icl_lab.report.figures.style import Drawing
from icl_lab.report.findings import Findings


def draw(findings: Findings, experiment: str) -> Iterator[Drawing]:
    results = findings.of(experiment).query("metric == 'follows_donor'")
    for name, part in results.groupby("predictor", sort=False):
        by = "split" if "split" in part and part["split"].notna().any() else "family"
        part = part.assign(predictor="patched: " + part["tokens"], panel=f"{name}: " + part[by])
        labels = "layer (0 is the embedding)", "follows the donor (%)"
        figure = references.curve_panels(part, part[:0], "panel", "layer", *labels)
        for panel in figure.axes:
            panel.set_ylim(-3, 103)
            panel.xaxis.set_major_locator(MaxNLocator(integer=True))
        yield Drawing(
            figure,
            "Some tokens' residual stream is taken from a donor prompt with other labels. Shown is "
            "how often the answer becomes the donor's, where the two differ. No effect is 0.",
            name,
        )
