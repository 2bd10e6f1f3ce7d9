"""Which figures a report has, and their bytes."""

import io
import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from matplotlib import rc_context
from matplotlib.figure import Figure
from matplotlib.transforms import Bbox

from icl_lab.report.figures import (
    accuracy,
    agreement,
    ambiguity,
    attention,
    by_category,
    context_length,
    error,
    exact_match,
    heads,
    identifiability,
    mixture,
    over_training,
    overview,
    patching,
    picture,
    probe,
    snapshots,
    style,
    task_map,
    training,
)
from icl_lab.report.figures.style import Drawing
from icl_lab.report.findings import Findings
from icl_lab.studies.study import Study

FIGURES: dict[str, Callable[[Findings, str], Iterable[Drawing]]] = {
    "accuracy": accuracy.draw,
    "agreement": agreement.draw,
    "ambiguity": ambiguity.draw,
    "attention": attention.draw,
    "context_length": context_length.draw,
    "decimal_places": exact_match.by_place,
    "error": error.draw,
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


@dataclass(frozen=True)
class Saved:
    suffix: str
    caption: str
    inches: float
    pdf: bytes
    svg: bytes


def draw_experiments(findings: Findings | Study, names: Sequence[str]) -> dict[str, list[Saved]]:
    """Another process is handed the study, which is far smaller than its findings."""
    findings = Findings(findings) if isinstance(findings, Study) else findings
    return {name: save(findings, _drawings(findings, name)) for name in names}


def _drawings(findings: Findings, experiment: str) -> Iterator[Drawing]:
    analysis = findings.study.plan.analyses[experiment]
    results = findings.first_scores if analysis.tests_models else findings.references
    if analysis.snapshots:
        yield from snapshots.draw(findings, experiment)
    elif len(results(experiment)):
        yield from FIGURES.get(analysis.kind, by_category.own)(findings, experiment)


def all_figures(findings: Findings) -> dict[str, Figure]:
    parts = [("overview", overview.draw(findings)), ("training", training.draw(findings))]
    parts[1:1] = [(name, _drawings(findings, name)) for name in findings.study.plan.analyses]
    with rc_context(style.RC):
        return {
            figure_name(name, drawing.suffix): _with_caveat(drawing.figure, findings)
            for name, drawings in parts
            for drawing in drawings
        }


def figure_name(experiment: str, suffix: str) -> str:
    return "-".join(filter(None, [experiment, suffix]))


def _with_caveat(figure: Figure, findings: Findings) -> Figure:
    if caveat := findings.study.plan.caveat:
        figure.text(0, 1, caveat, color="#b91c1c", size=7, va="bottom")
    return figure


def save(findings: Findings, drawings: Iterator[Drawing]) -> list[Saved]:
    """`drawings` are drawn only here, under the report's style."""
    saved = []
    with rc_context(style.RC), warnings.catch_warnings():
        # A name in a script that the font lacks is still whole in the page's text.
        warnings.filterwarnings("ignore", "Glyph .* missing")
        for drawing in drawings:
            figure = _with_caveat(drawing.figure, findings)
            box = _laid_out(figure)
            pdf = _as_bytes(figure, box, "pdf", CreationDate=None)
            svg = _as_bytes(figure, box, "svg", Date=None)
            saved.append(Saved(drawing.suffix, drawing.caption, figure.get_figwidth(), pdf, svg))
    return saved


def _laid_out(figure: Figure) -> Bbox:
    """Lay a figure out for good, and say what it covers. That is the slow part of saving it."""
    if engine := figure.get_layout_engine():
        engine.execute(figure)
        figure.set_layout_engine(None)
    return figure.get_tightbbox().padded(0.1)


def _as_bytes(figure: Figure, box: Bbox, kind: str, **metadata: Any) -> bytes:
    buffer = io.BytesIO()
    figure.savefig(buffer, format=kind, metadata=metadata, bbox_inches=box)
    return buffer.getvalue()
