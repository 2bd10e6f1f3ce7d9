"""Phase diagrams: cells under two conditions, each in the colour of its phase's name."""

import numpy as np
import pandas as pd
from matplotlib.colors import to_rgba
from matplotlib.figure import Figure

from icl_lab.analyses.charts import Phases
from icl_lab.report.figures import style
from icl_lab.report.text import plain

MOST_TICKS = 6
PALE = 0.4


def draw(chart: Phases) -> Figure:
    cells = (name for grid in chart.grids for name in grid.names.to_numpy().flat)
    names = [name for name in dict.fromkeys(cells) if not pd.isna(name)]
    colours = {name: style.COLOURS[i % len(style.COLOURS)] for i, name in enumerate(names)}
    runs = max(len(grid.names) for grid in chart.grids)
    figure, all_axes = style.panels(len(chart.grids), 2, (4.2, 1 + 0.25 * runs))
    for axes, grid in zip(all_axes, chart.grids, strict=True):
        image = np.zeros((*grid.names.shape, 4))
        for cell, name in np.ndenumerate(grid.names.to_numpy()):
            if name in colours:
                image[cell] = to_rgba(colours[name], PALE if grid.unsure.iloc[cell] else 1)
        axes.imshow(image, aspect="auto", interpolation="none")
        axes.grid(False)
        axes.set(title=grid.title, xlabel=chart.x_label, ylabel=chart.y_label)
        axes.set_yticks(range(len(grid.names)), list(grid.names.index), size=8)
        columns = grid.names.columns
        ticks = range(len(columns) - 1, -1, -len(columns) // MOST_TICKS)
        axes.set_xticks(ticks, [plain(columns[tick]) for tick in ticks], size=8)
    style.legend(figure, {name: {"color": one, "linewidth": 7} for name, one in colours.items()})
    return figure
