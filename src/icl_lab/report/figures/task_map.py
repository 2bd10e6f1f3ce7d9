import json
from collections.abc import Iterator

from matplotlib.patches import Rectangle

from icl_lab.report.figures import style
from icl_lab.report.figures.style import Drawing
from icl_lab.report.findings import Findings

MAX_LABELLED = 10  # cells across, beyond which numbers do not fit


def draw(findings: Findings, experiment: str) -> Iterator[Drawing]:
    """Tasks of more than two coefficients have no map, and only their table."""
    results = findings.of(experiment)
    results = results.assign(task=results["task"].map(json.loads))
    results = results[results["task"].map(len) == 2]
    if results.empty:
        return
    results = results.assign(a=results["task"].str[0], b=results["task"].str[1])
    by_model = results.groupby("predictor", sort=False)
    figure, axes = style.panels(len(by_model), 3, (3.4, 3.2))
    for panel, (name, part) in zip(axes, by_model, strict=True):
        grid = 100 * part.pivot(index="a", columns="b", values="value")
        image = panel.imshow(grid, cmap="Blues", vmin=0, vmax=100, interpolation="none")
        is_small = max(grid.shape) <= MAX_LABELLED
        for cell in part.itertuples():
            across, down = grid.columns.get_loc(cell.b), grid.index.get_loc(cell.a)
            if cell.split == "held out":
                corner = across - 0.45, down - 0.45
                panel.add_artist(Rectangle(corner, 0.9, 0.9, fill=False, color=style.COLOURS[1]))
            if is_small:
                colour = "white" if cell.value > 0.6 else "black"
                panel.text(across, down, f"{100 * cell.value:.0f}", color=colour, **style.IN_CELL)
        style.label_cells(panel, grid.columns, grid.index, MAX_LABELLED)
        panel.set(title=findings.marked(name), xlabel="b", ylabel="a")
    figure.colorbar(image, ax=axes, label="exact match (%)", shrink=0.8 / -(-len(axes) // 3))
    yield Drawing(figure, "Accuracy on each task. An orange frame marks one never trained on.")
