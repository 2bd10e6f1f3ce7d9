"""Choosing a report's figures, and drawing them."""

import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain

import numpy as np
from matplotlib import rc_context
from matplotlib.figure import Figure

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

MAX_PICTURED_STEPS = 6
OPENING_PANELS = 6


@dataclass(frozen=True)
class Drawing:
    """A matplotlib figure with its caption."""

    figure: Figure
    caption: str
    suffix: str = ""  # tells apart the drawings of one experiment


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


def style_of(findings: Findings) -> Style:
    """Return how a study's runs and references look. Call it under the rcParams to draw with."""
    plan, pooled = findings.study.plan, findings.pooled
    runs = list(dict.fromkeys(member.name for member in plan.members))
    together = [{member.name for member in plan.tested_by(name)} for name in plan.analyses]
    references = pooled["predictor"][pooled["reference_for"].notna()].unique()
    return Style(findings.names, runs, together, references, findings.marked, plan.caveat)


def draw_chart(chart: Chart, style: Style) -> Drawing:
    """Draw a chart as a figure, with its title and caption."""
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
    return Drawing(_with_caveat(figure, style), caption, chart.name)


def overview_drawings(findings: Findings) -> Iterator[Drawing]:
    """Yield the figure of published against measured values, if any such value is measured."""
    if measured := [gap for gap in findings.gaps if gap.result is not None]:
        style = style_of(findings)
        yield Drawing(_with_caveat(overview.draw(measured, style), style), overview.CAPTION)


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
        style = style_of(findings)
        yield Drawing(_with_caveat(opening.draw(parts, style), style), opening.CAPTION)


def all_figures(findings: Findings, panels: bool = False) -> dict[str, Figure]:
    """Return the report's figures by name. With `panels`, return instead each panel of the
    experiments and of training as a figure of its own, named FIGURE/PANEL."""
    charts = {name: charts_of(findings, name) for name in findings.study.plan.analyses}
    figures = {}
    with rc_context(settings()):
        parts = [] if panels else [("overview", overview_drawings(findings))]
        for name, some in [*charts.items(), ("training", training.charts(findings))]:
            shown = _panels_alone(some) if panels else some
            parts.append((name, map(partial(draw_chart, style=style_of(findings)), shown)))
        if not panels and "summary" not in charts:
            parts.append(("summary", opening_drawings(findings, opening_cases(findings))))
        for name, drawings in parts:
            for drawing in drawings:
                figures[figure_name(name, drawing.suffix)] = drawing.figure
    return figures


def _panels_alone(charts: Iterable[Chart]) -> Iterator[Chart]:
    for chart in charts:
        for name, single in single_panel_charts(chart):
            yield replace(single, name=f"{chart.name}/{name}")


def figure_name(experiment: str, suffix: str) -> str:
    return experiment + ("-" if suffix and not suffix.startswith("/") else "") + suffix


def _with_caveat(figure: Figure, style: Style) -> Figure:
    if style.caveat:
        words = style.text(style.caveat, 1.1 * figure.get_figwidth())
        figure.text(0, 1, words, color="#b91c1c", size="small", va="bottom")
    return figure
