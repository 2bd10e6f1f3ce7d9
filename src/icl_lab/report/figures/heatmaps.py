"""Values under two conditions, as coloured cells."""

import math
from itertools import groupby
from typing import Any

import numpy as np
from matplotlib import colormaps, rcParams
from matplotlib.colors import LogNorm, Normalize
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle

from icl_lab.analyses.charts import Heatmap, Heatmaps
from icl_lab.report.figures import layout
from icl_lab.report.figures.style import COLOURS, Style, character_inches, line_inches
from icl_lab.report.text import plain

MAX_NUMBERED = 16  # cells on a side, beyond which numbers do not fit
MAX_ACROSS_A_PAGE = 5  # panels. With more, the figure grows wider than the page
IN_CELL: dict[str, Any] = {"size": "small", "ha": "center", "va": "center", "in_layout": False}
LUMINANCE = (0.3, 0.59, 0.11)


def draw(chart: Heatmaps, style: Style) -> Figure:
    down, across = np.max([grid.values.shape for grid in chart.grids], axis=0)
    has_numbers = chart.numbers and max(down, across) <= MAX_NUMBERED
    has_names = any(isinstance(grid.values.index[0], str) for grid in chart.grids)
    names_all = has_numbers or has_names  # a reader cannot interpolate between names
    characters = across * (4 + chart.grids[0].log if has_numbers else 1.8 if has_names else 0) + 8
    page = 2 * rcParams["figure.figsize"][0]
    groups = [len(list(grids)) for _, grids in groupby(chart.grids, lambda grid: grid.group)]
    fitting = max(1, int(page / (characters * character_inches())))
    if chart.grids[0].group:  # each is one row, however wide the figure gets
        columns = max(groups)
    else:
        columns = _even_rows(len(chart.grids), min(chart.columns, fitting))
    on_a_page = min(columns, fitting, MAX_ACROSS_A_PAGE)
    side = page / on_a_page
    height = line_inches() * (5 + down) if has_numbers else min(0.42 * page, side)
    figure, all_axes = layout.panels_in_groups(groups, columns, height)
    if columns > on_a_page:
        figure.set_figwidth(columns * side)
    for axes, grid in zip(all_axes, chart.grids, strict=True):
        low, high = grid.limits
        colours = colormaps["RdBu_r" if low < 0 else rcParams["image.cmap"]]
        image = axes.imshow(
            grid.values.to_numpy(float),
            colours.with_extremes(bad="#e5e7eb"),
            LogNorm(low, high, clip=True) if grid.log else Normalize(low, high),
            aspect="auto",
            origin="upper",
            interpolation="none",
        )
        axes.grid(False)
        y_label = chart.y_label if axes.get_subplotspec().is_first_col() else ""
        layout.label(axes, style, grid.title, chart.x_label, y_label)
        _ticks(axes, grid, style, 30 if names_all else 5)
        if has_numbers:
            _numbers(axes, grid, image)
        for row, column in np.argwhere(grid.framed) if grid.framed is not None else ():
            corner = column - 0.45, row - 0.45
            axes.add_artist(Rectangle(corner, 0.9, 0.9, fill=False, color=COLOURS[1]))
    layout.grow_for_titles(all_axes)
    if chart.colour_label:
        shrink = 0.8 * height / figure.get_figheight()
        figure.colorbar(image, ax=all_axes, label=style.text(chart.colour_label), shrink=shrink)
    return figure


def _even_rows(panels: int, most: int) -> int:
    """Return the columns that spread `panels` evenly over as few rows as `most` to a row allows."""
    rows = math.ceil(panels / most)
    return math.ceil(panels / rows)


def _ticks(axes: Any, grid: Heatmap, style: Style, most: int) -> None:
    for axis, labels in ((axes.xaxis, grid.values.columns), (axes.yaxis, grid.values.index)):
        places = range(0, len(labels), -(-len(labels) // most))
        texts = [style.text(plain(labels[place])) for place in places]
        room = (layout.panel_inches(axes)[0] - 0.7) / character_inches()
        is_crowded = axis is axes.xaxis and len(texts) * (0.8 * max(map(len, texts)) + 0.3) > room
        axis.set_ticks(places, texts, size="small", rotation=90 if is_crowded else 0)
    axes.minorticks_off()


def _numbers(axes: Any, grid: Heatmap, image: Any) -> None:
    """Write each cell's value in it, in a colour that stands out from the cell's."""
    high, cells = grid.limits[1], grid.values.to_numpy(float)
    is_dark = image.to_rgba(cells)[..., :3] @ LUMINANCE < 0.5
    for (row, column), value in np.ndenumerate(cells):
        decimals = 0 if high >= 100 or abs(value) >= 9.95 else 1 if high >= 3 else 2
        if grid.log:
            decimals = 3 if value < 0.0995 else 2 if value < 9.95 else 0
        colour = "white" if is_dark[row, column] else "black"
        if grid.faint is not None and grid.faint.iloc[row, column]:
            colour = "#c4c9d1" if is_dark[row, column] else "#6b7280"
        label = "–" if np.isnan(value) else f"{value:z.{decimals}f}"
        axes.text(column, row, label, color=colour, **IN_CELL)
