"""Draw the figures of docs/inside.md from results/circuits: python scripts/circuit_figures.py"""

from pathlib import Path

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

DOCS = Path(__file__).parents[1] / "docs"
BLUE, ORANGE = "#0072b2", "#d55e00"


def new_panels(count: int) -> tuple[Figure, list[Axes]]:
    figure = Figure(figsize=(9, 3.1), layout="constrained")
    panels = list(figure.subplots(1, count, squeeze=False)[0])
    for axes in panels:
        axes.spines[["top", "right"]].set_visible(False)
    return figure, panels


def shared_heads(results: pd.DataFrame) -> Figure:
    """Each head's patching effect, against what is lost without it."""
    of_heads = results.query(
        "experiment in ['zeroed', 'patched'] and metric in ['accuracy_drop', 'patching_effect']"
    )
    heads = of_heads.pivot(
        index=["predictor", "seed", "family", "layer", "head"], columns="metric", values="percent"
    ).reset_index()
    runs = sorted(of_heads["predictor"].unique())
    figure, panels = new_panels(len(runs))
    for axes, run in zip(panels, runs, strict=True):
        of_run = heads[heads["predictor"] == run]
        for family, colour in (("LC", BLUE), ("CC", ORANGE)):
            for layers, fill, words in (("== 0", colour, "first layer"), ("> 0", "none", "later")):
                rows = of_run.query(f"family == '{family}' and layer {layers}")
                look = {"edgecolors": colour, "facecolors": fill, "label": f"{family}, {words}"}
                axes.scatter(rows["accuracy_drop"], rows["patching_effect"], 22, **look)
        seeds = of_run["seed"].nunique()
        axes.set_title(f"{run}, {seeds} seed{'s' * (seeds > 1)}", fontsize="medium")
        axes.set_xlabel("accuracy lost without\nthe head (points)")
        axes.axhline(0, color="grey", linewidth=0.5)
        axes.sharey(panels[0])
    panels[0].autoscale_view()
    panels[0].set_ylabel("patching effect (%)")
    figure.legend(
        *axes.get_legend_handles_labels(), loc="outside lower center", ncols=4, frameon=False
    )
    return figure


def lost_coefficient(results: pd.DataFrame) -> Figure:
    """Three measures on the unseen a = 5, by layer, with a line for each seed."""
    measures = {
        "A probe names the task": "metric == 'probe_accuracy' and split == 'held out'",
        "Patching effects of the block's\nheads, summed": (
            "metric == 'patching_effect' and split == 'held out'"
        ),
        "The lens gives the right answer": "experiment == 'lens' and split == 'test'",
    }
    # A head's block writes the next layer of the residual stream.
    results = results.assign(layer=results["layer"] + results["head"].notna())
    figure, panels = new_panels(len(measures))
    for axes, (title, picks) in zip(panels, measures.items(), strict=True):
        for run, colour in (("train2", BLUE), ("train3", ORANGE)):
            rows = results.query(f"predictor == '{run}' and {picks}")
            curves = rows.pivot_table("percent", "layer", "seed", "sum")
            axes.plot(curves, color=colour, marker=".", linewidth=1)[0].set_label(run)
        axes.set(
            xlabel="layer (0 is the embedding)", xticks=range(7), xlim=(-0.2, 6.2), ylim=(-3, 103)
        )
        axes.set_title(title, fontsize="medium")
    panels[0].set_ylabel("% on a = 5")
    panels[-1].legend(frameon=False, loc="upper left")
    return figure


if __name__ == "__main__":
    table = pd.read_csv(DOCS.parent / "results/circuits/results.csv.xz")
    table["percent"] = 100 * table["value"]
    shared_heads(table).savefig(DOCS / "shared-heads.png", dpi=100)
    lost_coefficient(table).savefig(DOCS / "lost-coefficient.png", dpi=100)
