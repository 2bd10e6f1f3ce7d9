"""The figures of docs/reach.md."""

import pandas as pd
from matplotlib import colormaps
from matplotlib.figure import Figure
from stored import in_percent
from tables.of_reach import NOISY_RUNS, REAL_TESTS

from figures.style import BLUE, GREEN, GREY, ORANGE, PURPLE, new_panels, with_legend_on_top

REGIMES = {"vanilla": BLUE, "blended": ORANGE, "noisy": GREEN}


def of_models(study: str, metric: str) -> pd.DataFrame:
    return in_percent(study, f"metric == '{metric}' and reference_for.isna()")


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
    greens = colormaps["Greens"]([0.49, 0.73, 0.97])
    runs = {"blended": "blended", **NOISY_RUNS}
    tests = [test for test in REAL_TESTS if test != "digits-components"]
    for offset, (run, colour) in enumerate(zip(runs, [ORANGE, *greens], strict=True)):
        lead = leads[run].loc[tests]
        places = lead.index.get_level_values("experiment").map(tests.index)
        axes.scatter(places + 0.15 * (offset - 1.5), lead, 20, color=colour, label=runs[run])
    axes.axhline(0, color="grey", lw=1)
    axes.set_xticks(range(len(tests)), [REAL_TESTS[test] for test in tests])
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
    panels[0].set_ylabel("last digit of 5x + by right (%)")
    panels[0].legend(frameon=False, fontsize="small", loc="lower center")
    return figure


def switches() -> Figure:
    """Each kind of training before and after a switch, for classes and for regression."""
    figure, (left, right) = new_panels(2)
    classes = in_percent("blended/switch", "experiment == 'halfway' and metric == 'accuracy'")
    errors = in_percent("blended/switch", "experiment == 'regression' and metric == 'error'")
    on_switches = "trained on switches", PURPLE, "-"
    looks = {f"s1-{regime}": (regime, colour, "-") for regime, colour in REGIMES.items()}
    looks |= {"linear-vanilla": looks["s1-vanilla"]}
    looks |= {"s1-switching": on_switches, "linear-switching": on_switches}
    looks |= {"ideal": ("Bayes, not told where", "black", "--")}
    looks |= {"ceiling": ("Bayes, told where", "black", "-")}
    for axes, rows, column, place in ((left, classes, "percent", 50), (right, errors, "value", 15)):
        rows = rows[rows["reference_for"].fillna("switching").str.endswith("switching")]
        curves = rows.pivot_table(column, "context_points", "predictor")
        for name, (label, colour, line) in looks.items():
            if name in curves:
                width = 1 if colour == "black" else 1.8
                axes.plot(curves[name], line, color=colour, label=label, lw=width)
        axes.axvline(place, color=GREY, ls=":", lw=1)
        axes.set_xlabel(f"examples, of which the first {place} are the old function's")
    left.set_ylabel("classified right (%)")
    right.set(ylabel="error in linear regression", yscale="log")
    return with_legend_on_top(figure, columns=3)


FIGURES = [last_digits, caps, real_tables, switches]
