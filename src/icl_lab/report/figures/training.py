"""The validation curves: a row of panels for each set of runs that can be compared."""

from collections import defaultdict
from collections.abc import Iterator

import pandas as pd

from icl_lab.analyses.capabilities import MarksValidationCurves
from icl_lab.analyses.charts import Curves, Panel
from icl_lab.analyses.kinds import for_task
from icl_lab.config.names import select
from icl_lab.core.spaces import Classes
from icl_lab.core.suites import BAYES_REFERENCES, CEILING
from icl_lab.points.family_task import FamilyTask
from icl_lab.report.findings import Findings
from icl_lab.runs.config import RunConfig
from icl_lab.runs.validation import validation_metrics
from icl_lab.studies import stopped_seeds
from icl_lab.studies.plan import Member, Plan
from icl_lab.studies.results import pool_seeds

CAPTION = (
    "Loss on new prompts of each run's training distribution, and the score on each test. "
    "A test's score never chooses the weights. Bands are 95% intervals."
)
OF_ONE_FUNCTION = " A test's contexts have one function each, whatever the regime of training."


def charts(findings: Findings) -> Iterator[Curves]:
    """Yield a chart of validation curves for each group of runs."""
    plan = findings.study.plan
    for name, members in _groups(plan).items():
        tables = [table for member in members if len(table := _points(findings, member))]
        if not tables:
            continue
        results = pool_seeds(
            stopped_seeds.with_stopped_seeds_carried(pd.concat(tables), findings.study)
        )
        is_ceiling, panels = results["metric"] == CEILING, []
        ceilings = results[is_ceiling].drop_duplicates(["predictor", "on"])
        ceilings = ceilings.assign(reference_for=ceilings["predictor"], label=ceilings["predictor"])
        for (metric, on), part in results[~is_ceiling].groupby(["declared", "on"], sort=False):
            own = ceilings[ceilings["on"] == on].assign(predictor=CEILING)
            levels = pd.concat([own, _levels(findings, metric.name, on)])
            levels = levels[levels["reference_for"].isin(part["predictor"])]
            panels.append(Panel(on, part, levels.assign(step=None)))
        caption = CAPTION + (
            OF_ONE_FUNCTION if isinstance(members[0].config.data, FamilyTask) else ""
        )
        caption += stopped_seeds.caption(members)
        yield Curves(caption, panels, "step", name=name, title=name if name in plan.curves else "")


def _groups(plan: Plan) -> dict[str, list[Member]]:
    """Group the runs for the figures: first as the study's `curves` say, and the rest by what they
    are trained on."""
    groups = defaultdict(list)
    for title, patterns in plan.curves.items():
        names = select("run", (member.name for member in plan.members), patterns)
        groups[title] = [member for member in plan.members if member.name in names]
    grouped = {member.name for members in groups.values() for member in members}
    for member in (member for member in plan.members if member.name not in grouped):
        groups[_group_name(member.config)].append(member)
    return groups


def _group_name(config: RunConfig) -> str:
    """Name a run's figure. Runs with the same name here have losses that can be compared."""
    task, model = config.data, config.model
    if model.form and isinstance(task, FamilyTask) and isinstance(task.y_space, Classes):
        # A classifier's least loss depends on the families that it must tell apart.
        families = task.families if len(task.families) > 1 else ("one-family",)
        return "-".join([*families, model.form])
    # A causal model's loss is over all context lengths, and another's is at one.
    return task.kind if model.is_causal else f"{task.kind}-{model.form}"


def _points(findings: Findings, member: Member) -> pd.DataFrame:
    """Read a run's validation curves, without those of its null, and attach each row's `Metric`."""
    points, task = findings.study.run(member).folder.metrics(), member.config.data
    if points.empty:
        return points
    declared = validation_metrics(task, member.config.train)
    declared[CEILING] = list(declared.values())[1]
    points = points[points["metric"].isin(declared)]
    return points.assign(
        declared=points["metric"].map(declared), predictor=member.name, seed=member.config.seed
    )


def _levels(findings: Findings, metric: str, on: str) -> pd.DataFrame:
    """Return the references' results on the distribution of one validation curve, from whichever
    analysis has tested them there. They are drawn as horizontal lines."""
    levels = [findings.pooled[:0]]
    plan = findings.study.plan
    for name in (name for name, analysis in plan.analyses.items() if not analysis.data):
        rows = findings.references(name)
        rows = rows[(rows["metric"] == metric) & rows["predictor"].isin(BAYES_REFERENCES)]
        for run, own in rows.groupby("reference_for", sort=False):
            task = next(member.config.data for member in plan.members if member.name == run)
            if isinstance(analysis := for_task(plan.analyses[name], task), MarksValidationCurves):
                levels.append(analysis.validation_levels(own, on))
    return pd.concat(levels).drop_duplicates(["predictor", "reference_for"])
