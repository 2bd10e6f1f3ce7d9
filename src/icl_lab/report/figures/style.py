"""What all figures share."""

import itertools
from collections import defaultdict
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
MARKERS = ("o", "s", "^", "v", "P")  # five, so that with the dashes 140 runs all differ
LEGEND_ROW_INCHES = 0.19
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
    "legend.title_fontsize": 8,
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


def looks(names: Iterable[str], runs: Sequence[str] = ()) -> Styles:
    """A colour, a dash and a marker for each name. A reference looks the same in every figure, and
    so does each of a study's `runs`. Other names take the first looks that are left."""
    names = list(dict.fromkeys(names))
    taken = {name: runs.index(name) for name in names if name in runs}
    left = (number for number in itertools.count() if number not in taken.values())
    found = {}
    for name in names:
        if name in _LOOKS:
            found[name] = {"color": _LOOKS[name][2], "ls": _LOOKS[name][1], "marker": MARKERS[0]}
            continue
        rounds, colour = divmod(taken[name] if name in taken else next(left), len(COLOURS))
        found[name] = {
            "color": COLOURS[colour],
            "ls": DASHES[rounds % len(DASHES)],
            "marker": MARKERS[rounds % len(MARKERS)],
        }
    return found


def legend(figure: Figure, styles: Styles, has_published: bool = False, note: str = "") -> None:
    """The figure grows by the legend's further rows, so that its panels keep their size."""
    if has_published:
        styles = styles | {"the paper": {"color": GREY, **PUBLISHED}}
    handles = [Line2D([], [], **style) for style in styles.values()]
    columns = max(1, int(figure.get_figwidth() / (0.7 + 0.07 * max(map(len, styles)))))
    further_rows = (len(styles) - 1) // columns + len(note.splitlines())
    figure.set_figheight(figure.get_figheight() + LEGEND_ROW_INCHES * further_rows)
    figure.legend(
        handles, list(styles), loc="outside lower center", ncols=columns, title=note or None
    )


def references_note(panels: Sequence[Panel]) -> str:
    """Names the references that rest on other contexts than the models, or are flagged."""
    beside = (panel.references for panel in panels if panel.references is not None)
    rows = pd.concat([*(panel.models for panel in panels), *beside])
    if "reference_for" not in rows:
        return ""
    is_model = rows["reference_for"].isna()
    contexts, notes = rows[is_model]["n"].max(), defaultdict(list)
    for name, part in drawn_references(rows[~is_model]):
        if is_model.any() and part["n"].max() != contexts:
            notes[f"n = {part['n'].max():,.0f}, against the models' {contexts:,.0f}"].append(name)
        for flag in filter(None, part["flag"].dropna().unique()):
            notes[flag].append(name)
    return "\n".join(f"{', '.join(names)}: {note}" for note, names in notes.items())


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
