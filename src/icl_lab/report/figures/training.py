"""The validation curves: a row of panels for each set of runs that can be compared."""

from collections import defaultdict
from collections.abc import Collection, Iterator

import pandas as pd

from icl_lab.analyses.accuracy import Accuracy
from icl_lab.analyses.exact_match import ExactMatch
from icl_lab.analyses.references import THE_THREE
from icl_lab.config.names import select
from icl_lab.data.functions import FunctionData
from icl_lab.models.functions.settings import FunctionModel, SetModel, TransformerModel
from icl_lab.report.figures import references, style
from icl_lab.report.figures.style import Drawing
from icl_lab.report.findings import Findings
from icl_lab.report.text import metric_label
from icl_lab.runs.validation import NULLS
from icl_lab.studies.plan import Member, Plan
from icl_lab.studies.results import pool_seeds

CAPTIONS = {
    "functions": "Loss on fresh prompts of each run's own regime, and accuracy on clean contexts "
    "of one function. Bands are 95% intervals.",
    "regression": "Loss on fresh prompts, and the score after a whole context. "
    "Bands are 95% intervals.",
    "arithmetic": "Validation loss, and exact match of the generated answer. Bands are 95% "
    "intervals, and dotted lines are ceilings. Test accuracy never chooses the weights.",
}


def _groups(plan: Plan) -> dict[str, list[Member]]:
    """The study's own groups, and then its other runs by what they are trained on."""
    groups = defaultdict(list)
    for title, patterns in plan.curves.items():
        names = select("run", (member.name for member in plan.members), patterns)
        groups[title] = [member for member in plan.members if member.name in names]
    grouped = {member.name for members in groups.values() for member in members}
    for member in (member for member in plan.members if member.name not in grouped):
        data, model = member.config.data, member.config.model
        form = model.layout if isinstance(model, FunctionModel) else model.kind
        if isinstance(data, FunctionData) and isinstance(model, TransformerModel):
            families = data.families if len(data.families) > 1 else ("one-family",)
            groups["-".join([*families, form])].append(member)
        elif isinstance(model, SetModel):  # its loss is at one length, and a decoder's at all
            groups[f"{data.kind}-{form}"].append(member)
        else:
            groups[data.kind].append(member)
    return groups


def _levels(findings: Findings, metric: str, on: str, runs: Collection[str]) -> pd.DataFrame:
    """The references of one panel, from whichever analysis has tested them on its distribution."""
    plan, found = findings.study.plan, [findings.pooled[:0]]
    for name, analysis in plan.analyses.items():
        rows = findings.references(name)
        rows = rows[(rows["metric"] == metric) & rows["reference_for"].isin(runs)]
        if len(rows) and isinstance(analysis, Accuracy):
            found.append(rows[(rows["family"] == on) & (rows["flip"] == 0)])
        elif len(rows) and isinstance(analysis, ExactMatch) and on.startswith("test"):
            found.append(rows[rows["split"] == "test"][: 0 if analysis.over else None])
    levels = pd.concat(found).drop_duplicates(["predictor", "reference_for"])
    return levels[levels["predictor"].isin(THE_THREE)].assign(step=None)


def draw(findings: Findings) -> Iterator[Drawing]:
    for key, members in _groups(findings.study.plan).items():
        tables = [
            metrics.assign(predictor=member.name, seed=member.config.seed)
            for member in members
            if len(metrics := findings.study.run(member).folder.metrics())
        ]
        if not tables:
            continue
        points = pd.concat(tables)
        results = pool_seeds(points[~points["metric"].isin(NULLS)])
        styles, is_ceiling = style.looks(results["predictor"]), results["metric"] == "ceiling"
        by_panel = results[~is_ceiling].groupby(["metric", "on"], sort=False)
        figure, axes = style.panels(len(by_panel), 5, (max(2.6, 9 / max(len(by_panel), 3)), 2.3))
        drawn: style.Styles = {}
        for panel, ((metric, on), part) in zip(axes, by_panel, strict=True):
            style.curves(panel, part, "step", styles)
            ceilings = results[is_ceiling & (results["on"] == on)].drop_duplicates("predictor")
            for name, ceiling in zip(ceilings["predictor"], ceilings["value"], strict=True):
                panel.axhline(100 * ceiling, color=styles[name]["color"], ls=":", linewidth=0.9)
            levels = _levels(findings, metric, on, set(part["predictor"]))
            drawn |= references.lines(panel, levels, "step", styles)
            if metric == "error":
                style.log_scale(panel, part["value"])
            panel.set(title=on, xlabel="step", ylabel=metric_label(metric))
        if key in findings.study.plan.curves:
            figure.suptitle(key, fontweight="bold", fontsize=10)
        style.legend(figure, styles | drawn)
        yield Drawing(figure, CAPTIONS[members[0].config.data.kind], key)
