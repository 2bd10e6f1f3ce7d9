"""Points in three dimensions, coloured by class."""

from matplotlib.figure import Figure

from icl_lab.analyses.charts import Clouds
from icl_lab.report.figures import style

CLASS_COLOURS = ("#d1495b", "#1f6fb2", *style.COLOURS[2:])  # red and blue first, as in the paper


def draw(chart: Clouds) -> Figure:
    in_3d = {"projection": "3d"}
    figure, all_axes = style.panels(len(chart.clouds), chart.columns, (2.9, 2.7), subplot_kw=in_3d)
    for axes, cloud in zip(all_axes, chart.clouds, strict=True):
        colours = [
            CLASS_COLOURS[n % len(CLASS_COLOURS)] if n >= 0 else "black" for n in cloud.classes
        ]
        # As an image: thousands of vector dots would make the page slow.
        axes.scatter(
            *cloud.points.T, c=colours, s=5, linewidths=0, depthshade=False, rasterized=True
        )
        axes.set(xlim=(-3, 3), ylim=(-3, 3), zlim=(-3, 3), title=cloud.title)
        for axis, name in ((axes.xaxis, "x1"), (axes.yaxis, "x2"), (axes.zaxis, "x3")):
            axis.set_ticks([-2, 0, 2])
            axis.set_label_text(name, size=8)
            axis.labelpad = -9
        axes.tick_params(labelsize=7, pad=-3)
        axes.set_box_aspect(None, zoom=0.92)
    return figure
