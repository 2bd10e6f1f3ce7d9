from collections.abc import Iterator

import pandas as pd

from icl_lab.report.figures import references
from icl_lab.report.figures.style import Drawing
from icl_lab.report.findings import Findings

DIGITS = "data.digits"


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
    yield from _against_operand_length(findings, results)


def _against_operand_length(findings: Findings, results: pd.DataFrame) -> Iterator[Drawing]:
    if findings.study.plan.swept_keys != [DIGITS] or results[DIGITS].nunique() < 2:
        return
    swept = results[results[DIGITS].notna()]
    curves = swept.assign(predictor=swept["split"], panel="")
    labels = "digits in an operand", "exact match (%)"
    figure = references.curve_panels(curves, curves[:0], "panel", DIGITS, *labels)
    figure.axes[0].set(ylim=(-3, 103), xticks=sorted(swept[DIGITS].unique()))
    yield Drawing(figure, "The same model at each length. Bands are 95% intervals.", "digits")


def by_place(findings: Findings, experiment: str) -> Iterator[Drawing]:
    results, beside = (
        rows.query("metric == 'accuracy'")
        for rows in (findings.of(experiment), findings.references(experiment))
    )
    labels = "decimal place (0 is the units)", "right digits (%)"
    figure = references.curve_panels(results, beside, "split", "place", *labels)
    for panel in figure.axes:
        panel.set(ylim=(-3, 103), xticks=sorted(results["place"].unique()))
    yield Drawing(figure, "Each digit of the generated answer. Bands are 95% intervals.")
