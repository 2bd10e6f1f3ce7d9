import json
from collections.abc import Iterator

import pandas as pd
from matplotlib.ticker import MaxNLocator

from icl_lab.analyses.references import RANDOM_WEIGHTS, UNTRAINED
from icl_lab.report.figures import references, style
from icl_lab.report.figures.style import Drawing
from icl_lab.report.findings import Findings

READS = {"probe_accuracy": "the task", "regression_accuracy": "a, by regression"}


def draw(findings: Findings, experiment: str) -> Iterator[Drawing]:
    models, others = findings.of(experiment), findings.references(experiment)
    results, beside = (
        rows.query("metric == 'probe_accuracy' and split == 'all'") for rows in (models, others)
    )
    if results["layer"].nunique() > 1:
        yield _by_layer(results, beside)
    elif results["state"].nunique() == 1 and {UNTRAINED, RANDOM_WEIGHTS} & set(others["predictor"]):
        yield _controls(models, others)
    yield _confusions(findings, experiment)


def _by_layer(results: pd.DataFrame, beside: pd.DataFrame) -> Drawing:
    labels = "layer (0 is the embedding)", "probe accuracy (%)"
    figure = references.curve_panels(results, beside, "state", "layer", *labels)
    for panel in figure.axes:
        panel.set_ylim(0, 102)
        panel.xaxis.set_major_locator(MaxNLocator(integer=True))
    return Drawing(figure, "How often a linear probe names the task, with 95% intervals.", "layers")


def _controls(results: pd.DataFrame, beside: pd.DataFrame) -> Drawing:
    shuffled = results[results["metric"] == "shuffled_accuracy"]
    shuffled = shuffled.assign(reference_for=shuffled["predictor"], metric="probe_accuracy")
    beside = pd.concat([beside, shuffled.assign(predictor="shuffled labels")])
    results, beside = (
        rows.assign(panel=rows["metric"].map(READS) + ": " + rows["split"])
        .dropna(subset="panel")
        .query("split != 'all'")
        for rows in (results, beside)
    )
    figure = references.dot_panels(results, beside, "panel", "right (%)")
    caption = "The probes beside their controls. The regression is fitted on trained tasks alone."
    return Drawing(figure, caption, "controls")


def _confusions(findings: Findings, experiment: str) -> Drawing:
    tables = findings.first_scores(experiment)
    figure, axes = style.panels(len(tables), 5, (2.15, 2.15))
    unconverged = []
    for panel, (name, scores) in zip(axes, tables.items(), strict=True):
        part = scores[scores["state"] == scores["state"].iloc[0]]
        part = part[part["layer"] == part["layer"].max()]
        tasks = sorted({*part["task"], *part["read"]}, key=json.loads)
        shares = pd.crosstab(part["task"], part["read"], normalize="index")
        shares = 100 * shares.reindex(index=tasks, columns=tasks, fill_value=0)
        image = panel.imshow(shares, cmap="Blues", vmin=0, vmax=100, interpolation="none")
        labels = [task.strip("[]").replace(" ", "") for task in tasks]
        style.label_cells(panel, labels, labels, 5)
        panel.set_title(findings.marked(name))
        if not scores["converged"].all():
            unconverged.append(name)
    figure.supxlabel("the task that the probe reads", size=9)
    figure.supylabel("the true task", size=9)
    figure.colorbar(image, ax=axes, label="% of a row", shrink=0.8 / -(-len(axes) // 5))
    caption = (
        f"Confusion matrices of the probe on the {part['state'].iloc[0]} state of the deepest "
        "layer probed, for the first seed, on prompts that it was not fitted on."
    )
    if unconverged:
        caption += f" A fit stopped at its limit of iterations for: {', '.join(unconverged)}."
    return Drawing(figure, caption, "confusion")
