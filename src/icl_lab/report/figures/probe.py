import json
from collections.abc import Iterator

import pandas as pd
from matplotlib.ticker import MaxNLocator

from icl_lab.report.figures import style
from icl_lab.report.figures.style import Drawing
from icl_lab.report.findings import Findings


def draw(findings: Findings, experiment: str) -> Iterator[Drawing]:
    results = findings.of(experiment)
    if results["layer"].nunique() > 1:
        yield _by_layer(results)
    yield _confusions(findings, experiment)


def _by_layer(results: pd.DataFrame) -> Drawing:
    styles = style.looks(results["predictor"])
    figure, axes = style.panels(results["state"].nunique(), size=(3.3, 2.7), sharey=True)
    for panel, (state, part) in zip(axes, results.groupby("state", sort=False), strict=True):
        style.curves(panel, part, "layer", styles)
        panel.set(title=state, xlabel="layer (0 is the embedding)", ylim=(0, 102))
        panel.xaxis.set_major_locator(MaxNLocator(integer=True))
    axes[0].set_ylabel("probe accuracy (%)")
    style.legend(figure, styles)
    return Drawing(figure, "How often a linear probe names the task, with 95% intervals.", "layers")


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
