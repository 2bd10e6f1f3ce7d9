from collections.abc import Iterator
from itertools import product
from typing import Any

import numpy as np
import pandas as pd
from matplotlib import colormaps

from icl_lab.report.figures import style
from icl_lab.report.figures.style import Drawing
from icl_lab.report.findings import Findings

METRICS = {"accuracy_drop": "drop in points", "layer_share": "% of the layer's drop"}


def draw(findings: Findings, experiment: str) -> Iterator[Drawing]:
    results = findings.of(experiment)
    results = results[results["metric"].isin(METRICS)]
    is_zeroed = findings.study.plan.analyses[experiment].model_dump()["ablation"] == "zero"
    how = "zeroed" if is_zeroed else "held at its mean"
    for (name, (seed,)), of_model in results.groupby(["predictor", "seeds"], sort=False):
        families = of_model["family"].unique()
        layers, heads = of_model["layer"].max() + 1, of_model["head"].max() + 1
        size = (max(2.4, 0.5 + 0.3 * heads), 0.9 + 0.23 * layers)
        per_row = 4 if len(families) <= 2 else len(families)
        figure, axes = style.panels(2 * len(families), per_row, size)
        for panel, (metric, family) in zip(axes, product(METRICS, families), strict=True):
            of_metric = of_model[of_model["metric"] == metric]
            limit = 100 if metric == "layer_share" else max(100 * of_metric["value"].abs().max(), 1)
            _heat_map(panel, of_metric[of_metric["family"] == family], (layers, heads), limit)
            panel.set(title=f"{family}: {METRICS[metric]}", xlabel="head")
        axes[0].set_ylabel("layer")
        figure.suptitle(f"{name}, seed {seed}", fontweight="bold", fontsize=10)
        yield Drawing(
            figure,
            f"Accuracy lost with one head {how}. A value in grey has an interval that holds zero; "
            "a dash is undefined.",
            f"{name}-seed{seed}",
        )


def _heat_map(panel: Any, results: pd.DataFrame, shape: tuple[int, int], limit: float) -> None:
    values, lows, highs = style.estimates(results.sort_values(["layer", "head"])).reshape(3, *shape)
    colours = colormaps["RdBu_r"].with_extremes(bad="#e5e7eb")
    panel.imshow(values, cmap=colours, vmin=-limit, vmax=limit, aspect="auto", interpolation="none")
    panel.set(xticks=range(shape[1]), yticks=range(shape[0]))
    panel.grid(False)
    for place, value in np.ndenumerate(values):
        label = "–" if np.isnan(value) else f"{value:z.{int(limit < 100 and abs(value) < 9.95)}f}"
        colour = "white" if abs(value) > 0.6 * limit else "black"
        if lows[place] <= 0 <= highs[place]:
            colour = "#9ca3af"
        panel.text(*place[::-1], label, color=colour, **style.IN_CELL)
