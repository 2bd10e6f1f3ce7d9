"""What all figures share."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from icl_lab.analyses.charts import Panel
from icl_lab.core.suites import CEILING, IDEAL, SELECTOR

# Okabe and Ito's colours, which colour-blind readers can tell apart. Black is the ceiling's.
COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#5b21b6")
DASHES = ("-", "--", ":", "-.")
GREY = "#6b7280"
PUBLISHED: dict[str, Any] = {"marker": "D", "markerfacecolor": "none", "markersize": 6, "ls": ""}
MEASURED: dict[str, Any] = {"color": COLOURS[0], "marker": "o", "ls": ""}
_LOOKS = {  # a mark, a line and a colour
    CEILING: ("|", "-", "black"),
    IDEAL: ("^", "--", "#009e73"),
    SELECTOR: ("s", "-.", "#d55e00"),
    "untrained": ("v", "--", "#d55e00"),
    "knn": ("1", ":", "#a16207"),
    "logistic": ("2", ":", "#7c3aed"),
    "kernel": ("+", ":", "#be185d"),
    "tree": ("3", ":", "#0f766e"),
    "random_weights": ("<", "--", "#7c3aed"),
    "raw_prompt": ("+", ":", "#be185d"),
    "ridge": ("s", "-.", "#d55e00"),
    "least_squares": ("s", "--", "#d55e00"),
    "averaging": ("2", "-.", "#7c3aed"),
    "lasso": ("+", "-.", "#be185d"),
    "network": ("+", "-.", "#be185d"),
    "boosting": ("+", "-.", "#be185d"),
    **dict.fromkeys(["majority", "blind", "zero"], ("x", ":", GREY)),
}
_SPARE = (
    ("*", "--", "#c026d3"),
    ("p", "-.", "#0891b2"),
    ("h", "--", "#65a30d"),
    ("d", "-.", "#9f1239"),
)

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
    """A colour and a dash for each name. A reference looks the same in every figure."""
    names = list(dict.fromkeys(names))
    found = {
        name: {"color": _LOOKS[name][2], "ls": _LOOKS[name][1]} for name in names if name in _LOOKS
    }
    for i, name in enumerate(name for name in names if name not in _LOOKS):
        found[name] = {
            "color": COLOURS[i % len(COLOURS)],
            "ls": DASHES[i // len(COLOURS) % len(DASHES)],
        }
    return {name: found[name] for name in names}


def legend(figure: Figure, styles: Styles, has_published: bool = False) -> None:
    if has_published:
        styles = styles | {"the paper": {"color": GREY, **PUBLISHED}}
    handles = [Line2D([], [], **style) for style in styles.values()]
    columns = max(1, int(figure.get_figwidth() / (0.7 + 0.07 * max(map(len, styles)))))
    figure.legend(handles, list(styles), loc="outside lower center", ncols=columns)


def estimates(results: pd.DataFrame) -> Any:
    """Values, lower ends and upper ends, in the unit shown."""
    scales = [metric.scale for metric in results["declared"]]
    return results[["value", "ci_low", "ci_high"]].to_numpy(float).T * np.array(scales)


def error_bars(results: pd.DataFrame) -> Any:
    values, lows, highs = estimates(results)
    return np.maximum(0, [values - lows, highs - values])


def published_points(places: Sequence[float], results: pd.DataFrame) -> Any:
    """The places of those results that the paper has values for, and those values."""
    points = [
        (place, value * metric.scale)
        for place, metric, values in zip(
            places, results["declared"], results["published"], strict=True
        )
        for value in values
    ]
    return np.reshape(points, (-1, 2)).T


def has_published(results: pd.DataFrame) -> bool:
    return "published" in results and bool(results["published"].any())


def value_label(panel: Panel) -> str:
    return panel.label or panel.models["declared"].iloc[0].label


def reference_look(name: str, among: Iterable[str]) -> tuple[str, str, str]:
    """Those that have no look of their own, such as a user's, take the spare ones in turn."""
    others = [one for one in dict.fromkeys(among) if one not in _LOOKS]
    return _LOOKS.get(name) or _SPARE[others.index(name) % len(_SPARE)]


def drawn_references(references: pd.DataFrame) -> Any:
    """By name. An ideal learner at another noise rate is left to the tables."""
    is_variant = references["predictor"].astype(str).str.startswith(f"{IDEAL} at ")
    return references[~is_variant].groupby("predictor", sort=False)
