"""Draw the figures of the two papers' pages from results/: python scripts/paper_figures.py"""

from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

ROOT = Path(__file__).parents[1]
BLUE, ORANGE, GREY = "#0072b2", "#d55e00", "#6b7280"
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
    rows = pd.read_csv(ROOT / "results" / study / "results.csv.xz", low_memory=False)
    rows = rows.query(f"metric == 'accuracy' and {where}")
    rows = rows.drop_duplicates(list(rows.columns.drop("paper_cell")))
    return rows.assign(percent=100 * rows["value"])


def published(paper: str) -> "pd.Series[float]":
    path = ROOT / "src/icl_lab/papers" / paper / "published.csv"
    return 100 * pd.read_csv(path, index_col="paper_cell")["value"]


def draw_seeds(axes: Axes, place: float, percents: pd.Series, colour: str, label: str) -> None:
    spread = 0.012 * (np.arange(len(percents)) - (len(percents) - 1) / 2)
    axes.scatter(place + spread, percents, 20, colour, alpha=0.75, lw=0, label=label)


def draw_bounds(axes: Axes, place: int, rows: pd.DataFrame, null: str) -> None:
    looks = ("ceiling", "best possible", "black", "-"), (null, "learning nothing", GREY, ":")
    for name, label, colour, line in looks:
        level = rows[rows["predictor"] == name]["percent"].mean()
        axes.hlines(level, place - 0.42, place + 0.42, colour, line, lw=1, label=label)


def arithmetic(axes: Axes) -> None:
    rows = accuracies("arithmetic/four-digits", "experiment == 'exact_match' and split == 'test'")
    for place, name in enumerate(TRAINING_SETS):
        run = f"{name}-4shot"
        seeds = rows[rows["predictor"] == run]["percent"]
        draw_seeds(axes, place - 0.1, seeds, BLUE, "our models, a dot for each seed")
        if theirs := published("arithmetic").get(f"arithmetic.table2.{name}.4shot"):
            axes.scatter(place + 0.15, theirs, edgecolors=ORANGE, label="the paper's", **OF_PAPER)
        draw_bounds(axes, place, rows[rows["reference_for"] == run], "blind")
    axes.set_xticks(range(len(TRAINING_SETS)), TRAINING_SETS.values())
    axes.set(xlabel="the tasks z = ax + by that a model trained on", ylabel="right on a = 5 (%)")


def blended(axes: Axes) -> None:
    for place, (family, (test, cell, _)) in enumerate(FAMILIES.items()):
        rows = accuracies("blended/long", f"experiment == '{test}' and family == '{family}'")
        for regime, colour, middle in (("vanilla", BLUE, -0.2), ("blended", ORANGE, 0.2)):
            seeds = rows.query(f"predictor == 's1-{regime}'")["percent"]
            draw_seeds(axes, place + middle - 0.06, seeds, colour, f"our {regime}, by seed")
            theirs = published("blended")[f"blended.{cell.format(regime)}"]
            look = OF_PAPER | {"edgecolors": colour, "label": f"the paper's {regime}"}
            axes.scatter(place + middle + 0.09, theirs, **look)
        draw_bounds(axes, place, rows.query("reference_for == 's1-vanilla'"), "majority")
    axes.set_xticks(range(len(FAMILIES)), [label for _, _, label in FAMILIES.values()])
    axes.set(xlabel="family of functions", ylabel="accuracy (%)")


if __name__ == "__main__":
    for draw, height in ((arithmetic, 3.2), (blended, 4.0)):
        figure = Figure(figsize=(6, height), layout="constrained")
        draw(axes := figure.subplots())
        axes.spines[["top", "right"]].set_visible(False)
        handles, labels = axes.get_legend_handles_labels()
        entries = dict(zip(labels, handles, strict=True))
        columns = len(entries) // 2
        figure.legend(
            entries.values(), entries, loc="outside upper center", ncols=columns, frameon=False
        )
        figure.savefig(ROOT / f"docs/{draw.__name__}.png", dpi=150)
