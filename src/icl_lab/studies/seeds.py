"""`--seeds auto`: adding seeds to the runs that open claims rest on, one look at a time."""

from collections.abc import Collection, Mapping
from dataclasses import replace

from icl_lab.config.names import matches
from icl_lab.errors import InputError
from icl_lab.statistics.rules import LOOKS
from icl_lab.studies.best_over import with_best_candidates
from icl_lab.studies.plan import Member, Plan
from icl_lab.studies.results import measure
from icl_lab.studies.stopped_seeds import with_stopped_seeds_carried
from icl_lab.studies.study import Study
from icl_lab.studies.summaries import Summaries
from icl_lab.studies.verdicts import Verdict, judge, runs_judged

AUTO = "auto"

Seeds = int | str | None  # a count, AUTO, or those of the study file


def at_first_look(plan: Plan, repeat: Collection[str]) -> Plan:
    """Give the runs that claims rest on the seeds of the first look, if `repeat` names them. Any
    other run keeps the seeds that it has."""
    if not plan.claims:
        raise InputError("--seeds auto adds seeds until claims are decided, and there are none")
    variants = (
        (name, variant) for name, claim in plan.claims.items() for variant in claim.variants
    )
    judged = {run for name, variant in variants for run in runs_judged(plan, name, variant)}
    repeatable = dict.fromkeys(
        member.name
        for member in plan.models
        if member.name in judged and not member.source
        if any(matches(member.name, pattern) for pattern in repeat)
    )
    if not repeatable:
        raise InputError("--seeds auto would have no effect: no claim rests on a run that repeats")
    plan = plan.model_copy(update={"repeatable": tuple(repeatable)})
    return _with_seeds(plan, dict.fromkeys(repeatable, LOOKS[0].seeds))


def check_seeds_named(study: Study, seeds: Seeds) -> None:
    """Refuse to leave out, unasked, the seeds that `--seeds auto` added to a folder. Its claims
    would be judged again on fewer seeds, and at a laxer level than the one that left them open."""
    if seeds is not None or not (study.plan.claims and study.folder.exists()):
        return
    stored = Study.open(study.folder.path).plan
    planned = {(member.name, member.config.seed) for member in study.plan.members}
    left_out = {
        stored_member.name
        for stored_member in stored.members
        if (stored_member.name, stored_member.config.seed) not in planned
    }
    if left_out & set(stored.repeatable) & {name for name, _ in planned}:
        raise InputError(
            f"{study.folder.path} has seeds that --seeds auto added, which this command would "
            "leave out of its verdicts. Give --seeds auto again, or a number of seeds"
        )


def with_next_look(study: Study, summaries: Summaries) -> Study | None:
    """Return the study with the seeds that its stored scores call for, or None if they call for
    none. That follows from the folder alone, so an interrupted study comes back to the plan that it
    had."""
    if not study.plan.adds_seeds:
        return None
    wanted: dict[str, int] = {}
    for verdict in _verdicts(study, summaries):
        wanted |= {run: max(verdict.seeds_wanted, wanted.get(run, 0)) for run in verdict.runs}
    grown = _with_seeds(study.plan, wanted)
    return replace(study, plan=grown) if len(grown.members) > len(study.plan.members) else None


def with_seeds_due(study: Study) -> Study:
    """Return the study with every look that its scores so far call for. That is the least that it
    will take."""
    summaries = Summaries()
    while grown := with_next_look(study, summaries):
        study = grown
    return study


def with_most_seeds(study: Study) -> Study:
    """Return the study as it would be if every claim that is still open stayed open to the last
    look."""
    repeatable = set(study.plan.repeatable)
    still_open = (
        verdict
        for verdict in _verdicts(study, Summaries())
        if verdict.obstacles or verdict.seeds_wanted
    )
    runs = {run for verdict in still_open if verdict.runs <= repeatable for run in verdict.runs}
    return replace(study, plan=_with_seeds(study.plan, dict.fromkeys(runs, LOOKS[-1].seeds)))


def _verdicts(study: Study, summaries: Summaries) -> list[Verdict]:
    reported = with_best_candidates(study)
    results = with_stopped_seeds_carried(measure(reported, summaries), reported)
    return list(judge(reported.plan, results))


def _with_seeds(plan: Plan, counts: Mapping[str, int]) -> Plan:
    """Bring runs up to so many seeds, by counting on from their highest."""
    by_candidate: dict[str, list[Member]] = {}
    for member in plan.members:
        by_candidate.setdefault(member.full_name, []).append(member)
    members = []
    for seeds in by_candidate.values():
        first, highest = seeds[0], max(member.config.seed for member in seeds)
        lacking = counts.get(first.name, 0) - len(seeds) if first.name in plan.repeatable else 0
        members += [*seeds, *(first.with_seed(highest + 1 + n) for n in range(lacking))]
    return plan.model_copy(update={"members": tuple(members)})
