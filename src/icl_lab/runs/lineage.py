"""What a run records of the models that it descends from, so that it needs none of their files."""

from collections.abc import Sequence
from typing import Any

from pydantic import SerializeAsAny, ValidationInfo, field_validator

from icl_lab.config.settings import Settings
from icl_lab.core.capabilities import HasLineage
from icl_lab.core.task import Task
from icl_lab.plugins.registry import reading_stored
from icl_lab.runs.task_kinds import parse_task


class Ancestor(Settings):
    """One earlier stage of a model's training. `data` is None if the stage's folder was lost
    before anything recorded what it held."""

    name: str  # as `train.start_from` named it
    id: str  # of the ancestor's run
    step: int = 0  # how long the weights that were handed on had trained in that run
    recipe: str = ""  # a hash that it shares with the other seeds of that run
    code: dict[str, str] = {}  # the record of plug-ins, which says what the names in `data` mean
    data: SerializeAsAny[Task] | None = None
    data_seed: int = 0  # of the ancestor's training prompts
    data_start: dict[str, int] = {}  # where its own parent had left the data

    @field_validator("data", mode="before")
    @classmethod
    def _data_by_kind(cls, given: Any, info: ValidationInfo) -> Task | None:
        with reading_stored(info.data.get("code")):  # so that no plug-in is needed
            return None if given is None else parse_task(given)

    def start_for(self, task: Task) -> dict[str, int]:
        """Return where a child that trains on `task` takes up this ancestor's data."""
        if self.data is None or not isinstance(task, HasLineage):
            return {}
        return task.start_after(self.data, self.data_start, self.step, self.data_seed)


def tasks_trained_on(ancestors: Sequence[Ancestor]) -> list[Task | None]:
    """Return the data of each ancestor that took a step, or None where that is not known."""
    return [ancestor.data for ancestor in ancestors if ancestor.step or ancestor.data is None]
