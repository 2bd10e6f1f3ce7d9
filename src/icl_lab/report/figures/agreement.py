from collections.abc import Iterator

from icl_lab.analyses.agreement import Agreement
from icl_lab.report.figures import style
from icl_lab.report.figures.style import Drawing
from icl_lab.report.findings import Findings

POINTS = 2000


def draw(findings: Findings, experiment: str) -> Iterator[Drawing]:
    plan = findings.study.plan
    analysis = plan.analyses[experiment]
    assert isinstance(analysis, Agreement)
    data = analysis.data_of(plan.tested_by(experiment)[0].config)
    if data.dim != 3:
        return
    trial = analysis.model_copy(update={"contexts": 1, "queries": POINTS}).trial(data)
    prompts, second_targets = next(trial.mixed(analysis.families))
    points, labels = prompts.queries[0].numpy(), (prompts.targets[0], second_targets[0])
    figure, axes = style.panels(3, size=(3, 2.7), subplot_kw={"projection": "3d"})
    for panel, family, of_family in zip(axes, analysis.families, labels, strict=False):
        style.scatter_3d(panel, points, [style.LABEL_COLOURS[int(y)] for y in of_family], family)
    colours = [style.COLOURS[2] if agree else "#c4c7cc" for agree in labels[0] == labels[1]]
    style.scatter_3d(axes[2], points, colours, "where they agree")
    yield Drawing(
        figure, "One function of each family. Blue is label 1, red is 0, and green is agreement."
    )
