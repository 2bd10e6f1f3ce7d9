"""`icl sample STUDY.yaml --analysis NAME`: a test's own prompts, as JSON Lines."""

import json
from collections.abc import Iterator

from icl_lab.config.names import select
from icl_lab.config.settings import digest
from icl_lab.errors import InputError, located
from icl_lab.studies.plan import Member, Plan


def lines_of_test(plan: Plan, written: str) -> Iterator[str]:
    """Each line also names the runs that take it, its conditions and its context's number."""
    names = select("analysis", plan.analyses, [written])
    if len(names) > 1:
        raise InputError(f"{written!r} fits several analyses: {', '.join(names)}")
    sharing: dict[str, dict[str, Member]] = {}  # the runs that are given the same prompts
    for member in plan.tested_by(names[0]):
        key = digest(plan.analysis_for(names[0], member).reference_key(member.config))
        sharing.setdefault(key, {}).setdefault(member.name, member)
    for members in sharing.values():
        member = next(iter(members.values()))
        analysis, task = plan.analysis_for(names[0], member), member.config.data
        with located(f"analyses.{names[0]}"):
            task.check()
            tests = analysis.prompts(task)
        for conditions, batches in tests:
            rows = (batch.rows([row]) for batch in batches for row in range(len(batch)))
            for context, prompt in enumerate(rows):
                about = {"runs": list(members), "conditions": conditions, "context": context}
                for line in prompt.lines(task.x_space, task.y_space):
                    yield json.dumps(about | line)
