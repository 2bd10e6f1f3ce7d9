"""Panels and their legend, at the size that they have in a paper."""

from collections.abc import Mapping
from typing import Any

from matplotlib import rcParams
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from icl_lab.report.figures.style import Look, Style, character_inches, line_inches

NARROWEST_PANEL = 26  # characters


def panels(
    count: int, per_row: int = 3, height: float = 0, **shared: Any
) -> tuple[Figure, list[Any]]:
    """One panel takes a paper's column, and several take two. `height` is a row's, in inches."""
    columns = 2 if (count, per_row) == (4, 3) else min(count, per_row)
    rows = -(-count // columns)
    width, usual_height = rcParams["figure.figsize"]
    width = max(width * min(columns, 2), min(columns, 4) * NARROWEST_PANEL * character_inches())
    height = height or usual_height * (1 if columns < 3 and rows == 1 else 0.85)
    figure = Figure((width, height * rows), layout="constrained")
    axes = list(figure.subplots(rows, columns, squeeze=False, **shared).flat)
    for spare in axes[count:]:
        spare.remove()
    return figure, axes[:count]


def panel_inches(axes: Any) -> tuple[float, float]:
    """The room for one panel with its labels."""
    rows, columns = axes.get_gridspec().get_geometry()
    return axes.figure.get_figwidth() / columns, axes.figure.get_figheight() / rows


def label(axes: Any, style: Style, title: str = "", x: str = "", y: str = "") -> None:
    width, height = panel_inches(axes)
    axes.set_title(style.text(title, 0.85 * width))
    axes.set(xlabel=style.text(x, 0.9 * width), ylabel=style.text(y, 0.85 * height))


def grow(figure: Figure, lines: float) -> None:
    """Make room for lines of text, so that the panels keep their size."""
    figure.set_figheight(figure.get_figheight() + lines * line_inches())


def legend(figure: Figure, style: Style, entries: Mapping[str, Look], note: str = "") -> None:
    if not entries:
        return
    width = figure.get_figwidth()
    longest = max(len(style.names.plain(style.marked(name))) for name in entries)
    columns = max(1, int(width / (character_inches() * (longest + 6))))
    rows, note = -(-len(entries) // columns), style.text(note, width)
    grow(figure, rows + len(note.splitlines()))
    figure.legend(
        [Line2D([], [], **look) for look in entries.values()],
        [style.text(style.marked(name), 0.85 * width) for name in entries],
        loc="outside lower center",
        ncols=-(-len(entries) // rows),
        columnspacing=1.2,
        title=note or None,
        title_fontsize="small",
    )
