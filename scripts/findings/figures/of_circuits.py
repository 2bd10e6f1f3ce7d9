"""The figures of docs/inside.md."""

from matplotlib.figure import Figure
from stored import in_percent

from figures.style import BLUE, ORANGE, new_panels


def shared_heads() -> Figure:
    """Each head's patching effect, against what is lost without it."""
    of_heads = in_percent(
        "circuits",
        "experiment in ['zeroed', 'patched'] and metric in ['accuracy_drop', 'patching_effect']",
    )
    heads = of_heads.pivot(
        index=["predictor", "seed", "family", "layer", "head"], columns="metric", values="percent"
    ).reset_index()
    runs = sorted(of_heads["predictor"].unique())
    figure, panels = new_panels(len(runs), dpi=100)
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


def lost_coefficient() -> Figure:
    """Three measures on the unseen a = 5, by layer, with a line for each seed."""
    measures = {
        "A probe names the task": "metric == 'probe_accuracy' and split == 'held out'",
        "Patching effects of the block's\nheads, summed": (
            "metric == 'patching_effect' and split == 'held out'"
        ),
        "The lens gives the right answer": "experiment == 'lens' and split == 'test'",
    }
    results = in_percent("circuits", "predictor in ['train2', 'train3']")
    # A head's block writes the next layer of the residual stream.
    results = results.assign(layer=results["layer"] + results["head"].notna())
    figure, panels = new_panels(len(measures), dpi=100)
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


FIGURES = [shared_heads, lost_coefficient]
