"""`icl sample STUDY.yaml --analysis NAME`: a test's own prompts, as JSON Lines."""

import json
from collections.abc import Iterator

from icl_lab.config.names import select
from icl_lab.errors import InputError, located
from icl_lab.studies.plan import Member, Plan
from icl_lab.studies.tested_data import TESTED_ON


def lines_of_test(plan: Plan, written: str) -> Iterator[str]:
    """Yield the prompts of the analysis named `written`, as lines of JSON. Each line also has the
    runs that take the prompt, its conditions and its context's number."""
    names = select("analysis", plan.analyses, [written])
    if len(names) > 1:
        raise InputError(f"{written!r} fits several analyses: {', '.join(names)}")
    tested_on = plan.tested_on(names[0])
    sharing: dict[str, dict[str, Member]] = {}  # the runs that are given the same prompts
    for member in plan.tested_by(names[0]):
        key = plan.evaluation(names[0], member).key
        sharing.setdefault(key, {}).setdefault(member.name, member)
    for members in sharing.values():
        evaluation = plan.evaluation(names[0], next(iter(members.values())))
        analysis, task = evaluation.analysis, evaluation.task
        with located(f"analyses.{names[0]}"):
            task.check()
            if analysis.needs.sites or not analysis.needs.model:
                raise InputError(
                    f"{analysis.kind} is no test of answers, so it has no prompts to write"
                )
        for conditions, batches in evaluation.prompts():
            rows = (batch.rows([row]) for batch in batches for row in range(len(batch)))
            for context, prompt in enumerate(rows):
                about = {"runs": list(members), "conditions": conditions, "context": context}
                about |= {TESTED_ON: tested_on} if tested_on else {}
                for line in prompt.lines(task.x_space, task.y_space):
                    yield json.dumps(about | line)
