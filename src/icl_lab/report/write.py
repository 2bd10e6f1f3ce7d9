"""Writing a study's results, figures, tables and page into its folder."""

from collections import defaultdict
from collections.abc import Collection, Iterable
from concurrent.futures import Executor
from pathlib import Path

import pandas as pd
from matplotlib import rc_context

from icl_lab.report import page, text
from icl_lab.report.at_a_glance import AtAGlance
from icl_lab.report.drawing import (
    charts_of,
    figure_name,
    opening_drawings,
    overview_drawings,
    style_of,
)
from icl_lab.report.figures import style, training
from icl_lab.report.filter_checks import (
    empty_line_causes,
    refuse_ambiguous_cells,
    unmatched_values,
    unused_names,
)
from icl_lab.report.findings import Findings
from icl_lab.report.gaps import gaps_table
from icl_lab.report.latex import latex_table
from icl_lab.report.main_results import opening_cases
from icl_lab.report.rendering import ChartQueue, RenderedFigure, render_figures, warm_up
from icl_lab.report.stamp import PAGE, Report
from icl_lab.report.tables import (
    ReportTable,
    experiment_tables,
    gap_comparison_table,
    main_table,
    study_tables,
)
from icl_lab.report.unscored_answers import unscored_answer_cautions
from icl_lab.report.verdicts import claim_tables
from icl_lab.store import files
from icl_lab.studies.cautions import cautions
from icl_lab.studies.plan import Plan
from icl_lab.studies.study import Study
from icl_lab.studies.summaries import Summaries
from icl_lab.training.workers import worker_pool

EXPERIMENTS_FOR_A_HELPER = 6  # fewer take less time to draw than a process takes to start
TRAINING = ""  # the group of the validation curves, which is no experiment's name


def write_report(
    study: Study, cores: int = 1, summaries: Summaries | None = None, out: Path | None = None
) -> Report:
    """Write a study's CSV files, figures, LaTeX tables and page from its stored scores, into
    `out` or else the study's own folder. Up to `cores` processes draw the figures."""
    helpers = min(cores - 1, len(study.plan.analyses) // EXPERIMENTS_FOR_A_HELPER)
    if helpers < 1 or study.plan.code:  # a helper could not read a chart that holds users' code
        return _write(study, summaries or Summaries(), out or study.folder.path, None)
    with worker_pool(helpers, with_plugins=False) as pool:
        for _ in range(helpers):
            pool.submit(warm_up)
        return _write(study, summaries or Summaries(), out or study.folder.path, pool)


def _write(study: Study, summaries: Summaries, out: Path, helpers: Executor | None) -> Report:
    study.refuse_damaged_scores()
    findings, rc, names = Findings(study, summaries), style.settings(), list(study.plan.analyses)
    refuse_ambiguous_cells(findings)
    with rc_context(rc):
        queue = ChartQueue(style_of(findings), rc, helpers)
        for name in names:
            queue.add(name, charts_of(findings, name))
        queue.add(TRAINING, training.charts(findings))
    warnings = list(dict.fromkeys([*cautions(study), *unmatched_values(findings)]))
    warnings += [*unused_names(findings), *unscored_answer_cautions(findings)]
    empty = list(empty_line_causes(findings))
    if names or (out / "results.csv").exists():
        _write_csv_files(findings, out)
    cases = opening_cases(findings)
    opening = render_figures(opening_drawings(findings, cases), rc)
    overview = render_figures(overview_drawings(findings), rc)
    figures = defaultdict(list, queue.finish())
    # In this order, so that of two files with one name the user's keeps it.
    exports = _Exports(findings, out)
    shown_overview = exports.figures("overview", overview)
    own_tables = exports.tables(study_tables(findings))
    sections = [_section(findings, name, figures[name], exports) for name in names]
    first = _opening_section(sections, cases)
    html = page.render(
        findings,
        cautions=warnings + empty,
        overview=shown_overview,
        tables=own_tables,
        sections=sections,
        curves=exports.figures("training", figures[TRAINING]),
        gaps=exports.tables([gap_comparison_table(findings.gaps)] if overview else []),
        main_table=own_tables[0] if own_tables else first and first.main,
        opening=exports.figures("summary", opening) or (first.images[:1] if first else []),
    )
    files.write_bytes(out / PAGE, html.encode())
    exports.remove_stale()
    at_a_glance = AtAGlance.of(findings)
    return Report(warnings, empty, at_a_glance.text() if at_a_glance.tables else "")


def _write_csv_files(findings: Findings, out: Path) -> None:
    tables = {"results": findings.by_seed, **claim_tables(findings)}
    if findings.study.plan.published or (out / "gaps.csv").exists():
        tables["gaps"] = gaps_table(findings.gaps)
    for name, table in tables.items():
        # As objects, since `map` would turn whole numbers beside gaps into floats.
        cells = [list(map(text.spreadsheet_safe, row)) for row in table.itertuples(False)]
        safe = pd.DataFrame(cells, columns=table.columns, dtype=object)
        files.write_table(out / f"{name}.csv", safe)


def _section(
    findings: Findings, experiment: str, figures: list[RenderedFigure], exports: "_Exports"
) -> page.Section:
    analysis = findings.study.plan.analyses[experiment]
    missing = [f"{m.label}: {why}" for name, m, why in findings.missing if name == experiment]
    images = exports.figures(experiment, figures)
    tables = exports.tables(experiment_tables(findings, experiment))
    main = main_table(findings, experiment)
    exports.tables([main] if main else [])
    title = analysis.title or experiment
    return page.Section(
        experiment,
        title,
        analysis.about,
        _data_notes(findings.study.plan, experiment),
        images,
        main,
        tables,
        missing,
    )


def _data_notes(plan: Plan, experiment: str) -> list[str]:
    if datasets := plan.datasets(experiment):
        return list(dict.fromkeys(dataset.description for dataset in datasets))
    if tested_on := plan.tested_on(experiment):
        return [
            f"Tested on {tested_on}, in place of what each run trained on. A ceiling is that of "
            "the tested distribution, and an ideal learner that of the training distribution."
        ]
    return []


def _opening_section(
    sections: list[page.Section], with_cases: Collection[str]
) -> page.Section | None:
    """Return the first section with main results or, in a study of pictures alone, the first with a
    picture."""
    with_results = [section for section in sections if section.name in with_cases]
    return next(iter(with_results or [section for section in sections if section.images]), None)


class _Exports:
    """Writes the files in figures/ and tables/. It keeps a list of them, so that those of an
    earlier plan can be removed without touching any that the user has put there."""

    def __init__(self, findings: Findings, folder: Path) -> None:
        self.folder, self.caveat = folder, findings.study.plan.caveat
        self.names = findings.names
        self.written: list[str] = []

    def _write(self, subfolder: str, name: str, suffix: str, content: bytes) -> None:
        taken = set(map(str.casefold, self.written))  # as on Windows and macOS
        while (path := f"{subfolder}/{text.file_stem(name)}{suffix}").casefold() in taken:
            name += "-2"
        files.write_bytes(self.folder / path, content)
        self.written.append(path)

    def tables(self, tables: Iterable[ReportTable]) -> list[ReportTable]:
        tables = list(tables)
        for table in tables:
            latex = latex_table(table, self.caveat, self.names)
            self._write("tables", table.name, ".tex", latex.encode())
        return tables

    def figures(self, name: str, figures: list[RenderedFigure]) -> list[RenderedFigure]:
        for figure in figures:
            self._write("figures", figure_name(name, figure.suffix), ".pdf", figure.pdf)
        return figures

    def remove_stale(self) -> None:
        listing = self.folder / ".exports.json"
        stale = set(files.read_json(listing) if listing.exists() else ()) - set(self.written)
        for path in (*self.folder.glob("figures/*.pdf"), *self.folder.glob("tables/*.tex")):
            if path.relative_to(self.folder).as_posix() in stale:
                path.unlink()
        files.write_json(listing, self.written)
