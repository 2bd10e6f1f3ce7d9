"""Draw the figures of docs/reach.md from results/: python scripts/reach_figures.py"""

import pandas as pd
from circuit_figures import BLUE, DOCS, ORANGE, new_panels
from matplotlib import colormaps
from matplotlib.figure import Figure

GREEN = "#009e73"
REGIMES = {"vanilla": BLUE, "blended": ORANGE, "noisy": GREEN}
REAL_TESTS = {
    "table-cancer": "breast cancer",
    "table-wine": "wine",
    "table-iris": "iris",
    "table-diabetes": "diabetes",
    "table-digits": "digits",
    "networks": "random networks",
}


def of_models(study: str, metric: str) -> pd.DataFrame:
    rows = pd.read_csv(DOCS.parent / "results" / study / "results.csv.xz", low_memory=False)
    rows = rows[(rows["metric"] == metric) & rows["reference_for"].isna()]
    return rows.assign(percent=100 * rows["value"])


def caps() -> Figure:
    """The regression error at each angle, and LC's accuracy at the far pole."""
    figure, (left, right) = new_panels(2)
    errors = of_models("regression/reach", "error").pivot_table("value", "angle", "predictor")
    for place, cap in enumerate((45, 90, 105, 120, 180)):
        label = f"a cap of {cap}°" if cap < 180 else "no cap"
        left.plot(errors[f"linear-{cap}"], color=colormaps["viridis"](0.22 * place), label=label)
    left.axhline(1, color="grey", ls=":", label="answering 0")
    left.set(yscale="log", ylabel="error in linear regression", xticks=range(0, 181, 45))
    left.set_xlabel("the test function's angle from the cap's centre (°)")
    left.legend(frameon=False, fontsize="small", loc="upper left", bbox_to_anchor=(0, 0.82))

    far = of_models("regression/reach", "accuracy").query("angle == 180")
    for place, (regime, colour) in enumerate(REGIMES.items()):
        rows = far[far["data.regime"] == regime]
        right.scatter(rows["data.cap"] + 5 * (place - 1), rows["percent"], 20, colour, label=regime)
    right.axhline(50, color="grey", ls=":", label="guessing")
    right.set(xlabel="the training cap (°)", ylabel="classified right at 180° (%)")
    right.set_xticks([45, 90, 120])
    right.legend(frameon=False, fontsize="small", loc="center right")
    return figure


def real_tables() -> Figure:
    """Each model's lead over the vanilla model of its seed."""
    figure, (axes,) = new_panels(1)
    rows = of_models("blended/real", "accuracy")
    scores = rows.pivot_table("percent", ["experiment", "seed"], "predictor")
    leads = scores.sub(scores["vanilla"], axis=0)
    looks = {"blended": ("blended", ORANGE)} | {
        f"noise={rate}": (f"noisy, {rate:.0%}", colormaps["Greens"](0.25 + 2.4 * rate))
        for rate in (0.1, 0.2, 0.3)
    }
    for offset, (run, (label, colour)) in enumerate(looks.items()):
        lead = leads[run].loc[list(REAL_TESTS)]
        places = lead.index.get_level_values("experiment").map(list(REAL_TESTS).index)
        axes.scatter(places + 0.15 * (offset - 1.5), lead, 20, color=colour, label=label)
    axes.axhline(0, color="grey", lw=1)
    axes.set_xticks(range(len(REAL_TESTS)), REAL_TESTS.values())
    axes.set_ylabel("lead over vanilla (points)")
    axes.legend(frameon=False, fontsize="small", loc="upper left")
    return figure


def last_digits() -> Figure:
    """How often the units of 5x + by are right, by the last digit of x."""
    figure, panels = new_panels(2)
    rows = of_models("arithmetic/tables", "units_accuracy").query("split == 'test'")
    tests = {
        "one-digit": "the examples have only digits that were trained on",
        "any-context": "the examples have any digits",
    }
    runs = {
        "low": ("trained on 5x for x = 0 to 4", BLUE),
        "high": ("trained on 5x for x = 5 to 9", ORANGE),
        "no-5": ("never trained on 5x", "grey"),
    }
    for axes, (test, title) in zip(panels, tests.items(), strict=True):
        for run, (label, colour) in runs.items():
            scores = rows[(rows["experiment"] == test) & (rows["predictor"] == run)]
            means = scores.groupby("last_digit")["percent"].mean()
            axes.plot(means, "o-", color=colour, label=label, markersize=4)
        axes.set_title(title, fontsize="medium")
        axes.set(xlabel="the query's x", xticks=range(10), ylim=(0, 103))
    panels[0].set_ylabel("right units of 5x + by (%)")
    panels[0].legend(frameon=False, fontsize="small", loc="lower center")
    return figure


if __name__ == "__main__":
    for draw in (last_digits, caps, real_tables):
        draw().savefig(DOCS / f"{draw.__name__.replace('_', '-')}.png", dpi=130)
