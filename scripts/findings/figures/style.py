"""What the manual's figures share."""

from matplotlib.axes import Axes
from matplotlib.figure import Figure

BLUE, ORANGE, GREEN, PURPLE, GREY = "#0072b2", "#d55e00", "#009e73", "#cc79a7", "#6b7280"


def new_panels(
    count: int, size: tuple[float, float] = (9, 3.1), dpi: int = 130
) -> tuple[Figure, list[Axes]]:
    figure = Figure(figsize=size, dpi=dpi, layout="constrained")
    panels = list(figure.subplots(1, count, squeeze=False)[0])
    for axes in panels:
        axes.spines[["top", "right"]].set_visible(False)
    return figure, panels


def with_legend_on_top(figure: Figure, columns: int) -> Figure:
    """Give `figure` one legend for all its panels, with each label once."""
    entries = {}
    for axes in figure.axes:
        handles, labels = axes.get_legend_handles_labels()
        entries |= dict(zip(labels, handles, strict=True))
    look = {"loc": "outside upper center", "ncols": columns, "frameon": False}
    figure.legend(entries.values(), entries, **look)
    return figure
