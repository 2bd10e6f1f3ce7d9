from collections.abc import Iterator

import pandas as pd

from icl_lab.analyses.references import CEILING, THE_THREE
from icl_lab.references.regression.baselines import ZERO
from icl_lab.report.figures import references, style
from icl_lab.report.figures.style import Drawing
from icl_lab.report.findings import Findings
from icl_lab.report.text import metric_label, plain

UNIT = "Squared error, over the mean square of the family's labels. Bands are 95% intervals."


def draw(findings: Findings, experiment: str) -> Iterator[Drawing]:
    results, beside = findings.of(experiment), findings.references(experiment)
    key = _numeric_sweep(findings, results)
    for family, part in results.groupby("family", sort=False):
        own = beside[beside["family"] == family]
        if key and (part["metric"] == "squared_distance").any():
            yield _against_sweep(part, own, key, family)
        yield _against_length(part, own, family)


def _numeric_sweep(findings: Findings, results: pd.DataFrame) -> str | None:
    """The one key that tells the runs apart, if it takes several positive numbers."""
    varied = [key for key in findings.study.plan.swept_keys if results[key].nunique() > 1]
    values = results[varied[0]].dropna().unique() if len(varied) == 1 else []
    is_numeric = all(isinstance(value, int | float) and value > 0 for value in values)
    return varied[0] if len(values) > 2 and is_numeric else None


def _against_length(results: pd.DataFrame, beside: pd.DataFrame, family: str) -> Drawing:
    metric = results["metric"].iloc[0]
    results, beside = (rows[rows["metric"] == metric] for rows in (results, beside))
    labels = "context points", metric_label(metric)
    figure = references.curve_panels(results, beside, "shift", "context_points", *labels)
    for panel in figure.axes:
        shift = panel.get_title()
        panel.set_title(family if shift == "none" else f"{family}, {shift}")
        panel.locator_params("x", integer=True)
    if metric != "error":
        return Drawing(figure, "Accuracy of the answer's sign. Bands are 95% intervals.", family)
    bayes = beside[beside["predictor"].isin(THE_THREE)]
    style.log_scale(figure.axes[0], pd.concat([results["value"], bayes["value"]]))
    return Drawing(figure, f"{UNIT} An exact answer lies below the axis.", family)


def _against_sweep(results: pd.DataFrame, beside: pd.DataFrame, key: str, family: str) -> Drawing:
    """For each shift: the error at the longest context, and the distance from each reference."""
    results = results[results[key].notna()]
    places = dict(results[["predictor", key]].to_numpy())
    beside = beside[beside["reference_for"].isin(places) & (beside["metric"] == "error")]
    beside = beside.assign(**{key: beside["reference_for"].map(places)})
    shifts = results["shift"].unique()
    figure, axes = style.panels(2 * len(shifts), len(shifts), (3.6, 2.6), sharey="row")
    styles = {"model": {"color": style.COLOURS[0], "ls": "-"}}
    styles |= references.line_looks(beside)
    compared = styles.keys() - {CEILING, ZERO}
    for shift, top, bottom in zip(shifts, axes, axes[len(shifts) :], strict=False):
        own, others = (rows[rows["shift"] == shift] for rows in (results, beside))
        errors = pd.concat([own.assign(predictor="model"), others], ignore_index=True)
        longest = errors.dropna(subset="context_points").groupby(key)["context_points"].max()
        style.curves(top, errors[errors["context_points"] == errors[key].map(longest)], key, styles)
        distances = own[(own["metric"] == "squared_distance") & own["against"].isin(compared)]
        style.curves(bottom, distances.assign(predictor=distances["against"]), key, styles)
        top.set(title=family if shift == "none" else f"{family}, {shift}")
        top.set(ylabel="error at the longest context")
        bottom.set(xlabel=key, ylabel="the model's distance")
    for panel, metric in ((axes[0], "error"), (axes[-1], "squared_distance")):
        style.log_scale(panel, results[results["metric"] == metric]["value"])
    for panel in axes:
        panel.set_xscale("log")
        panel.set_xticks(list(places.values()), map(plain, places.values()), size=7)
        panel.minorticks_off()
    style.legend(figure, styles)
    caption = f"{UNIT} Below, the squared distance from each reference's answers, over all lengths."
    return Drawing(figure, caption, f"{family}-sweep")
