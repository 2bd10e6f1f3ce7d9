"""Panels and their legend, at the size that they have in a paper."""

from collections.abc import Mapping, Sequence
from typing import Any

from matplotlib import rcParams
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from icl_lab.report.figures.style import Look, Style, character_inches, line_inches

NARROWEST_PANEL = 26  # characters


def panels(
    count: int, per_row: int = 3, height: float = 0, **shared: Any
) -> tuple[Figure, list[Any]]:
    """Make a figure of `count` panels, and return it with their axes. One panel is as wide as a
    paper's column, and several as two columns. `height` is that of a row, in inches."""
    columns = 2 if (count, per_row) == (4, 3) else min(count, per_row)
    return panels_in_groups([count], columns, height, **shared)


def panels_in_groups(
    counts: Sequence[int], columns: int, height: float = 0, **shared: Any
) -> tuple[Figure, list[Any]]:
    """Make a figure in which each group of panels starts a new row. `counts` are the groups'
    sizes."""
    is_used = [place < count for count in counts for place in range(count + -count % columns)]
    rows = len(is_used) // columns
    width, usual_height = rcParams["figure.figsize"]
    width = max(width * min(columns, 2), min(columns, 4) * NARROWEST_PANEL * character_inches())
    height = height or usual_height * (1 if columns < 3 and rows == 1 else 0.85)
    figure = Figure((width, height * rows), layout="constrained")
    every_place = figure.subplots(rows, columns, squeeze=False, **shared).flat
    for axes, used in zip(every_place, is_used, strict=True):
        if not used:
            axes.remove()
    return figure, list(figure.axes)


def panel_inches(axes: Any) -> tuple[float, float]:
    """Return the width and height of one panel with its labels."""
    rows, columns = axes.get_gridspec().get_geometry()
    return axes.figure.get_figwidth() / columns, axes.figure.get_figheight() / rows


def label(axes: Any, style: Style, title: str = "", x: str = "", y: str = "") -> None:
    """Set a panel's title and axis labels, wrapped to fit it."""
    width, height = panel_inches(axes)
    axes.set_title(style.text(title, 0.85 * width))
    axes.set(xlabel=style.text(x, 0.9 * width), ylabel=style.text(y, 0.85 * height))


def grow(figure: Figure, lines: float) -> None:
    """Make room for lines of text, so that the panels keep their size."""
    figure.set_figheight(figure.get_figheight() + lines * line_inches())


def grow_for_titles(all_axes: Sequence[Any]) -> None:
    """Make room for panels' titles of over two lines, as a long name gives."""
    lines = max(len(axes.get_title().splitlines()) for axes in all_axes)
    grow(all_axes[0].figure, all_axes[0].get_gridspec().nrows * max(0, lines - 2))


def legend(figure: Figure, style: Style, entries: Mapping[str, Look], note: str = "") -> None:
    """Add one legend under all the panels, with `note` as its title."""
    if not entries:
        return
    width = figure.get_figwidth()
    longest = max(len(style.names.plain(style.marked(name))) for name in entries)
    columns = max(1, int(width / (character_inches() * (longest + 6))))
    rows, note = -(-len(entries) // columns), style.text(note, width)
    labels = [style.text(style.marked(name), 0.85 * width) for name in entries]
    grow(figure, rows + sum(text.count("\n") for text in labels) + len(note.splitlines()))
    figure.legend(
        [Line2D([], [], **look) for look in entries.values()],
        labels,
        loc="outside lower center",
        ncols=-(-len(entries) // rows),
        columnspacing=1.2,
        title=note or None,
        title_fontsize="small",
    )
