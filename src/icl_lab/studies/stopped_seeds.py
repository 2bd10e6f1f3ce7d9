"""Lining up the seeds of a run that stopped at their goal at different steps.

Without this, a mean at a late step would be of the slow seeds alone.
"""

from collections.abc import Iterable

import pandas as pd

from icl_lab.studies.plan import Member
from icl_lab.studies.study import Study


def caption(members: Iterable[Member]) -> str:
    """Return what a figure over the steps of these models has to say about seeds that stopped."""
    names = [member.name for member in members if member.config.train.stop_at]
    if len(set(names)) == len(names):
        return ""
    return " A seed that has stopped at its goal keeps its last score while the others go on."


def with_stopped_seeds_carried(results: pd.DataFrame, study: Study) -> pd.DataFrame:
    """Return `results`, which are by seed, with a stopped seed's last result repeated at each later
    step of its run. A step is left out if another seed went past it without a result."""
    stops: dict[str, dict[int, int]] = {}
    for member in (member for member in study.plan.models if member.config.train.stop_at):
        if step := study.run(member).folder.recorded_status().goal_step:
            stops.setdefault(member.name, {})[member.config.seed] = step
    if not stops or "step" not in results:
        return results
    results = results.reset_index(drop=True)
    may_have_stopped = results["predictor"].isin(stops) & results["step"].notna()
    parts = [results[~may_have_stopped]]
    of_one_run = [key for key in ("experiment", "predictor") if key in results]
    for _, rows in results[may_have_stopped].groupby(of_one_run, sort=False):
        parts += _carried(rows, stops[rows["predictor"].iloc[0]])
    return pd.concat(parts).sort_index(kind="stable").reset_index(drop=True)


def _carried(rows: pd.DataFrame, stop_of_seed: dict[int, int]) -> list[pd.DataFrame]:
    steps_of_seed = {seed: set(steps) for seed, steps in rows.groupby("seed")["step"]}
    parts = []
    for step in sorted(set(rows["step"])):
        if any(step not in steps and step < max(steps) for steps in steps_of_seed.values()):
            continue
        for seed in steps_of_seed:
            taken = min(step, stop_of_seed.get(seed, step))
            part = rows[(rows["seed"] == seed) & (rows["step"] == taken)]
            parts.append(part.assign(step=pd.Series(step, part.index, dtype=object)))
    return parts
