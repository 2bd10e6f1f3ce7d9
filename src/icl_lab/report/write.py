"""Writing a study's results, figures, tables and page into its folder."""

import base64
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from icl_lab.report import page, text
from icl_lab.report.drawing import Saved, draw_experiments, figure_name, save, training_drawings
from icl_lab.report.figures import overview
from icl_lab.report.findings import Findings
from icl_lab.report.grids import Grid, experiment_grids, study_grids
from icl_lab.report.latex import latex_table
from icl_lab.report.picks import empty_lines, refuse_crowded_cells, unmatched_values
from icl_lab.report.verdicts import claim_tables
from icl_lab.store import files
from icl_lab.studies.cautions import cautions
from icl_lab.studies.study import Study
from icl_lab.studies.workers import worker_pool

EXPERIMENTS_A_PROCESS = 6  # fewer are drawn sooner than a process starts


@dataclass(frozen=True)
class Report:
    path: Path
    cautions: list[str]
    empty_lines: list[str]  # why a table lacks a row or a column


def write_report(study: Study, cores: int = 1) -> Report:
    study.refuse_damaged_scores()
    findings, exports = Findings(study), _Exports(study.folder.path, study.plan.caveat)
    refuse_crowded_cells(findings)
    warnings = list(dict.fromkeys([*cautions(study), *unmatched_values(findings)]))
    empty = list(empty_lines(findings))
    names = list(study.plan.analyses)
    shares = max(1, min(cores, len(names) // EXPERIMENTS_A_PROCESS))
    with worker_pool(shares) as pool:
        others = [pool.submit(draw_experiments, study, names[i::shares]) for i in range(1, shares)]
        if names or (study.folder.path / "results.csv").exists():
            for name, table in {"results": findings.by_seed, **claim_tables(findings)}.items():
                # As objects, since `map` would turn whole numbers beside gaps into floats.
                cells = [list(map(text.spreadsheet_safe, row)) for row in table.itertuples(False)]
                safe = pd.DataFrame(cells, columns=table.columns, dtype=object)
                files.write_table(study.folder.path / f"{name}.csv", safe)
        first = save(findings, overview.draw(findings))
        last = save(findings, training_drawings(findings))
        figures = draw_experiments(findings, names[::shares])
        for other in others:
            figures |= other.result()
    html = page.render(
        findings,
        cautions=warnings + empty,
        overview=exports.figures("overview", first),
        grids=exports.tables(study_grids(findings)),
        sections=[_section(findings, name, figures[name], exports) for name in names],
        curves=exports.figures("training", last),
    )
    path = study.folder.path / "report.html"
    files.write_bytes(path, html.encode())
    exports.remove_stale()
    return Report(path, warnings, empty)


def _section(
    findings: Findings, experiment: str, figures: list[Saved], exports: "_Exports"
) -> page.Section:
    analysis = findings.study.plan.analyses[experiment]
    missing = [f"{m.label}: {why}" for name, m, why in findings.missing if name == experiment]
    images = exports.figures(experiment, figures)
    grids = exports.tables(experiment_grids(findings, experiment))
    title, is_tabled = analysis.title or experiment, findings.of(experiment)["published"].any()
    return page.Section(title, analysis.about, images, grids, missing, is_tabled)


class _Exports:
    """The files in figures/ and tables/. A list of them is kept, so that those of an earlier
    plan can be removed without touching any that the user has put there."""

    def __init__(self, folder: Path, caveat: str) -> None:
        self.folder, self.caveat = folder, caveat
        self.written: list[str] = []

    def _write(self, subfolder: str, name: str, suffix: str, content: bytes) -> None:
        taken = set(map(str.casefold, self.written))  # as on Windows and macOS
        while (path := f"{subfolder}/{text.file_stem(name)}{suffix}").casefold() in taken:
            name += "-2"
        files.write_bytes(self.folder / path, content)
        self.written.append(path)

    def tables(self, grids: Iterable[Grid]) -> list[Grid]:
        grids = list(grids)
        for grid in grids:
            self._write("tables", grid.name, ".tex", latex_table(grid, self.caveat).encode())
        return grids

    def figures(self, name: str, figures: Iterable[Saved]) -> list[page.Image]:
        images = []
        for figure in figures:
            self._write("figures", figure_name(name, figure.suffix), ".pdf", figure.pdf)
            source = f"data:image/svg+xml;base64,{base64.b64encode(figure.svg).decode()}"
            images.append(page.Image(source, figure.caption, figure.inches))
        return images

    def remove_stale(self) -> None:
        listing = self.folder / ".exports.json"
        stale = set(files.read_json(listing) if listing.exists() else ()) - set(self.written)
        for path in (*self.folder.glob("figures/*.pdf"), *self.folder.glob("tables/*.tex")):
            if path.relative_to(self.folder).as_posix() in stale:
                path.unlink()
        files.write_json(listing, self.written)
