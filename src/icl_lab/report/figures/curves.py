"""Results against a number: a curve for each model in the band of its interval, and a thin line
in a fainter band for each reference."""

from collections import defaultdict
from typing import Any

import pandas as pd
from matplotlib import rcParams
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from icl_lab.analyses.charts import Curves, Panel
from icl_lab.analyses.references import RANDOM_WEIGHTS, UNTRAINED
from icl_lab.core.suites import BAYES_REFERENCES, IDEAL
from icl_lab.report.figures import layout, values
from icl_lab.report.figures.style import (
    GREY,
    PUBLISHED,
    THE_PAPER,
    Look,
    Style,
    character_inches,
)
from icl_lab.report.text import plain

X_LABELS = {"context_points": "examples in the context", "step": "training step"}


def draw(chart: Curves, style: Style) -> Figure:
    figure, all_axes = layout.panels(len(chart.panels), chart.columns)
    looks = style.looks(name for panel in chart.panels for name in panel.models["predictor"])
    entries, by_label, before = dict(looks), defaultdict(list), ""
    for axes, panel in zip(all_axes, chart.panels, strict=True):
        entries |= draw_panel(axes, chart, panel, style, looks)
        label = values.value_label(panel)
        if label == before and not axes.get_subplotspec().is_first_col():
            axes.set_ylabel("")
            axes.tick_params(labelleft=False)
        by_label[before := label].append((axes, panel))
    for alike in by_label.values():
        shared_y_axis(alike)
    layout.grow_for_titles(all_axes)
    layout.legend(figure, style, entries, values.references_note(chart.panels))
    return figure


def draw_panel(
    axes: Any, chart: Curves, panel: Panel, style: Style, looks: dict[str, Look]
) -> dict[str, Look]:
    """Draw one panel on `axes`. Return the legend's entries for everything but the models."""
    entries: dict[str, Look] = {}
    for name, part in panel.models.sort_values(chart.x).groupby("predictor", sort=False):
        _line(axes, part, chart.x, looks[name] | {"label": style.text(name)}, 0.18)
        if values.has_published(part):
            points = values.published_points(part[chart.x], part)
            label = style.text(f"{THE_PAPER}: {name}")
            axes.plot(*points, color=looks[name]["color"], label=label, **PUBLISHED)
            entries[THE_PAPER] = {"color": GREY, **PUBLISHED}
    if panel.references is not None:
        entries = _reference_lines(axes, panel.references, chart.x, style, looks) | entries
    places = sorted(panel.models[chart.x].dropna().unique())
    _x_axis(axes, chart, places)
    if chart.shaded and places[-1] > chart.shaded[0]:
        shade = {"color": GREY, "alpha": 0.1}
        axes.axvspan(chart.shaded[0], places[-1], zorder=0, linewidth=0, **shade)
        entries[chart.shaded[1]] = shade | {"linewidth": 7}
    x_label = chart.x_label or chart.x.replace("_", " ")
    if style.names.plain(x_label) == x_label:  # a display name wins
        x_label = X_LABELS.get(chart.x, x_label)
    layout.label(axes, style, panel.title, x_label, values.value_label(panel))
    return entries


def _line(axes: Any, results: pd.DataFrame, x: str, look: Look, band_alpha: float) -> None:
    """Draw a curve in the band of its interval. A result that has no `x` is a horizontal line."""
    middles, lows, highs = values.estimates(results)
    band = {"color": look["color"], "alpha": band_alpha, "linewidth": 0}
    if x not in results or results[x].isna().all():
        axes.axhline(middles[0], **look | {"marker": ""})
        axes.axhspan(lows[0], highs[0], **band)
    else:
        places = results[x].to_numpy(float)
        axes.plot(places, middles, **look)
        axes.fill_between(places, lows, highs, **band)


def _reference_lines(
    axes: Any, references: pd.DataFrame, x: str, style: Style, models: dict[str, Look]
) -> dict[str, Look]:
    """Draw the references' curves, and return their entries for the legend. Where each run has its
    own version of a reference, that takes the run's colour."""
    entries = {}
    for name, of_name in values.drawn_references(references):
        _, dash, colour = style.reference(name)
        entries[name] = {"ls": dash, "color": colour, "lw": 0.7 * rcParams["lines.linewidth"]}
        has_several = of_name["label"].nunique() > 1
        for _, part in of_name.groupby("label", sort=False):
            run = part["reference_for"].iloc[0]
            look = entries[name] | {
                "label": style.text(f"{name} of {run}" if has_several else name)
            }
            if (has_several or name in (IDEAL, UNTRAINED, RANDOM_WEIGHTS)) and run in models:
                look["color"] = models[run]["color"]
            part = part[part["reference_for"] == run]
            _line(axes, part.sort_values(x) if x in part else part, x, look, 0.09)
    return entries


def _x_axis(axes: Any, chart: Curves, places: list[float]) -> None:
    """Set the scale of the x axis, with no more ticks than have room for their labels."""
    longest = max((len(plain(place)) for place in places), default=1)
    room = (layout.panel_inches(axes)[0] - 0.5) / character_inches()
    most_ticks = max(2, min(9, int(room / (longest + 1))))
    if chart.x_scale == "linear":
        if all(place % 1 == 0 for place in places):
            axes.xaxis.set_major_locator(MaxNLocator(most_ticks, integer=True, steps=[1, 2, 5, 10]))
        return
    if chart.x_scale == "log":
        axes.set_xscale("log")
    else:
        first = min((place for place in places if place > 0), default=1)
        axes.set_xscale("symlog", linthresh=first, linscale=0.3)
    # From the largest down, each place that is far enough from the last one to be labelled.
    along = axes.xaxis.get_transform().transform(places)
    gap, ticks = (along[-1] - along[0]) / most_ticks, {along[-1]: places[-1]}
    for position, place in zip(along[::-1], places[::-1], strict=True):
        if min(ticks) - position >= gap:
            ticks[position] = place
    axes.set_xticks(list(ticks.values()), map(plain, ticks.values()))
    axes.minorticks_off()


def shared_y_axis(alike: list[tuple[Any, Panel]]) -> None:
    """Give panels that show the same quantity one y axis, and set its scale and limits."""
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
            panel.references[panel.references["predictor"].isin(BAYES_REFERENCES)]
            for _, panel in alike
            if panel.references is not None
        ]
        levels = [1.0, *pd.concat(shown)["value"].dropna()]
        axes.set_yscale("log")
        axes.set_ylim(max(1e-4, min(min(levels) / 4, 0.1)), 3 * max(levels))
        axes.yaxis.set_major_formatter("{x:g}")
        axes.yaxis.set_minor_formatter("")
