"""Points in three dimensions, coloured by class."""

from matplotlib.figure import Figure

from icl_lab.analyses.charts import Clouds
from icl_lab.report.figures import layout
from icl_lab.report.figures.style import COLOURS, Style

CLASS_COLOURS = ("#d1495b", "#1f6fb2", *COLOURS[2:])  # red and blue first, as in the paper


def draw(chart: Clouds, style: Style) -> Figure:
    in_3d = {"projection": "3d"}
    figure, all_axes = layout.panels(len(chart.clouds), chart.columns, subplot_kw=in_3d)
    for axes, cloud in zip(all_axes, chart.clouds, strict=True):
        colours = [
            CLASS_COLOURS[n % len(CLASS_COLOURS)] if n >= 0 else "black" for n in cloud.classes
        ]
        # As an image: thousands of vector dots would make the page slow.
        axes.scatter(
            *cloud.points.T, c=colours, s=3, linewidths=0, depthshade=False, rasterized=True
        )
        axes.set(xlim=(-3, 3), ylim=(-3, 3), zlim=(-3, 3), title=style.text(cloud.title))
        for axis, name in ((axes.xaxis, "x1"), (axes.yaxis, "x2"), (axes.zaxis, "x3")):
            axis.set_ticks([-2, 0, 2])
            axis.set_label_text(name, size="small")
            axis.labelpad = -9
        axes.tick_params(labelsize="small", pad=-3)
        axes.set_box_aspect(None, zoom=0.92)
    return figure
