from collections.abc import Iterator

import pandas as pd

from icl_lab.report.figures import style
from icl_lab.report.figures.style import Drawing
from icl_lab.report.findings import Findings


def draw(findings: Findings, experiment: str) -> Iterator[Drawing]:
    results = findings.of(experiment).query("metric == 'accuracy'")
    yield _against_flips(results) if results["flip"].nunique() > 1 else _by_predictor(results)


def _by_predictor(results: pd.DataFrame) -> Drawing:
    names = list(results["predictor"].unique())
    size = (2.6, 0.8 + 0.24 * len(names))
    figure, axes = style.panels(results["family"].nunique(), size=size, sharey=True)
    for panel, (family, part) in zip(axes, results.groupby("family", sort=False), strict=True):
        style.dots(panel, part, names)
        panel.set(title=family, xlabel="accuracy (%)")
    style.legend(figure, {"measured": style.MEASURED}, results["published"].any())
    return Drawing(figure, "Accuracy on each family, with 95% intervals.")


def _against_flips(results: pd.DataFrame) -> Drawing:
    styles = style.looks(results["predictor"])
    figure, axes = style.panels(results["family"].nunique(), size=(3.3, 2.7), sharey=True)
    for panel, (family, part) in zip(axes, results.groupby("family", sort=False), strict=True):
        style.curves(panel, part.assign(flip=part["flip"] * 100), "flip", styles)
        panel.set(title=family, xlabel="context labels flipped (%)")
    axes[0].set_ylabel("accuracy (%)")
    style.legend(figure, styles, results["published"].any())
    return Drawing(figure, "Accuracy against the clean labels. Bands are 95% intervals.")
