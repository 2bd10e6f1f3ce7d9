"""Writing a study's results, figures, tables and page into its folder."""

import base64
import io
import warnings
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

from matplotlib import rc_context
from matplotlib.figure import Figure

from icl_lab.report import page, text
from icl_lab.report.figures import (
    accuracy,
    agreement,
    ambiguity,
    attention,
    by_category,
    context_length,
    exact_match,
    heads,
    identifiability,
    mixture,
    over_training,
    overview,
    patching,
    picture,
    probe,
    style,
    task_map,
    training,
)
from icl_lab.report.figures.style import Drawing
from icl_lab.report.findings import Findings
from icl_lab.report.grids import Grid, experiment_grids, study_grids
from icl_lab.report.latex import latex_table
from icl_lab.report.verdicts import claim_tables
from icl_lab.store import files
from icl_lab.studies.study import Study

FIGURES: dict[str, Callable[[Findings, str], Iterable[Drawing]]] = {
    "accuracy": accuracy.draw,
    "agreement": agreement.draw,
    "ambiguity": ambiguity.draw,
    "attention": attention.draw,
    "context_length": context_length.draw,
    "exact_match": exact_match.draw,
    "head_groups": by_category.head_groups,
    "heads": heads.draw,
    "identifiability": identifiability.draw,
    "labels": by_category.labels,
    "mistakes": by_category.mistakes,
    "mixture": mixture.draw,
    "over_training": over_training.draw,
    "patching": patching.draw,
    "picture": picture.draw,
    "probe": probe.draw,
    "task_map": task_map.draw,
}


def write_report(study: Study) -> Path:
    findings, exports = Findings(study), _Exports(study.folder.path, study.plan.caveat)
    if study.plan.analyses or (study.folder.path / "results.csv").exists():
        for name, table in {"results": findings.by_seed, **claim_tables(findings)}.items():
            safe = table.astype(object).map(text.spreadsheet_safe)
            files.write_table(study.folder.path / f"{name}.csv", safe)
    with rc_context(style.RC), warnings.catch_warnings():
        # A name in a script that the font lacks is still whole in the page's text.
        warnings.filterwarnings("ignore", "Glyph .* missing")
        html = page.render(
            findings,
            overview=exports.figures("overview", overview.draw(findings)),
            grids=exports.tables(study_grids(findings)),
            sections=[_section(findings, name, exports) for name in study.plan.analyses],
            curves=exports.figures("training", training.draw(findings)),
        )
    path = study.folder.path / "report.html"
    files.write_bytes(path, html.encode())
    exports.remove_stale()
    return path


def _section(findings: Findings, experiment: str, exports: "_Exports") -> page.Section:
    plan = findings.study.plan
    analysis = plan.analyses[experiment]
    missing = [f"{m.label}: {why}" for name, m, why in findings.missing if name == experiment]
    has_scores = len(missing) < len(plan.tested_by(experiment))
    if not analysis.tests_models:
        has_scores = not findings.references(experiment).empty
    drawings = FIGURES[analysis.kind](findings, experiment) if has_scores else ()
    images = exports.figures(experiment, drawings)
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
        while (path := f"{subfolder}/{text.file_stem(name)}{suffix}") in self.written:
            name += "-2"
        files.write_bytes(self.folder / path, content)
        self.written.append(path)

    def tables(self, grids: Iterable[Grid]) -> list[Grid]:
        grids = list(grids)
        for grid in grids:
            self._write("tables", grid.name, ".tex", latex_table(grid, self.caveat).encode())
        return grids

    def figures(self, name: str, drawings: Iterable[Drawing]) -> list[page.Image]:
        images = []
        for drawing in drawings:
            figure = drawing.figure
            if self.caveat:
                figure.text(0, 1, self.caveat, color="#b91c1c", size=7, va="bottom")
            pdf = _as_bytes(figure, "pdf", CreationDate=None)
            self._write("figures", "-".join(filter(None, [name, drawing.suffix])), ".pdf", pdf)
            figure.set_layout_engine("none")  # once is enough, and it is the slow part
            svg = base64.b64encode(_as_bytes(figure, "svg", Date=None)).decode()
            source = f"data:image/svg+xml;base64,{svg}"
            images.append(page.Image(source, drawing.caption, figure.get_figwidth()))
        return images

    def remove_stale(self) -> None:
        listing = self.folder / ".exports.json"
        stale = set(files.read_json(listing) if listing.exists() else ()) - set(self.written)
        for path in (*self.folder.glob("figures/*.pdf"), *self.folder.glob("tables/*.tex")):
            if path.relative_to(self.folder).as_posix() in stale:
                path.unlink()
        files.write_json(listing, self.written)


def _as_bytes(figure: Figure, kind: str, **metadata: Any) -> bytes:
    buffer = io.BytesIO()
    figure.savefig(buffer, format=kind, metadata=metadata, bbox_inches="tight")
    return buffer.getvalue()
