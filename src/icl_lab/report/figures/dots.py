"""A row for each model: its result with its interval, its references and the paper's value."""

from collections.abc import Callable
from typing import Any

import pandas as pd
from matplotlib.figure import Figure

from icl_lab.analyses.charts import Dots
from icl_lab.core.suites import CEILING
from icl_lab.report.figures import style
from icl_lab.report.figures.style import Styles


def draw(chart: Dots, marked: Callable[[str], str]) -> Figure:
    everything = pd.concat([panel.models for panel in chart.panels])
    names, entries = list(everything["predictor"].unique()), {"measured": style.MEASURED}
    size = (3.6 if len(chart.panels) <= 2 else 2.5, 0.8 + 0.24 * len(names))
    columns = 5 if len(chart.panels) == 5 else chart.columns
    figure, all_axes = style.panels(len(chart.panels), columns, size, sharey=True)
    for axes, panel in zip(all_axes, chart.panels, strict=True):
        if panel.references is not None:
            entries |= _reference_marks(axes, panel.references, names)
        results = panel.models
        rows = [names.index(name) for name in results["predictor"]]
        axes.errorbar(
            style.estimates(results)[0], rows, xerr=style.error_bars(results), **style.MEASURED
        )
        axes.plot(*style.published_points(rows, results)[::-1], color=style.GREY, **style.PUBLISHED)
        axes.set(title=panel.title, xlabel=style.value_label(panel), ylim=(len(names) - 0.5, -0.5))
        axes.set_yticks(range(len(names)), list(map(marked, names)))
        if panel.limits:
            axes.set_xlim(panel.limits)
    note = style.references_note(chart.panels)
    style.legend(figure, entries, style.has_published(everything), note)
    return figure


def _reference_marks(axes: Any, references: pd.DataFrame, names: list[str]) -> Styles:
    """On the row of each run, over a faint bar for its interval. Returns the legend's entries."""
    entries = {}
    for name, part in style.drawn_references(references[references["reference_for"].isin(names)]):
        mark, _, colour = style.reference_look(name, references["predictor"])
        look = {"marker": mark, "color": colour, "ls": "", "markerfacecolor": "none"}
        entries[name] = look | {"markersize": 11 if name == CEILING else 5}
        rows = list(map(names.index, part["reference_for"]))
        values, lows, highs = style.estimates(part)
        axes.hlines(rows, lows, highs, color=colour, alpha=0.15, linewidth=5, zorder=1)
        axes.plot(values, rows, **entries[name])
    return entries
