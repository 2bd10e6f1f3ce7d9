"""The tables that a report opens with, as a terminal and a notebook show them."""

import shutil
from dataclasses import dataclass, replace

import pandas as pd
from jinja2 import Environment, PackageLoader, StrictUndefined

from icl_lab.report.findings import Findings
from icl_lab.report.main_results import opening_cases
from icl_lab.report.names import DisplayNames
from icl_lab.report.tables import Entry, ReportTable, main_table, study_tables
from icl_lab.report.verdicts import claim_tables

MAX_PRINTED_ROWS = 20
PIPE_SIZE = (120, 24)  # in characters, where the output is no terminal


@dataclass(frozen=True)
class AtAGlance:
    """A study's verdicts, if it has claims, and its main table, if it has results."""

    tables: list[ReportTable]
    caveat: str
    names: DisplayNames

    @classmethod
    def of(cls, findings: Findings) -> "AtAGlance":
        main = next(study_tables(findings), None)
        if not main and (experiment := next(iter(opening_cases(findings)), None)):
            main = main_table(findings, experiment)
        tables = list(filter(None, [_verdicts_table(findings), main]))
        return cls(tables, findings.study.plan.caveat, findings.names)

    def html(self) -> str:
        environment = Environment(
            loader=PackageLoader("icl_lab.report"), autoescape=True, undefined=StrictUndefined
        )
        environment.filters["named"] = self.names.plain
        template = environment.get_template("at_a_glance.html")
        return template.render(tables=self.tables, caveat=self.caveat)

    def text(self) -> str:
        return "\n\n".join(filter(None, [self.caveat, *map(self._as_text, self.tables)]))

    def _as_text(self, table: ReportTable) -> str:
        named, rows = self.names.plain, table.rows + table.references
        shown = replace(table, rows=rows[:MAX_PRINTED_ROWS], references=[])
        cells = pd.DataFrame(
            [list(map(_cell_text, entries)) for _, entries in shown.rows],
            [named(labels[0]) for labels, _ in shown.rows],
            list(map(named, table.columns)),
        )
        width = shutil.get_terminal_size(PIPE_SIZE).columns
        lines = [table.title, named(table.basis), cells.to_string(line_width=width)]
        if left_out := len(rows) - len(shown.rows):
            lines.append(f"... and {left_out} more in the report")
        return "\n".join(filter(None, [*lines, *shown.footnotes]))


def _cell_text(entry: Entry) -> str:
    details = "; ".join(filter(None, [entry.interval, entry.note]))
    return entry.value + entry.marks[0] + f" ({details})" * bool(details)


def _verdicts_table(findings: Findings) -> ReportTable | None:
    claims = claim_tables(findings)["claims"]
    rows = [
        (
            [", ".join(filter(None, [row.claim, row.variant]))],
            [Entry(row.verdict), Entry(row.ideal_verdict or "none")],
        )
        for row in claims.itertuples()
        if row.headline
    ]
    columns = ["verdict", "ideal learners"]
    return ReportTable("claims", "Claims", "", "", [""], columns, rows) if rows else None
