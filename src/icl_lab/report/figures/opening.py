"""The figure that opens a report: the panels with each experiment's main results."""

from collections.abc import Sequence
from dataclasses import replace

from matplotlib import rcParams
from matplotlib.figure import Figure

from icl_lab.analyses.charts import Curves, Dots, Panel
from icl_lab.core.suites import CEILING
from icl_lab.report.figures import curves, dots, layout, values
from icl_lab.report.figures.style import Look, Style

CAPTION = (
    "The main results. Bars and bands are 95% intervals. Each experiment's own figure "
    "has its other cases and references."
)


def draw(parts: Sequence[tuple[Curves | Dots, Panel]], style: Style) -> Figure:
    rows = [list(panel.models["predictor"].unique()) for _, panel in parts]
    of_dots = [
        names
        for names, (chart_of_row, _) in zip(rows, parts, strict=True)
        if type(chart_of_row) is Dots
    ]
    heights = [dots.height(names, style) for names in of_dots]
    height = max([0.85 * rcParams["figure.figsize"][1], *heights])
    figure, all_axes = layout.panels(len(parts), 2, height)
    on_curves = [panel for chart, panel in parts if isinstance(chart, Curves)]
    looks = style.looks(name for panel in on_curves for name in panel.models["predictor"])
    entries: dict[str, Look] = dict(looks)
    panels = [_with_the_ceiling_alone(panel) for _, panel in parts]
    for axes, (chart, _), panel, names in zip(all_axes, parts, panels, rows, strict=True):
        if isinstance(chart, Curves):
            of_panel = curves.draw_panel(axes, chart, panel, style, looks)
            curves.shared_y_axis([(axes, panel)])
        else:
            of_panel = dots.draw_panel(axes, panel, style, names)
        entries |= of_panel
    layout.legend(figure, style, entries, values.references_note(panels))
    return figure


def _with_the_ceiling_alone(panel: Panel) -> Panel:
    """Strip a panel of the paper's values, which later figures show, and of every reference but the
    ceiling. A panel of a single model keeps its references."""
    references = panel.references
    if references is not None and panel.models["predictor"].nunique() > 1:
        references = references[references["predictor"] == CEILING]
    models = panel.models.drop(columns="published")
    return replace(panel, models=models, references=references)
