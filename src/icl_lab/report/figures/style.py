"""What all figures share."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from icl_lab.report.text import scale

# Okabe and Ito's colours, which colour-blind readers can tell apart. Black is the ceiling's.
COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#5b21b6")
DASHES = ("-", "--", ":", "-.")
LABEL_COLOURS = ("#d1495b", "#1f6fb2")  # of labels 0 and 1: red and blue, as in the paper
GREY = "#6b7280"
PUBLISHED: dict[str, Any] = {"marker": "D", "markerfacecolor": "none", "markersize": 6, "ls": ""}
MEASURED: dict[str, Any] = {"color": COLOURS[0], "marker": "o", "ls": ""}
IN_CELL: dict[str, Any] = {"size": 7, "ha": "center", "va": "center", "in_layout": False}

Styles = dict[str, dict[str, Any]]

RC: dict[Any, Any] = {
    "font.size": 9,
    "axes.titlesize": 10,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.grid": True,
    "axes.axisbelow": True,
    "grid.color": "#e5e7eb",
    "legend.frameon": False,
    "lines.linewidth": 1.4,
    "lines.markersize": 3.5,
    "text.parse_math": False,  # a name with $ in it stays text
    "pdf.fonttype": 42,  # venues refuse Type 3 fonts
    "svg.fonttype": "path",
    "svg.hashsalt": "icl-lab",  # the same results draw the same bytes
    "savefig.dpi": 130,
}


@dataclass(frozen=True)
class Drawing:
    figure: Figure
    caption: str
    suffix: str = ""  # tells apart the drawings of one experiment


def panels(
    count: int, per_row: int = 4, size: tuple[float, float] = (2.9, 2.6), **shared: Any
) -> tuple[Figure, list[Any]]:
    """A figure of `count` panels, with room for a legend under them."""
    columns = min(count, per_row)
    rows = -(-count // columns)
    width = max(size[0] * columns, 5.5)
    figure = Figure((width, size[1] * rows + 0.4), layout="constrained")
    axes = list(figure.subplots(rows, columns, squeeze=False, **shared).flat)
    for spare in axes[count:]:
        spare.remove()
    return figure, axes[:count]


def looks(names: Iterable[str]) -> Styles:
    """A colour and a dash for each name."""
    return {
        name: {"color": COLOURS[i % len(COLOURS)], "ls": DASHES[i // len(COLOURS) % len(DASHES)]}
        for i, name in enumerate(dict.fromkeys(names))
    }


def legend(figure: Figure, styles: Styles, has_published: bool = False) -> None:
    if has_published:
        styles = styles | {"the paper": {"color": GREY, **PUBLISHED}}
    handles = [Line2D([], [], **style) for style in styles.values()]
    columns = max(1, int(figure.get_figwidth() / (0.7 + 0.07 * max(map(len, styles)))))
    figure.legend(handles, list(styles), loc="outside lower center", ncols=columns)


def estimates(results: pd.DataFrame) -> Any:
    """Values, lower ends and upper ends, in the unit shown."""
    scales = results["metric"].map(scale).to_numpy(float)
    return results[["value", "ci_low", "ci_high"]].to_numpy(float).T * scales


def error_bars(results: pd.DataFrame) -> Any:
    values, lows, highs = estimates(results)
    return np.maximum(0, [values - lows, highs - values])


def published_points(places: Sequence[float], results: pd.DataFrame) -> Any:
    """The places of those results that the paper has values for, and those values."""
    points = [
        (place, value * scale(metric))
        for place, metric, values in zip(
            places, results["metric"], results["published"], strict=True
        )
        for value in values
    ]
    return np.reshape(points, (-1, 2)).T


def curves(axes: Any, results: pd.DataFrame, x: str, styles: Styles) -> None:
    """A line for each predictor, in the band of its interval, with the paper's values."""
    for name, part in results.sort_values(x).groupby("predictor", sort=False):
        places, (values, lows, highs) = part[x].to_numpy(float), estimates(part)
        colour = styles[name]["color"]
        axes.plot(places, values, marker="o", **styles[name])
        axes.fill_between(places, lows, highs, color=colour, alpha=0.18, linewidth=0)
        if "published" in part:
            axes.plot(*published_points(places, part), color=colour, **PUBLISHED)


def dots(axes: Any, results: pd.DataFrame, names: list[str]) -> None:
    """A row for each of `names`: its value with its interval, and the paper's."""
    places = [names.index(name) for name in results["predictor"]]
    axes.errorbar(estimates(results)[0], places, xerr=error_bars(results), **MEASURED)
    axes.plot(*published_points(places, results)[::-1], color=GREY, **PUBLISHED)
    axes.set_ylim(len(names) - 0.5, -0.5)
    axes.set_yticks(range(len(names)), names)


def log_scale(axes: Any, errors: pd.Series) -> None:
    """Fitted to `errors` and to 1. It has a floor: an exact solver's error is only rounding."""
    shown = [1.0, *errors.dropna()]
    axes.set_yscale("log")
    axes.set_ylim(max(1e-4, min(min(shown) / 4, 0.1)), 3 * max(shown))
    axes.yaxis.set_major_formatter("{x:g}")
    axes.yaxis.set_minor_formatter("")


def label_cells(axes: Any, across: Sequence[Any], down: Sequence[Any], most: int) -> None:
    """Ticks for a heat map: no more than `most` on a side."""
    for axis, labels in ((axes.xaxis, across), (axes.yaxis, down)):
        places = range(0, len(labels), -(-len(labels) // most))
        axis.set_ticks(places, [str(labels[place]) for place in places], size=7)
    axes.grid(False)


def scatter_3d(axes: Any, points: Any, colours: Sequence[str], title: str) -> None:
    # As an image: thousands of vector dots would make the page slow.
    axes.scatter(*points.T, c=colours, s=5, linewidths=0, depthshade=False, rasterized=True)
    axes.set(xlim=(-3, 3), ylim=(-3, 3), zlim=(-3, 3), title=title)
    for axis, name in ((axes.xaxis, "x1"), (axes.yaxis, "x2"), (axes.zaxis, "x3")):
        axis.set_ticks([-2, 0, 2])
        axis.set_label_text(name, size=8)
        axis.labelpad = -9
    axes.tick_params(labelsize=7, pad=-3)
    axes.set_box_aspect(None, zoom=0.92)
