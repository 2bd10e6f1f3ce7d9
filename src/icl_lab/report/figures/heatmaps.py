"""Values under two conditions, as coloured cells."""

from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle

from icl_lab.analyses.charts import Grid, Heatmaps
from icl_lab.report.figures import style
from icl_lab.report.text import plain

MOST_NUMBERED = 28  # cells on a side, beyond which numbers do not fit
IN_CELL: dict[str, Any] = {"size": 7, "ha": "center", "va": "center", "in_layout": False}


def draw(chart: Heatmaps) -> Figure:
    down, across = np.max([grid.values.shape for grid in chart.grids], axis=0)
    has_numbers = chart.numbers and max(down, across) <= MOST_NUMBERED
    has_axes = bool(chart.x_label)
    size = (2.2, 2.2) if has_axes else (1.35, 1.35)
    if has_numbers:
        size = (max(2.6, 0.5 + 0.32 * across), 0.9 + 0.23 * down)
    figure, all_axes = style.panels(len(chart.grids), chart.columns, size)
    for index, (axes, grid) in enumerate(zip(all_axes, chart.grids, strict=True)):
        low, high = grid.limits
        colours = colormaps["RdBu_r" if low < 0 else "Blues"].with_extremes(bad="#e5e7eb")
        values = grid.values.to_numpy(float)
        image = axes.imshow(
            values, colours, vmin=low, vmax=high, aspect="auto", interpolation="none"
        )
        axes.grid(False)
        axes.set_title(grid.title, size=9 if has_axes else 7)
        axes.set(xticks=[], yticks=[], xlabel=chart.x_label)
        if has_axes:
            has_names = isinstance(grid.values.index[0], str)  # a gap in those cannot be guessed
            _ticks(axes, grid, MOST_NUMBERED if has_numbers or has_names else 5)
            axes.set_ylabel("" if index % chart.columns else chart.y_label)
        if has_numbers:
            _numbers(axes, grid)
        for row, column in np.argwhere(grid.framed) if grid.framed is not None else ():
            corner = column - 0.45, row - 0.45
            axes.add_artist(Rectangle(corner, 0.9, 0.9, fill=False, color=style.COLOURS[1]))
    if chart.colour_label:
        rows = -(-len(all_axes) // chart.columns)
        figure.colorbar(image, ax=all_axes, label=chart.colour_label, shrink=0.8 / rows)
    return figure


def _ticks(axes: Any, grid: Grid, most: int) -> None:
    for axis, labels in ((axes.xaxis, grid.values.columns), (axes.yaxis, grid.values.index)):
        places = range(0, len(labels), -(-len(labels) // most))
        axis.set_ticks(places, [plain(labels[place]) for place in places], size=7)


def _numbers(axes: Any, grid: Grid) -> None:
    high = grid.limits[1]
    for (row, column), value in np.ndenumerate(grid.values.to_numpy(float)):
        decimals = 0 if high >= 100 or abs(value) >= 9.95 else 1 if high >= 3 else 2
        colour = "white" if abs(value) > 0.6 * high else "black"
        if grid.faint is not None and grid.faint.iloc[row, column]:
            colour = "#9ca3af"
        label = "–" if np.isnan(value) else f"{value:z.{decimals}f}"
        axes.text(column, row, label, color=colour, **IN_CELL)
