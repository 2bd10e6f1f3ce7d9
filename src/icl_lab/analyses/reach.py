"""How far from its training tasks a model reaches: its score on linear functions, against the angle
between their w and the first axis, which is the centre of `data.cap`."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Annotated, Literal

from pydantic import Field

from icl_lab.analyses.by_suite import SuiteAnalysis, metrics_of
from icl_lab.analyses.charts import BANDS, Chart, Curves, Experiment
from icl_lab.analyses.references import WITH_CEILING
from icl_lab.core.suites import Suite
from icl_lab.core.task import Task
from icl_lab.errors import InputError
from icl_lab.points.family_task import FamilyTask
from icl_lab.runs.config import RunConfig


class Reach(SuiteAnalysis):
    reference_choice = WITH_CEILING
    conditions = ("family", "angle")
    curves_by = ("angle",)

    kind: Literal["reach"] = "reach"
    families: tuple[()] = ()  # always the task's linear one
    angles: tuple[Annotated[float, Field(ge=0, le=180)], ...] = Field(
        tuple(range(0, 181, 15)),
        min_length=1,
        description="The angles between w and the axis, in degrees.",
    )

    def check(self, config: RunConfig) -> None:
        super().check(config)
        if not isinstance(config.data, FamilyTask):
            raise InputError(f"reach turns the w of linear or LC, which {config.data.kind} lacks")
        config.data.check_has_angles("reach")

    def suites(self, task: FamilyTask) -> Iterator[Suite]:
        """Yield the same contexts at each angle: only the direction of w differs."""
        for angle in sorted(set(self.angles)):
            (suite,) = task.at_angle(float(angle)).suites(self.spec())
            shown = int(angle) if angle % 1 == 0 else angle
            yield replace(suite, conditions=suite.conditions | {"angle": shown})

    def metric_names(self, task: FamilyTask) -> list[str]:
        return metrics_of(self.suites(task))

    def charts(self, experiment: Experiment) -> Iterator[Chart]:
        panels = [
            panel
            for _, part in experiment.split("family")
            for panel in part.where(metric=part.metrics[0].name).panels("family")
        ]
        cap, *others = {_cap_of(config.trained_on) for config in experiment.configs.values()}
        shaded = None if others or not isinstance(cap, float) else (cap, "outside the cap")
        caption = f"The same contexts, with w turned to each angle. {BANDS}"
        yield Curves(caption, panels, "angle", "angle of w from the first axis (°)", shaded=shaded)


def _cap_of(task: Task) -> float | tuple[float, float] | None:
    return task.cap if isinstance(task, FamilyTask) else None
