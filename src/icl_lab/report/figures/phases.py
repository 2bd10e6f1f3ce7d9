"""Phase diagrams: cells under two conditions, each in the colour of its phase's name."""

import numpy as np
import pandas as pd
from matplotlib.colors import to_rgba
from matplotlib.figure import Figure

from icl_lab.analyses.charts import Phases
from icl_lab.report.figures import layout
from icl_lab.report.figures.dots import NAME_INCHES
from icl_lab.report.figures.style import Style, line_inches
from icl_lab.report.text import plain

MAX_TICKS = 5
PALE = 0.4


def draw(chart: Phases, style: Style) -> Figure:
    cells = (name for grid in chart.grids for name in grid.names.to_numpy().flat)
    names = [name for name in dict.fromkeys(cells) if not pd.isna(name)]
    colours = {name: style.reference(name)[2] for name in names}  # as in the curves
    if len(set(colours.values())) < len(names):  # curves have dashes to tell them apart
        colours = {name: style.colours[i % len(style.colours)] for i, name in enumerate(names)}
    labels = [[style.text(row, NAME_INCHES) for row in grid.names.index] for grid in chart.grids]
    lines = 1 + max(label.count("\n") for of_grid in labels for label in of_grid)
    height = line_inches() * (5 + (0.2 + lines) * max(map(len, labels)))
    figure, all_axes = layout.panels(len(chart.grids), 2, height)
    for axes, grid, row_labels in zip(all_axes, chart.grids, labels, strict=True):
        image = np.zeros((*grid.names.shape, 4))
        for cell, name in np.ndenumerate(grid.names.to_numpy()):
            if name in colours:
                image[cell] = to_rgba(colours[name], PALE if grid.unsure.iloc[cell] else 1)
        axes.imshow(image, aspect="auto", origin="upper", interpolation="none")
        axes.grid(False)
        layout.label(axes, style, grid.title, chart.x_label, chart.y_label)
        axes.set_yticks(range(len(grid.names)), row_labels)
        columns = grid.names.columns
        ticks = range(len(columns) - 1, -1, -len(columns) // MAX_TICKS)
        axes.set_xticks(ticks, [plain(columns[tick]) for tick in ticks])
    entries = {name: {"color": colour, "linewidth": 7} for name, colour in colours.items()}
    layout.grow_for_titles(all_axes)
    layout.legend(figure, style, entries)
    return figure
