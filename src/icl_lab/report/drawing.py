"""Which figures a report has, and their bytes."""

import io
import warnings
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from matplotlib import rc_context
from matplotlib.figure import Figure
from matplotlib.transforms import Bbox

from icl_lab.analyses.base import Analysis
from icl_lab.analyses.charts import (
    Chart,
    Clouds,
    Curves,
    Dots,
    Experiment,
    Heatmaps,
    Phases,
    over_training,
)
from icl_lab.report.figures import clouds, curves, dots, heatmaps, overview, phases, style, training
from icl_lab.report.figures.style import Drawing
from icl_lab.report.findings import Findings
from icl_lab.studies.study import Study

MOST_PICTURED_STEPS = 6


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


def charts_of(findings: Findings, experiment: str) -> Iterator[Chart]:
    for analysis, found in findings.experiments(experiment):
        if not (found.scores if analysis.tests_models else len(found.references)):
            continue
        if not analysis.snapshots or analysis.draws_its_steps:
            yield from analysis.charts(found)
        elif len(found.models):
            yield from over_training(found, analysis.conditions, analysis.curves_by)
        else:
            yield from _at_some_steps(analysis, found)


def _at_some_steps(analysis: Analysis, found: Experiment) -> Iterator[Chart]:
    """For an analysis that gives pictures and no numbers."""
    steps = sorted({step for scores in found.scores.values() for step in scores["step"].unique()})
    for index in np.unique(np.linspace(0, len(steps) - 1, MOST_PICTURED_STEPS).round().astype(int)):
        step = steps[index]
        at_step = {run: scores[scores["step"] == step] for run, scores in found.scores.items()}
        scores = {run: part for run, part in at_step.items() if len(part)}
        for chart in analysis.charts(replace(found, scores=scores)):
            title = ", ".join(filter(None, [chart.title, f"step {step:,}"]))
            yield replace(chart, name=figure_name(chart.name, f"step{step}"), title=title)


def drawn(findings: Findings, charts: Iterable[Chart]) -> Iterator[Drawing]:
    runs = list(dict.fromkeys(member.name for member in findings.study.plan.members))
    for chart in charts:
        match chart:
            case Curves():
                figure = curves.draw(chart, runs)
            case Dots():
                figure = dots.draw(chart, findings.marked)
            case Heatmaps():
                figure = heatmaps.draw(chart)
            case Phases():
                figure = phases.draw(chart)
            case Clouds():
                figure = clouds.draw(chart)
        if chart.title:
            figure.suptitle(chart.title, fontweight="bold", fontsize=10)
        notes = style.references_note(chart.panels) if isinstance(chart, Curves | Dots) else ""
        caption = " ".join([chart.caption, *(f"For {note}." for note in notes.splitlines())])
        yield Drawing(figure, caption, chart.name)


def _drawings(findings: Findings, experiment: str) -> Iterator[Drawing]:
    return drawn(findings, charts_of(findings, experiment))


def training_drawings(findings: Findings) -> Iterator[Drawing]:
    return drawn(findings, training.charts(findings))


def all_figures(findings: Findings) -> dict[str, Figure]:
    parts = [("overview", overview.draw(findings)), ("training", training_drawings(findings))]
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
