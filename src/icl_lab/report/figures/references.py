"""Models drawn together with their references, which look the same in every figure."""

from collections.abc import Iterable
from typing import Any

import pandas as pd
from matplotlib.figure import Figure

from icl_lab.analyses.references import BLIND, CEILING, IDEAL, SELECTOR, UNTRAINED
from icl_lab.report.figures import style
from icl_lab.report.figures.style import Styles

_LOOKS = {  # a mark, a line and a colour
    CEILING: ("|", "-", "black"),
    IDEAL: ("^", "--", "#009e73"),
    SELECTOR: ("s", "-.", "#d55e00"),
    UNTRAINED: ("v", "--", "#d55e00"),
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
    **dict.fromkeys(["majority", BLIND, "zero"], ("x", ":", style.GREY)),
}
_SPARE = (
    ("*", "--", "#c026d3"),
    ("p", "-.", "#0891b2"),
    ("h", "--", "#65a30d"),
    ("d", "-.", "#9f1239"),
)


def _look(name: str, among: Iterable[str]) -> tuple[str, str, str]:
    """Those that have no look of their own, such as a user's, take the spare ones in turn."""
    others = [one for one in dict.fromkeys(among) if one not in _LOOKS]
    return _LOOKS.get(name) or _SPARE[others.index(name) % len(_SPARE)]


def line_looks(references: pd.DataFrame) -> Styles:
    names = references["predictor"].unique()
    return {name: dict(zip(("ls", "color"), _look(name, names)[1:], strict=True)) for name in names}


def _drawn(references: pd.DataFrame) -> Any:
    """By name. An ideal learner at another noise rate is left to the tables."""
    is_variant = references["predictor"].astype(str).str.startswith(f"{IDEAL} at ")
    return references[~is_variant].groupby("predictor", sort=False)


def marks(panel: Any, references: pd.DataFrame, names: list[str]) -> Styles:
    """On the row of each run. Returns the legend's entries."""
    styles = {}
    for name, part in _drawn(references[references["reference_for"].isin(names)]):
        mark, _, colour = _look(name, references["predictor"])
        look = {"marker": mark, "color": colour, "ls": "", "markerfacecolor": "none"}
        styles[name] = look | {"markersize": 11 if name == CEILING else 5}
        rows = list(map(names.index, part["reference_for"]))
        panel.plot(style.estimates(part)[0], rows, **styles[name])
    return styles


def lines(panel: Any, references: pd.DataFrame, x: str, models: Styles) -> Styles:
    """A thin line each, in its run's colour if each run has its own, and level if it has no `x`."""
    styles = {}
    for name, of_name in _drawn(references):
        _, dash, colour = _look(name, references["predictor"])
        is_own = name in (IDEAL, UNTRAINED)
        colour = style.GREY if is_own or name == SELECTOR else colour
        styles[name] = {"ls": dash, "color": colour, "linewidth": 0.9}
        for _, part in of_name.groupby("label", sort=False):
            run = part["reference_for"].iloc[0]
            look = styles[name] | (
                {"color": models[run]["color"]} if is_own and run in models else {}
            )
            part = part[part["reference_for"] == run]
            if x not in part or part[x].isna().all():
                panel.axhline(style.estimates(part)[0, 0], **look)
            else:
                part = part.sort_values(x)
                panel.plot(part[x].to_numpy(float), style.estimates(part)[0], **look)
    return styles


def _in_panel(references: pd.DataFrame, by: str, value: Any) -> pd.DataFrame:
    return references[references[by].isna() | (references[by] == value)]


def dot_panels(results: pd.DataFrame, references: pd.DataFrame, by: str, label: str) -> Figure:
    """A panel for each value of `by`, and a row for each model."""
    names, styles = list(results["predictor"].unique()), {"measured": style.MEASURED}
    count = results[by].nunique()
    size = (3.6 if count <= 2 else 2.5, 0.8 + 0.24 * len(names))
    figure, axes = style.panels(count, 5, size, sharey=True)
    for panel, (value, part) in zip(axes, results.groupby(by, sort=False), strict=True):
        styles |= marks(panel, _in_panel(references, by, value), names)
        style.dots(panel, part, names)
        panel.set(title=value, xlabel=label)
    style.legend(figure, styles, results["published"].any())
    return figure


def curve_panels(
    results: pd.DataFrame, references: pd.DataFrame, by: str, x: str, x_label: str, y_label: str
) -> Figure:
    """A panel for each value of `by`, and a curve for each model."""
    models, styles = style.looks(results["predictor"]), Styles()
    figure, axes = style.panels(results[by].nunique(), size=(3.5, 2.9), sharey=True)
    for panel, (value, part) in zip(axes, results.groupby(by, sort=False), strict=True):
        style.curves(panel, part, x, models)
        styles |= lines(panel, _in_panel(references, by, value), x, models)
        panel.set(title=value, xlabel=x_label)
    for panel in axes[::4]:
        panel.set_ylabel(y_label)
    style.legend(figure, models | styles, results["published"].any())
    return figure
