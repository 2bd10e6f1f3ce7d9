"""Results against a number: a curve for each model in the band of its interval, and a thin line
in a fainter band for each reference."""

from collections.abc import Sequence
from typing import Any

import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from icl_lab.analyses.charts import Curves, Panel
from icl_lab.analyses.references import RANDOM_WEIGHTS, UNTRAINED
from icl_lab.core.suites import IDEAL, SELECTOR, THE_THREE
from icl_lab.report.figures import style
from icl_lab.report.figures.style import Styles
from icl_lab.report.text import plain

MOST_TICKS = 9


def draw(chart: Curves, runs: Sequence[str]) -> Figure:
    everything = pd.concat([panel.models for panel in chart.panels])
    models, others = style.looks(everything["predictor"], runs), Styles()
    columns = min(chart.columns, len(chart.panels))
    size = (3.5, 2.9) if len(chart.panels) <= 2 else (2.9, 2.4)
    figure, axes = style.panels(len(chart.panels), columns, size)
    by_label: dict[str, list[tuple[Any, Panel]]] = {}
    for index, (panel_axes, panel) in enumerate(zip(axes, chart.panels, strict=True)):
        _curves(panel_axes, panel.models, chart.x, models)
        if panel.references is not None:
            others |= _reference_lines(panel_axes, panel.references, chart.x, models)
        places = sorted(panel.models[chart.x].dropna().unique())
        _x_axis(panel_axes, chart, places)
        if chart.shaded and places[-1] > chart.shaded[0]:
            panel_axes.axvspan(chart.shaded[0], places[-1], color="#f3f4f6", zorder=0)
            others[chart.shaded[1]] = {"color": "#e5e7eb", "linewidth": 7}
        label = style.value_label(panel)
        is_first = index % columns == 0 or label != style.value_label(chart.panels[index - 1])
        panel_axes.set(title=panel.title, ylabel=label if is_first else "")
        by_label.setdefault(label, []).append((panel_axes, panel))
    for alike in by_label.values():
        _shared_y_axis(alike)
    note = style.references_note(chart.panels)
    style.legend(figure, models | others, style.has_published(everything), note)
    return figure


def _curves(axes: Any, results: pd.DataFrame, x: str, looks: Styles) -> None:
    """With the paper's values. A result that has no `x` is a level line."""
    for name, part in results.sort_values(x).groupby("predictor", sort=False):
        places, (values, lows, highs) = part[x].to_numpy(float), style.estimates(part)
        colour = looks[name]["color"]
        if part[x].isna().all():
            axes.axhline(values[0], **looks[name] | {"marker": ""})
            axes.axhspan(lows[0], highs[0], color=colour, alpha=0.18, linewidth=0)
            continue
        axes.plot(places, values, **looks[name])
        axes.fill_between(places, lows, highs, color=colour, alpha=0.18, linewidth=0)
        if style.has_published(part):
            axes.plot(*style.published_points(places, part), color=colour, **style.PUBLISHED)


def _reference_lines(axes: Any, references: pd.DataFrame, x: str, models: Styles) -> Styles:
    """In its run's colour if each run has its own. Returns the legend's entries."""
    entries = {}
    for name, of_name in style.drawn_references(references):
        _, dash, colour = style.reference_look(name, references["predictor"])
        is_of_one_run = name in (IDEAL, UNTRAINED, RANDOM_WEIGHTS)
        colour = style.GREY if is_of_one_run or name == SELECTOR else colour
        entries[name] = {"ls": dash, "color": colour, "linewidth": 0.9}
        for _, part in of_name.groupby("label", sort=False):
            run, look = part["reference_for"].iloc[0], entries[name]
            if (is_of_one_run or of_name["label"].nunique() > 1) and run in models:
                look = look | {"color": models[run]["color"]}
            part = part[part["reference_for"] == run]
            band = {"color": look["color"], "alpha": 0.09, "linewidth": 0}
            if x not in part or part[x].isna().all():
                value, low, high = style.estimates(part)[:, 0]
                axes.axhline(value, **look)
                axes.axhspan(low, high, **band)
            else:
                part = part.sort_values(x)
                places, (values, lows, highs) = part[x].to_numpy(float), style.estimates(part)
                axes.plot(places, values, **look)
                axes.fill_between(places, lows, highs, **band)
    return entries


def _x_axis(axes: Any, chart: Curves, places: list[float]) -> None:
    axes.set_xlabel(chart.x_label or chart.x.replace("_", " "))
    if chart.x_scale == "linear":
        if all(place % 1 == 0 for place in places):
            axes.xaxis.set_major_locator(MaxNLocator("auto", integer=True, steps=[1, 2, 5, 10]))
        return
    if chart.x_scale == "log":
        axes.set_xscale("log")
    else:
        first = min((place for place in places if place > 0), default=1)
        axes.set_xscale("symlog", linthresh=first, linscale=0.3)
    # From the largest down, each place that is far enough from the last one to be labelled.
    along = axes.xaxis.get_transform().transform(places)
    gap, ticks = (along[-1] - along[0]) / MOST_TICKS, {along[-1]: places[-1]}
    for position, place in zip(along[::-1], places[::-1], strict=True):
        if min(ticks) - position >= gap:
            ticks[position] = place
    axes.set_xticks(list(ticks.values()), map(plain, ticks.values()), size=8)
    axes.minorticks_off()


def _shared_y_axis(alike: list[tuple[Any, Panel]]) -> None:
    """For the panels of one quantity."""
    (axes, first), *rest = alike
    for other, _ in rest:
        other.sharey(axes)
    axes.autoscale_view()
    if first.limits:
        axes.set_ylim(first.limits)
    elif first.log or (first.log is None and first.models["declared"].iloc[0].spans_decades):
        # Fitted to the models, the Bayes predictors and 1. An exact solver's error is only
        # rounding, so the axis has a floor.
        shown = [panel.models for _, panel in alike]
        shown += [
            panel.references[panel.references["predictor"].isin(THE_THREE)]
            for _, panel in alike
            if panel.references is not None
        ]
        values = [1.0, *pd.concat(shown)["value"].dropna()]
        axes.set_yscale("log")
        axes.set_ylim(max(1e-4, min(min(values) / 4, 0.1)), 3 * max(values))
        axes.yaxis.set_major_formatter("{x:g}")
        axes.yaxis.set_minor_formatter("")
