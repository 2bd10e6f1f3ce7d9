"""Every published number against its measurement, on a row that is labelled with its cell."""

import textwrap
from itertools import groupby
from typing import Any

import pandas as pd
from matplotlib.figure import Figure

from icl_lab.report import text
from icl_lab.report.figures import layout, values
from icl_lab.report.figures.style import GREY, PUBLISHED, THE_PAPER, Look, Style, line_inches
from icl_lab.report.gaps import CAUSES, UNEXPLAINED, Gap

CAPTION = (
    "Each row is a cell of the paper's tables. The dot is the measurement, with its 95% interval, "
    "and the diamond is the published value. The number on the right is the gap between them, and "
    "a dot's colour says what it is put down to. A share is close within 3 percentage points."
)
LOOKS = {  # by cause. Their shapes differ too, for print
    "": (GREY, "o"),
    CAUSES["training"]: ("#0072b2", "s"),
    CAUSES["reading"]: ("#009e73", "^"),
    CAUSES["model"]: ("#cc79a7", "v"),
    UNEXPLAINED: ("#d55e00", "o"),
}
ONE_COLUMN = 16  # rows
LABELS_ROOM = 1.2  # times the usual width


def draw(gaps: list[Gap], style: Style) -> Figure:
    """Draw the `gaps`, which must all be measured. Percentages share one axis, and each other
    metric has its own."""
    by_unit: dict[str, list[Gap]] = {}
    for gap in gaps:
        metric = gap.result["declared"]
        by_unit.setdefault("%" if metric.is_fraction else metric.label, []).append(gap)
    parts = list(by_unit.items())
    if len(parts) == 1 and len(gaps) > ONE_COLUMN:
        half = -(-len(gaps) // 2)
        parts = [(parts[0][0], gaps[:half]), (parts[0][0], gaps[half:])]
    lines = max(len(some) + len({gap.table for gap in some}) for _, some in parts)
    height = line_inches() * (3 + 0.85 * lines)
    figure, all_axes = layout.panels(len(parts), 2, height, sharex=len(by_unit) == 1)
    figure.set_figwidth(LABELS_ROOM * figure.get_figwidth())
    figure.set_layout_engine("constrained", wspace=0.06)
    entries = {THE_PAPER: {"color": GREY, **PUBLISHED, "markersize": 4}}
    for axes, (unit, some) in zip(all_axes, parts, strict=True):
        rows = _labelled_rows(axes, some, style)
        middles, lows, highs = values.estimates(pd.DataFrame([gap.result for gap in some]))
        published = [gap.published * gap.result["declared"].scale for gap in some]
        colours = [LOOKS[gap.cause][0] for gap in some]
        axes.hlines(rows, published, middles, colours, alpha=0.25, linewidth=3)
        axes.hlines(rows, lows, highs, colours, linewidth=1)
        axes.plot(published, rows, label=THE_PAPER, **entries[THE_PAPER])
        for cause, (colour, marker) in LOOKS.items():
            if own := [i for i, gap in enumerate(some) if gap.cause == cause]:
                look: Look = {"color": colour, "marker": marker, "markersize": 3.5, "ls": ""}
                name = {"": "close", UNEXPLAINED: UNEXPLAINED}.get(cause, f"due to {cause}")
                axes.plot(middles[own], [rows[i] for i in own], label=name, **look)
                entries[name] = look
        axes.set(xlabel=style.text(unit), ylim=(lines - 0.5, -0.7))
    layout.legend(figure, style, entries)
    return figure


def _labelled_rows(axes: Any, gaps: list[Gap], style: Style) -> list[int]:
    """Label a row for each gap, under its table's title up to any colon. Return the rows'
    positions."""
    rows, row = [], 0
    place = {"transform": axes.get_yaxis_transform(), "ha": "right", "va": "center"}
    for title, cells in groupby(gaps, lambda gap: gap.table):
        short = textwrap.shorten(title.partition(":")[0], 30, placeholder="…")
        axes.text(-0.02, row, style.text(short), weight="bold", size="small", **place)
        for gap in cells:
            rows.append(row := row + 1)
            # As plain text, since a hundred ticks take far longer to draw.
            marked = gap.label + " †" * bool(gap.result["flag"]) + " ‡" * bool(gap.warning)
            axes.text(-0.02, row, style.text(marked), size="small", **place)
            size = text.number(gap.size, gap.result["declared"], "+")
            axes.text(1.02, row, size, size="small", **place | {"ha": "left"})
        row += 1
    axes.set_yticks([])
    axes.hlines(rows, 0, 1, GREY, transform=place["transform"], alpha=0.15, linewidth=0.5)
    return rows
