"""A table as LaTeX, for a paper of one's own. It needs the booktabs package."""

from icl_lab.report.grids import Entry, Grid
from icl_lab.report.text import latex


def _cell(entry: Entry) -> str:
    lines = [latex(entry.value + entry.marks[0])]
    if entry.interval:
        lines[0] += rf" {{\scriptsize {latex(f'[{entry.interval}]'.replace(' to ', ', '))}}}"
    if entry.published:
        lines.append(rf"\scriptsize\itshape paper: {latex(entry.published + entry.marks[1])}")
    lines += [rf"\tiny {latex(reference)}" for reference in entry.references]
    if entry.note:
        lines.append(rf"\scriptsize {latex(entry.note)}")
    if len(lines) == 1:
        return lines[0]
    return r"\begin{tabular}[t]{@{}r@{}}" + r" \\ ".join(lines) + r"\end{tabular}"


def latex_table(grid: Grid, caveat: str) -> str:
    parts = grid.title, grid.basis, *grid.footnotes, caveat
    caption = ". ".join(part.rstrip(".") for part in parts if part)
    head = [latex(heading) for heading in (*grid.headings, *grid.columns)]
    body = [[*map(latex, labels), *map(_cell, entries)] for labels, entries in grid.rows]
    lines = [
        r"% Needs \usepackage{booktabs}",
        r"\begin{table}",
        r"\centering\footnotesize\setlength{\tabcolsep}{4pt}",
        rf"\caption{{{latex(caption)}.}}",
        rf"\begin{{tabular}}{{{'l' * len(grid.headings)}{'r' * len(grid.columns)}}}",
        r"\toprule",
        " & ".join(head) + r" \\",
        r"\midrule",
        *(" & ".join(row) + r" \\" for row in body),
        r"\bottomrule",
        r"\end{tabular}",
        r"\end{table}",
    ]
    return "\n".join(lines) + "\n"
