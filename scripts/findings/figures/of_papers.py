"""The figures that open the two papers' pages."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from stored import in_percent, published

from figures.style import BLUE, GREY, ORANGE, new_panels, with_legend_on_top

OF_PAPER = {"marker": "D", "facecolors": "none", "s": 45, "zorder": 3}
TRAINING_SETS = {
    "train1": "all tasks",
    "train2": "all but a = 5",
    "no7": "all but a = 5\nand b = 7",
    "train3": "all but a = 5\nand b = 5",
}
FAMILIES = {  # the test, the paper's cell, and the label
    "LC": ("seen", "table2.{}.LC", "linear\n(trained on)"),
    "CC": ("seen", "table2.{}.CC", "checkerboard\n(trained on)"),
    "R": ("unseen-s1", "table4.setting1.{}", "threshold\n(unseen)"),
}


def accuracies(study: str, where: str) -> pd.DataFrame:
    return in_percent(study, f"metric == 'accuracy' and {where}")


def draw_seeds(axes: Axes, place: float, percents: pd.Series, colour: str, label: str) -> None:
    spread = 0.012 * (np.arange(len(percents)) - (len(percents) - 1) / 2)
    axes.scatter(place + spread, percents, 20, colour, alpha=0.75, lw=0, label=label)


def draw_bounds(axes: Axes, place: int, rows: pd.DataFrame, null: str) -> None:
    looks = ("ceiling", "best possible", "black", "-"), (null, "learning nothing", GREY, ":")
    for name, label, colour, line in looks:
        level = rows[rows["predictor"] == name]["percent"].mean()
        axes.hlines(level, place - 0.42, place + 0.42, colour, line, lw=1, label=label)


def arithmetic() -> Figure:
    figure, (axes,) = new_panels(1, (6, 3.2), dpi=150)
    rows = accuracies("arithmetic/four-digits", "experiment == 'exact_match' and split == 'test'")
    for place, name in enumerate(TRAINING_SETS):
        run = f"{name}-4shot"
        seeds = rows[rows["predictor"] == run]["percent"]
        draw_seeds(axes, place - 0.1, seeds, BLUE, "our models, a dot for each seed")
        if theirs := published("arithmetic").get(f"arithmetic.table2.{name}.4shot"):
            look = OF_PAPER | {"edgecolors": ORANGE, "label": "the paper's"}
            axes.scatter(place + 0.15, 100 * theirs, **look)
        draw_bounds(axes, place, rows[rows["reference_for"] == run], "blind")
    axes.set_xticks(range(len(TRAINING_SETS)), TRAINING_SETS.values())
    axes.set(xlabel="the tasks z = ax + by that a model trained on", ylabel="right on a = 5 (%)")
    return with_legend_on_top(figure, columns=2)


def blended() -> Figure:
    figure, (axes,) = new_panels(1, (6, 4), dpi=150)
    for place, (family, (test, cell, _)) in enumerate(FAMILIES.items()):
        rows = accuracies("blended/causal", f"experiment == '{test}' and family == '{family}'")
        for regime, colour, middle in (("vanilla", BLUE, -0.2), ("blended", ORANGE, 0.2)):
            seeds = rows.query(f"predictor == 's1-{regime}'")["percent"]
            draw_seeds(axes, place + middle - 0.06, seeds, colour, f"our {regime}, by seed")
            theirs = published("blended")[f"blended.{cell.format(regime)}"]
            look = OF_PAPER | {"edgecolors": colour, "label": f"the paper's {regime}"}
            axes.scatter(place + middle + 0.09, 100 * theirs, **look)
        draw_bounds(axes, place, rows.query("reference_for == 's1-vanilla'"), "majority")
    axes.set_xticks(range(len(FAMILIES)), [label for _, _, label in FAMILIES.values()])
    axes.set(xlabel="family of functions", ylabel="accuracy of causal models (%)")
    return with_legend_on_top(figure, columns=3)


FIGURES = [arithmetic, blended]
