from collections.abc import Iterator

from icl_lab.report.figures import style
from icl_lab.report.figures.style import Drawing
from icl_lab.report.findings import Findings


def draw(findings: Findings, experiment: str) -> Iterator[Drawing]:
    pictures = [
        (f"{name} on {family}", part)
        for name, scores in findings.first_scores(experiment).items()
        for family, part in scores.groupby("family", sort=False)
    ]
    per_row = 4 if len(pictures) % 4 == 0 else 3
    figure, axes = style.panels(len(pictures), per_row, (2.9, 2.7), subplot_kw={"projection": "3d"})
    for panel, (title, part) in zip(axes, pictures, strict=True):
        colours = [
            style.LABEL_COLOURS[int(prediction)] if prediction == target else "black"
            for prediction, target in zip(part["prediction"], part["target"], strict=True)
        ]
        style.scatter_3d(panel, part[["x1", "x2", "x3"]].to_numpy(), colours, title)
    yield Drawing(
        figure,
        "Queries on the first test context of each family. Blue is a right prediction of label 1, "
        "red of label 0, and black a wrong one.",
    )
