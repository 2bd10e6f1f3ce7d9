"""Choosing a report's figures, drawing them, and rendering them as PDF and SVG."""

import io
import re
import warnings
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import chain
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
    Panel,
    Phases,
    over_training,
    single_panel_charts,
)
from icl_lab.report import svg
from icl_lab.report.figures import (
    clouds,
    curves,
    dots,
    heatmaps,
    layout,
    opening,
    overview,
    phases,
    training,
    values,
)
from icl_lab.report.figures.style import Style, settings
from icl_lab.report.findings import Findings
from icl_lab.report.main_results import Case, opening_cases
from icl_lab.report.sweeps import sweep_heatmaps
from icl_lab.studies import stopped_seeds
from icl_lab.studies.study import Study

MAX_PICTURED_STEPS = 6
OPENING_PANELS = 6


@dataclass(frozen=True)
class Drawing:
    """A matplotlib figure with its caption."""

    figure: Figure
    caption: str
    suffix: str = ""  # tells apart the drawings of one experiment


@dataclass(frozen=True)
class RenderedFigure:
    """A figure as a PDF for export, and as an SVG for the page."""

    suffix: str
    caption: str
    inches: float
    pdf: bytes
    source: str  # a data URL
    words: str  # all the text in the figure


def draw_experiments(
    findings: Findings | Study, names: Sequence[str], rc: Mapping[Any, Any]
) -> dict[str, list[RenderedFigure]]:
    """Draw and render the figures of the named experiments, with the rcParams `rc`.

    A worker process is handed the study, which is far smaller than its findings. It needs `rc`
    since it would not know of a style that was set in Python.
    """
    findings = Findings(findings) if isinstance(findings, Study) else findings
    return {
        name: render_figures(findings, draw_charts(findings, charts_of(findings, name)), rc)
        for name in names
    }


def charts_of(findings: Findings, experiment: str) -> Iterator[Chart]:
    """Yield an experiment's charts. Their captions name any `data` that it tests on."""
    tested_on = findings.study.plan.tested_on(experiment)
    preface = f"Tested on {tested_on}. " if tested_on else ""
    is_over_steps = findings.study.plan.analyses[experiment].snapshots
    end = stopped_seeds.caption(findings.study.plan.tested_by(experiment)) if is_over_steps else ""
    for chart in chain(sweep_heatmaps(findings, experiment), _charts_by_form(findings, experiment)):
        yield replace(chart, caption=preface + chart.caption + end)


def _charts_by_form(findings: Findings, experiment: str) -> Iterator[Chart]:
    for analysis, results in findings.experiments(experiment):
        if not results.scores and results.models.empty:
            continue
        if not analysis.snapshots or analysis.needs.snapshots:
            yield from analysis.charts(results)
        elif len(results.models):
            yield from over_training(results, analysis.conditions, analysis.curves_by)
        else:
            yield from _at_some_steps(analysis, results)


def _at_some_steps(analysis: Analysis, results: Experiment) -> Iterator[Chart]:
    """Yield the charts at a few of the snapshots, for an analysis that gives pictures and no
    numbers."""
    steps = sorted({step for scores in results.scores.values() for step in scores["step"].unique()})
    for index in np.unique(np.linspace(0, len(steps) - 1, MAX_PICTURED_STEPS).round().astype(int)):
        step = steps[index]
        at_step = {run: scores[scores["step"] == step] for run, scores in results.scores.items()}
        scores = {run: part for run, part in at_step.items() if len(part)}
        for chart in analysis.charts(replace(results, scores=scores)):
            title = ", ".join(filter(None, [chart.title, f"step {step:,}"]))
            name = "-".join(filter(None, [chart.name, f"step{step}"]))
            yield replace(chart, name=name, title=title)


def _style(findings: Findings) -> Style:
    plan, pooled = findings.study.plan, findings.pooled
    runs = list(dict.fromkeys(member.name for member in plan.members))
    together = [{member.name for member in plan.tested_by(name)} for name in plan.analyses]
    references = pooled["predictor"][pooled["reference_for"].notna()].unique()
    return Style(findings.names, runs, together, references, findings.marked)


def draw_charts(findings: Findings, charts: Iterable[Chart]) -> Iterator[Drawing]:
    """Draw each chart as a figure, with its title and caption."""
    style = _style(findings)
    for chart in charts:
        match chart:
            case Curves():
                figure = curves.draw(chart, style)
            case Dots():
                figure = dots.draw(chart, style)
            case Heatmaps():
                figure = heatmaps.draw(chart, style)
            case Phases():
                figure = phases.draw(chart, style)
            case Clouds():
                figure = clouds.draw(chart, style)
        if chart.title:
            title = style.text(chart.title, 0.85 * figure.get_figwidth())
            figure.suptitle(title, fontweight="bold", fontsize="medium")
            layout.grow(figure, len(title.splitlines()))
        notes = values.references_note(chart.panels) if isinstance(chart, Curves | Dots) else ""
        caption = " ".join([chart.caption, *(f"For {note}." for note in notes.splitlines())])
        yield Drawing(figure, caption, chart.name)


def overview_drawings(findings: Findings) -> Iterator[Drawing]:
    """Yield the figure of published against measured values, if any such value is measured."""
    if measured := [gap for gap in findings.gaps if gap.result is not None]:
        yield Drawing(overview.draw(measured, _style(findings)), overview.CAPTION)


def opening_drawings(
    findings: Findings, cases_by_name: Mapping[str, list[Case]]
) -> Iterator[Drawing]:
    """Yield the figure of several experiments' main results. A study of one experiment has none,
    and opens with that experiment's own figure."""
    parts: list[tuple[Curves | Dots, Panel]] = []
    for name, unordered in cases_by_name.items() if len(cases_by_name) > 1 else ():
        experiment = findings.study.plan.analyses[name]
        charts = [chart for chart in charts_of(findings, name) if isinstance(chart, Curves | Dots)]
        cases = sorted(unordered, key=lambda case: case.conditions.get("split") == "validation")
        # Where room is short, tests come before validation.
        for case in cases[: OPENING_PANELS // len(cases_by_name)]:
            showing = (
                (chart, panel)
                for chart in charts
                for panel in chart.panels
                if case.results.index[0] in panel.models.index
            )
            if part := next(showing, None):
                chart, panel = part
                title = experiment.title or name
                if panel.title.casefold() not in re.findall(r"\w+", title.casefold()):
                    title = f"{title}\n{panel.title}".strip()
                parts.append((chart, replace(panel, title=title)))
    if parts:
        yield Drawing(opening.draw(parts, _style(findings)), opening.CAPTION)


def all_figures(findings: Findings, panels: bool = False) -> dict[str, Figure]:
    """Return the report's figures by name. With `panels`, return instead each panel of the
    experiments and of training as a figure of its own, named FIGURE/PANEL."""
    charts = {name: charts_of(findings, name) for name in findings.study.plan.analyses}
    figures = {}
    with rc_context(settings()):
        parts = [] if panels else [("overview", overview_drawings(findings))]
        for name, some in [*charts.items(), ("training", training.charts(findings))]:
            parts.append((name, draw_charts(findings, _panels_alone(some) if panels else some)))
        if not panels and "summary" not in charts:
            parts.append(("summary", opening_drawings(findings, opening_cases(findings))))
        for name, drawings in parts:
            for drawing in drawings:
                figures[figure_name(name, drawing.suffix)] = _with_caveat(drawing.figure, findings)
    return figures


def _panels_alone(charts: Iterable[Chart]) -> Iterator[Chart]:
    for chart in charts:
        for name, single in single_panel_charts(chart):
            yield replace(single, name=f"{chart.name}/{name}")


def figure_name(experiment: str, suffix: str) -> str:
    return experiment + ("-" if suffix and not suffix.startswith("/") else "") + suffix


def _with_caveat(figure: Figure, findings: Findings) -> Figure:
    if caveat := findings.study.plan.caveat:
        words = Style(findings.names).text(caveat, 1.1 * figure.get_figwidth())
        figure.text(0, 1, words, color="#b91c1c", size="small", va="bottom")
    return figure


def render_figures(
    findings: Findings, drawings: Iterator[Drawing], rc: Mapping[Any, Any]
) -> list[RenderedFigure]:
    """Render `drawings` with the rcParams `rc`. They are a lazy iterator, so they are drawn under
    `rc` too."""
    saved = []
    with rc_context(dict(rc)), warnings.catch_warnings():
        # A name in a script that the font lacks is still whole in the page's text.
        warnings.filterwarnings("ignore", "Glyph .* missing")
        for drawing in drawings:
            figure = _with_caveat(drawing.figure, findings)
            box = _laid_out(figure)
            pdf = _as_bytes(figure, box, "pdf", CreationDate=None)
            image = _as_bytes(figure, box, "svg", Date=None).decode()
            shown = svg.data_url(image), svg.words(image)
            saved.append(RenderedFigure(drawing.suffix, drawing.caption, box.width, pdf, *shown))
    return saved


def _laid_out(figure: Figure) -> Bbox:
    """Fix a figure's layout and return its bounding box. That is the slow part of rendering, so it
    is done once for both formats."""
    if engine := figure.get_layout_engine():
        engine.execute(figure)
        figure.set_layout_engine(None)
    return figure.get_tightbbox().padded(0.03)


def _as_bytes(figure: Figure, box: Bbox, kind: str, **metadata: Any) -> bytes:
    buffer = io.BytesIO()
    figure.savefig(buffer, format=kind, metadata=metadata, bbox_inches=box)
    return buffer.getvalue()
