"""A row for each model: its result with its interval, its references and the paper's value."""

from collections.abc import Sequence
from typing import Any

import pandas as pd
from matplotlib import rcParams
from matplotlib.figure import Figure

from icl_lab.analyses.charts import Dots, Panel
from icl_lab.core.suites import CEILING
from icl_lab.report import text
from icl_lab.report.figures import layout, values
from icl_lab.report.figures.style import GREY, PUBLISHED, THE_PAPER, Look, Style, line_inches

NAME_INCHES = 1.7  # a longer name is broken into lines


def draw(chart: Dots, style: Style) -> Figure:
    names = list(
        dict.fromkeys(name for panel in chart.panels for name in panel.models["predictor"])
    )
    count, entries = len(chart.panels), dict[str, Look]()
    columns = count if count <= 5 else chart.columns
    figure, all_axes = layout.panels(count, columns, height(names, style), sharey=True)
    for axes, panel in zip(all_axes, chart.panels, strict=True):
        entries |= draw_panel(axes, panel, style, names)
    layout.legend(figure, style, entries, values.references_note(chart.panels))
    return figure


def height(names: Sequence[str], style: Style) -> float:
    """Return the inches of a panel in which every row has room for the longest name."""
    lines = 1 + max((label.count("\n") for label in _row_labels(names, style)), default=0)
    return line_inches() * (5 + (0.2 + 0.9 * lines) * len(names))


def _row_labels(names: Sequence[str], style: Style) -> list[str]:
    return [style.text(style.marked(name), NAME_INCHES) for name in names]


def draw_panel(axes: Any, panel: Panel, style: Style, names: list[str]) -> dict[str, Look]:
    """Draw one panel on `axes`, and return the legend's entries. The models need none, since their
    rows are named."""
    results, looks = panel.models, style.looks(names)
    rows = [names.index(name) for name in results["predictor"]]
    middles, lows, highs = values.estimates(results)
    colours = [looks[name]["color"] for name in results["predictor"]]
    axes.hlines(rows, lows, highs, colours, zorder=3)
    size = 0.7 * rcParams["lines.markersize"]
    for middle, row, colour in zip(middles, rows, colours, strict=True):
        label = style.text(names[row])
        axes.plot(middle, row, "o", color=colour, markersize=size, label=label, zorder=3)
    for middle, row, flag in zip(middles, rows, results["flag"], strict=True):
        if pd.isna(middle):
            place = {"transform": axes.get_yaxis_transform(), "ha": "right", "va": "center"}
            axes.text(0.98, row, text.in_place_of_a_number(flag), color=GREY, **place)
    entries = {}
    if panel.references is not None:
        entries = _reference_marks(axes, panel.references, style, names)
    if values.has_published(results):
        entries[THE_PAPER] = {"color": GREY, **PUBLISHED}
        points = values.published_points(rows, results)[::-1]
        axes.plot(*points, label=THE_PAPER, **entries[THE_PAPER])
    layout.label(axes, style, panel.title, values.value_label(panel))
    axes.set_yticks(range(len(names)), _row_labels(names, style))
    axes.set_ylim(len(names) - 0.5, -0.5)
    if panel.limits:
        axes.set_xlim(panel.limits)
    return entries


def _reference_marks(
    axes: Any, references: pd.DataFrame, style: Style, names: list[str]
) -> dict[str, Look]:
    """Mark each reference on its run's row, over a faint bar for its interval. Return the legend's
    entries."""
    entries = {}
    for name, part in values.drawn_references(references[references["reference_for"].isin(names)]):
        mark, _, colour = style.reference(name)
        look = {"marker": mark, "color": colour, "ls": "", "markerfacecolor": "none"}
        entries[name] = look | {"markersize": 10 if name == CEILING else 4.5}
        rows = list(map(names.index, part["reference_for"]))
        middles, lows, highs = values.estimates(part)
        axes.hlines(rows, lows, highs, color=colour, alpha=0.15, linewidth=5, zorder=1)
        axes.plot(middles, rows, label=style.text(name), **entries[name])
    return entries
