from collections.abc import Iterator

import pandas as pd

from icl_lab.report.figures import references
from icl_lab.report.figures.style import Drawing
from icl_lab.report.findings import Findings


def draw(findings: Findings, experiment: str) -> Iterator[Drawing]:
    results, beside = (
        rows.query("metric == 'accuracy'")
        for rows in (findings.of(experiment), findings.references(experiment))
    )
    yield (_against_flips if results["flip"].nunique() > 1 else _by_predictor)(results, beside)


def _by_predictor(results: pd.DataFrame, beside: pd.DataFrame) -> Drawing:
    figure = references.dot_panels(results, beside, "family", "accuracy (%)")
    return Drawing(figure, "Accuracy on each family, with 95% intervals.")


def _against_flips(results: pd.DataFrame, beside: pd.DataFrame) -> Drawing:
    results, beside = (rows.assign(flip=rows["flip"] * 100) for rows in (results, beside))
    labels = "context labels flipped (%)", "accuracy (%)"
    figure = references.curve_panels(results, beside, "family", "flip", *labels)
    return Drawing(figure, "Accuracy against the clean labels. Bands are 95% intervals.")
