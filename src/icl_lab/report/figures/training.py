"""The validation curves: a row of panels for each set of runs that can be compared."""

from collections import defaultdict
from collections.abc import Iterator

import pandas as pd

from icl_lab.report.figures import style
from icl_lab.report.figures.style import Drawing
from icl_lab.report.findings import Findings
from icl_lab.report.text import metric_label
from icl_lab.studies.results import pool_seeds


def draw(findings: Findings) -> Iterator[Drawing]:
    groups = defaultdict(list)
    for member in findings.study.plan.members:
        metrics, config = findings.study.run(member).folder.metrics(), member.config
        if len(metrics):
            families = config.data.families if len(config.data.families) > 1 else ("one family",)
            key = "-".join([*families, config.model.layout]).replace(" ", "-")
            groups[key].append(metrics.assign(predictor=member.name, seed=config.seed))

    for key, tables in groups.items():
        results = pool_seeds(pd.concat(tables))
        styles, by_panel = (
            style.looks(results["predictor"]),
            results.groupby(["metric", "on"], sort=False),
        )
        figure, axes = style.panels(len(by_panel), 5, (2.6, 2.3))
        for panel, ((metric, on), part) in zip(axes, by_panel, strict=True):
            style.curves(panel, part, "step", styles)
            panel.set(title=on, xlabel="step", ylabel=metric_label(metric))
        style.legend(figure, styles)
        yield Drawing(
            figure,
            "Loss on fresh prompts of each run's own regime, and accuracy on clean contexts of one "
            "function. Bands are 95% intervals.",
            key,
        )
