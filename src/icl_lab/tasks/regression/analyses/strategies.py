"""For a finite pool, `strategies` also tests on new tasks, where selecting a known function and
inferring a new one give different answers."""

from collections.abc import Iterator
from dataclasses import replace

from icl_lab.analyses.strategies import Strategies
from icl_lab.core.suites import IDEAL, Suite
from icl_lab.references.regressors import ZERO
from icl_lab.tasks.regression.shifts import NO_SHIFT, Shift
from icl_lab.tasks.regression.task import RegressionTask


def _usual_references(task: RegressionTask) -> tuple[str, ...]:
    return (IDEAL, "ridge", ZERO) if task.pool else task.usual_references


class RegressionStrategies(Strategies):
    needs = replace(Strategies.needs, task=RegressionTask)
    reference_choice = replace(Strategies.reference_choice, usual=_usual_references)

    def suites(self, task: RegressionTask) -> Iterator[Suite]:
        if not task.pool:
            yield from super().suites(task)
            return
        for family in task.tested_families(self.families):
            for split, shift in (("pool", NO_SHIFT), ("new tasks", Shift.named("new_tasks"))):
                suite = task.suite(self.spec(), family, shift)
                yield replace(suite, conditions={"family": family, "split": split})
