from collections.abc import Iterator

from icl_lab.report.figures import style
from icl_lab.report.figures.style import Drawing
from icl_lab.report.findings import Findings

MAX_HEADS = 64  # in one figure. The scores keep them all


def draw(findings: Findings, experiment: str) -> Iterator[Drawing]:
    for name, scores in findings.first_scores(experiment).items():
        heads = list(scores.groupby(["site", "head"], sort=False))
        figure, axes = style.panels(min(len(heads), MAX_HEADS), 8, (1.35, 1.35))
        for panel, ((site, head), part) in zip(axes, heads, strict=False):
            weights = part.pivot(index="token", columns="seen", values="weight")
            panel.imshow(weights**0.5, cmap="Blues", vmin=0, vmax=1, interpolation="none")
            panel.set(xticks=[], yticks=[])
            panel.set_title(f"{site} head {head}".replace(".attention", ""), size=7)
        figure.suptitle(name, fontweight="bold", fontsize=10)
        caption = (
            "Mean attention of the first seed, on a square-root scale from 0 to 1. A row is a "
            "token, and the columns are the tokens that it sees. The query comes last."
        )
        if len(heads) > MAX_HEADS:
            caption += f" These are the first {MAX_HEADS} of {len(heads)} heads."
        yield Drawing(figure, caption, name)
