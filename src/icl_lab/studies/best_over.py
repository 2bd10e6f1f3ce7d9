"""`best_over`: choosing each run's best candidate. Only validation is read here, never a
test."""

import math
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace
from statistics import fmean
from typing import Any

from icl_lab.core.metrics import LOSS
from icl_lab.errors import InputError
from icl_lab.runs.run import Run
from icl_lab.studies.plan import Member
from icl_lab.studies.study import Study

DIVERGED = "diverged"  # the start of such a run's error


@dataclass(frozen=True)
class Candidate:
    """One run at one set of `best_over` values, with all its seeds."""

    members: list[Member]
    loss: float | None  # the seeds' mean. It is infinite if one diverged, and None until known
    goal_step: float = math.inf  # the seeds' mean, if they all met a goal

    @property
    def values(self) -> dict[str, Any]:
        return self.members[0].candidate


def candidates(study: Study) -> dict[str, list[Candidate]]:
    """Return each run's candidates, the best first. Of equals, the one that was listed first comes
    first."""
    seeds: dict[str, dict[str, list[Member]]] = defaultdict(lambda: defaultdict(list))
    for member in study.plan.members:
        if member.candidate:
            seeds[member.name][member.candidate_label].append(member)
    return {
        name: sorted(
            (
                Candidate(members, _loss(study, members), _goal_step(study, members))
                for members in by_values.values()
            ),
            key=lambda candidate: (
                candidate.loss is None or math.isinf(candidate.loss),
                candidate.goal_step,  # runs that stop at one goal all end at about one loss
                candidate.loss or 0,
            ),
        )
        for name, by_values in seeds.items()
    }


def _loss(study: Study, members: list[Member]) -> float | None:
    runs = [study.run(member) for member in members]
    statuses = [run.folder.recorded_status() for run in runs]
    if any(status.error.startswith(DIVERGED) for status in statuses):
        return math.inf
    if any(status.state != "done" for status in statuses):
        return None
    finals = (run.final_metrics() for run in runs)
    return fmean(final[final["metric"] == LOSS.name]["value"].item() for final in finals)


def _goal_step(study: Study, members: list[Member]) -> float:
    statuses = (study.run(member).folder.recorded_status() for member in members)
    return fmean(status.goal_step or math.inf for status in statuses)


def check_validations_alike(study: Study) -> None:
    """Refuse candidates whose losses would come from different numbers of validation contexts.
    A finished run keeps the validation that it had, whatever the study now says."""
    counts: dict[tuple[str, int], set[int]] = defaultdict(set)
    for member in (member for member in study.plan.members if member.candidate):
        run = study.run(member)
        if run.folder.recorded_status().state == "done":
            run = Run.open(run.folder.path)
        counts[member.name, member.config.seed].add(run.config.train.validation_contexts)
    for (name, _), sizes in counts.items():
        if len(sizes) > 1:
            raise InputError(
                f"best_over would compare candidates of {name} on {min(sizes)} and on {max(sizes)} "
                "contexts. Keep train.validation_contexts as it was, or train in a new folder"
            )


def unchosen_members(study: Study) -> list[Member]:
    """Return the models of every candidate but each run's best."""
    others = (candidate for ranked in candidates(study).values() for candidate in ranked[1:])
    return [member for candidate in others for member in candidate.members]


def with_best_candidates(study: Study) -> Study:
    """Return the study as it is reported, with only the best candidate of each run."""
    left_out = {member.label for member in unchosen_members(study)}
    members = tuple(member for member in study.plan.members if member.label not in left_out)
    return replace(study, plan=study.plan.model_copy(update={"members": members}))


def best_over_cautions(study: Study) -> Iterator[str]:
    """Yield the reasons why a run's best candidate may not be the best that the run can do."""
    edges: dict[str, list[str]] = defaultdict(list)
    for name, ranked in candidates(study).items():
        best = ranked[0]
        if best.loss is None or math.isinf(best.loss):
            continue
        if unknown := sum(candidate.loss is None for candidate in ranked):
            yield f"{name} is at its best so far: {unknown} of its candidates have not finished"
            continue
        for key, value in best.values.items():
            tried = {candidate.values[key] for candidate in ranked}
            is_numeric = all(type(other) in (int, float) for other in tried)
            if is_numeric and len(tried) > 1 and value in (min(tried), max(tried)):
                side = "lowest" if value == min(tried) else "highest"
                edges[f"the best {key} is the {side} that was tried, {value:g}"].append(name)
    for edge, names in edges.items():
        yield f"{edge}, for {'; '.join(names)}. A value beyond the sweep's edge may do better"
