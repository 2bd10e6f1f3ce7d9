"""Every published number against its measurement, a panel for each table."""

import textwrap
from collections.abc import Iterator

import pandas as pd

from icl_lab.report.figures import style
from icl_lab.report.figures.style import Drawing
from icl_lab.report.findings import Findings


def draw(findings: Findings) -> Iterator[Drawing]:
    plan, by_table = findings.study.plan, {}
    for name, table in plan.tables.items():
        picks = [
            cell.pick(findings.pooled).assign(paper=plan.published[cell.id])
            for cell in table.cells()
            if cell.id in plan.published
        ]
        if any(map(len, picks)):
            by_table[name] = (table.title or name, pd.concat(p for p in picks if len(p)))
    if not by_table:
        return
    per_row = 4 if len(by_table) != 5 else 5
    figure, axes = style.panels(len(by_table), per_row, (2.6, 2.6))
    for panel, (title, results) in zip(axes, by_table.values(), strict=True):
        paper = results["paper"] * [metric.scale for metric in results["declared"]]
        values, lows, highs = style.estimates(results)
        low, high = min(paper.min(), lows.min()), max(paper.max(), highs.max())
        span = low - 0.08 * (high - low) - 0.2, high + 0.08 * (high - low) + 0.2
        panel.plot(span, span, color=style.GREY, linewidth=0.8)
        bars = style.error_bars(results)
        panel.errorbar(paper, values, bars, fmt="o", color=style.COLOURS[0], elinewidth=0.8)
        panel.set(xlim=span, ylim=span, xlabel="the paper (%)")
        panel.set_title(textwrap.fill(title, 34, max_lines=3, placeholder="…"), size=8.5)
    for panel in axes[::per_row]:
        panel.set_ylabel("measured (%)")
    yield Drawing(
        figure,
        "Each dot is one cell of a table, with its 95% interval. "
        "On the line, the measurement equals the paper's number.",
    )
