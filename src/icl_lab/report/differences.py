"""Where a study's settings depart from its paper's, read from the runs themselves."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from icl_lab.config.overrides import flatten
from icl_lab.report.text import plain
from icl_lab.studies.plan import Plan
from icl_lab.studies.study_file import ANALYSES, analysis_targets


@dataclass(frozen=True)
class Difference:
    """A setting in which some of a study's runs or analyses depart from the paper."""

    setting: str
    paper: str
    is_assumed: bool
    here: list[tuple[str, str]]  # each of the study's values, and the runs that have it


def differences(plan: Plan) -> Iterator[Difference]:
    """Yield each of the paper's stated or assumed settings that the study does not share."""
    if plan.paper is None:
        return
    for path, value in (plan.paper.stated | plan.paper.assumed).items():
        holders: dict[str, list[str]] = defaultdict(list)
        for name, ours in _values(plan, path).items():
            holders[plain(ours)].append(name)
        if set(holders) <= {plain(value)}:
            continue
        commonest, *others = sorted(holders, key=lambda ours: -len(holders[ours]))
        here = [(commonest, "")] + [(ours, ", ".join(holders[ours])) for ours in others]
        yield Difference(path, plain(value), path in plan.paper.assumed, here)


def _values(plan: Plan, path: str) -> dict[str, Any]:
    """Return the setting at `path` for each run or analysis, by name."""
    if path.startswith(ANALYSES):
        names, key = analysis_targets(plan.analyses, path)
        return {name: getattr(plan.analyses[name], key, None) for name in names}
    if path == "train.lr":  # the rate that was used
        return {m.name: m.config.train.lr * m.config.train.lr_scale for m in plan.members}
    return {m.name: flatten(m.config.model_dump(mode="json")).get(path) for m in plan.members}
