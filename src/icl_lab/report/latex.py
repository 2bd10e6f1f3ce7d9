"""A table as LaTeX, for a paper of one's own. It needs the booktabs package, and no other.

A table that would overrun an article's page is cut into parts, each with the rows' labels.
"""

import textwrap
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from icl_lab.report.latex_text import latex, width_in_ems
from icl_lab.report.names import NO_NAMES, DisplayNames
from icl_lab.report.tables import Entry, ReportTable
from icl_lab.report.text import file_stem

# In points: a little under an article's text, at the table's sizes of type.
PAGE_WIDTH, PAGE_HEIGHT, COLUMN_GAP, LINE_HEIGHT = 340, 530, 8, 9.5
SMALL = r"\scriptsize "
EM = {"": 8.5, SMALL: 8.1}
CAPTION_LINE, CAPTION_HEIGHT, RULES_HEIGHT = 60, 12, 45  # the first in characters
LABELS_WIDTH, HEADING_WIDTH, NOTE_WIDTH = 190, 80, 90
FLOATS_AT_ONCE = 10  # LaTeX stops when too many tables wait for a page


@dataclass(frozen=True)
class _Cell:
    """A cell's LaTeX, with its estimated width in points."""

    lines: list[str]  # as LaTeX
    width: float
    paragraph: str = ""  # the text of all its lines, where LaTeX is left to break it

    def __str__(self) -> str:
        if self.paragraph:
            return rf"\parbox[t]{{{self.width:.1f}pt}}{{\raggedright {self.paragraph}\strut}}"
        if len(self.lines) == 1:
            return self.lines[0]
        stacked = r" \\ ".join(self.lines)
        return rf"\begin{{tabular}}[t]{{@{{}}r@{{}}}}{stacked}\end{{tabular}}"


def _wrapped(text: str, most: float, size: str = "") -> _Cell:
    """Break `text` into lines of at most `most` points."""
    for characters in range(max(len(text), 1), 0, -1):
        lines = textwrap.wrap(text, characters, break_on_hyphens=False) or [""]
        if (width := EM[size] * max(map(width_in_ems, lines))) <= most:
            break
    return _Cell([size + latex(line) for line in lines], width)


def _named(label: str, names: DisplayNames) -> _Cell | None:
    """Return the cell of a label that has maths, or else None. Maths is never broken, and its width
    is overestimated."""
    if not names.has_maths(label):
        return None
    return _Cell([names.latex(label)], 1.2 * EM[""] * width_in_ems(names.plain(label)))


def _label(text: str, room: float) -> _Cell:
    """Return the cell of a row's label. LaTeX breaks a long label itself: between words, or inside
    a word that is wider than `room`."""
    cell = _wrapped(text, room)
    if len(cell.lines) == 1:
        return cell
    words = [
        latex(word)
        if EM[""] * width_in_ems(word) <= room
        else r"\allowbreak{}".join(map(latex, word))
        for word in text.split()
    ]
    return _Cell(cell.lines, room, " ".join(words))


def _entry(entry: Entry, is_narrow: bool) -> _Cell:
    """Return the cell of a result. If `is_narrow`, the interval stands under the value, and not
    beside it."""
    parts = [_wrapped(entry.value + entry.marks[0], NOTE_WIDTH)]
    if entry.interval:
        bounds = f"[{entry.interval}]".replace(" to ", ", ")
        parts.append(_wrapped(bounds, PAGE_WIDTH, SMALL))
        if not is_narrow:
            value, interval = parts
            parts = [_Cell([f"{value} {{{interval}}}"], value.width + 3 + interval.width)]
    if entry.note:
        parts.append(_wrapped(f"({entry.note})", NOTE_WIDTH, SMALL))
    return _Cell([line for part in parts for line in part.lines], max(p.width for p in parts))


def _rows(table: ReportTable, names: DisplayNames, is_narrow: bool) -> list[list[_Cell]]:
    """Return the row of headings, and then the rows of the body."""
    body = table.rows + table.references
    values = [[_named(c, names) or _wrapped(names.plain(c), HEADING_WIDTH) for c in table.columns]]
    values += [[_entry(entry, is_narrow) for entry in entries] for _, entries in body]
    texts = [table.headings, *(labels for labels, _ in body)]
    ems = [  # a heading may take a line for each word
        max(map(width_in_ems, [*names.plain(heading).split(), *map(names.plain, column), ""]))
        for heading, *column in zip(*texts, strict=True)
    ]
    # The labels give way, down to half of their usual width, if the table is then in one piece.
    left = int(PAGE_WIDTH - sum(_widths(values)))
    rooms = _label_rooms(ems, left if is_narrow and left > LABELS_WIDTH / 2 else LABELS_WIDTH)
    labels = [
        [
            _named(text, names) or _label(names.plain(text), room)
            for text, room in zip(row, rooms, strict=True)
        ]
        for row in texts
    ]
    return [first + rest for first, rest in zip(labels, values, strict=True)]


def _label_rooms(ems: Sequence[float], together: int) -> list[float]:
    """Return the width of each column of labels. The widest are narrowed until all fit into
    `together` points."""
    for most in range(together, 0, -1):
        rooms = [min(EM[""] * width, most) for width in ems]
        if sum(room + COLUMN_GAP for room in rooms) <= together:
            break
    return rooms


def _widths(rows: list[list[_Cell]]) -> list[float]:
    return [COLUMN_GAP + max(cell.width for cell in column) for column in zip(*rows, strict=True)]


def _height(row: Sequence[_Cell]) -> float:
    return LINE_HEIGHT * max(len(cell.lines) for cell in row)


def _spans(sizes: Sequence[float], room: float) -> Iterator[slice]:
    """Split `sizes` into consecutive slices, each as long as fits `room`."""
    start = 0
    for end in range(1, len(sizes)):
        if sum(sizes[start : end + 1]) > room:
            yield slice(start, end)
            start = end
    yield slice(start, None)


def _sentence(words: str, names: DisplayNames) -> str:
    """Return `words` as LaTeX, ending in one full stop or in their own mark."""
    return names.latex(words.rstrip(".")) + ("" if words.endswith(("?", "!")) else ".")


def latex_table(table: ReportTable, caveat: str = "", names: DisplayNames = NO_NAMES) -> str:
    """Write a table as LaTeX. Its label is tab:NAME, and that of a second part tab:NAME:2."""
    parts = table.title, table.basis, *table.footnotes, *table.papers_footnotes, caveat
    caption = " ".join(_sentence(part, names) for part in parts if part)
    rows, labels = _rows(table, names, is_narrow=False), len(table.headings)
    if sum(_widths(rows)) > PAGE_WIDTH:
        rows = _rows(table, names, is_narrow=True)
    widths, tabulars = _widths(rows), []
    room = PAGE_HEIGHT - RULES_HEIGHT - CAPTION_HEIGHT * (1 + len(caption) // CAPTION_LINE)
    for columns in _spans(widths[labels:], PAGE_WIDTH - sum(widths[:labels])):
        head, *body = (row[:labels] + row[labels:][columns] for row in rows)
        for span in _spans(list(map(_height, body)), room - _height(head)):
            tabulars.append(_tabular(head, body[span], labels, len(table.rows) - span.start))

    lines = [r"% Needs \usepackage{booktabs}"]
    for number, tabular in enumerate(tabulars, 1):
        part = f" Part {number} of {len(tabulars)}." if len(tabulars) > 1 else ""
        lines += [
            r"\begin{table}",
            r"\centering\footnotesize\setlength{\tabcolsep}{4pt}",
            rf"\caption{{{caption}{part}}}",
            rf"\label{{tab:{file_stem(table.name)}{f':{number}' * (number > 1)}}}",
            *tabular,
            r"\end{table}",
        ]
        if number % FLOATS_AT_ONCE == 0:
            lines.append(r"\clearpage")
    return "\n".join(lines) + "\n"


def _tabular(
    head: list[_Cell], body: list[list[_Cell]], labels: int, first_reference: int
) -> list[str]:
    heading, *rows = (" & ".join(map(str, row)) + r" \\" for row in [head, *body])
    if 0 < first_reference < len(rows):
        rows.insert(first_reference, r"\midrule")
    return [
        rf"\begin{{tabular}}{{{'l' * labels}{'r' * (len(head) - labels)}}}",
        r"\toprule",
        heading,
        r"\midrule",
        *rows,
        r"\bottomrule",
        r"\end{tabular}",
    ]
