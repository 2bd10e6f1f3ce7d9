"""An analysis's `data`: the task that it tests a run on, in place of the run's own."""

from collections.abc import Mapping
from typing import Any, Self

from pydantic import SerializeAsAny, ValidationError, field_validator

from icl_lab.config.overrides import assign
from icl_lab.config.settings import explain, raw_choice
from icl_lab.core.capabilities import AdaptsToRun
from icl_lab.core.spaces import Classes, Integers, Signs, Space, Tokens
from icl_lab.core.task import Task
from icl_lab.errors import InputError
from icl_lab.plugins.record import UsesPlugins, class_of_kind, refuse_other_meaning
from icl_lab.runs.config import RunConfig
from icl_lab.runs.inheritance import inherited_keys, keeps_kind
from icl_lab.runs.task_kinds import TASKS, parse_task

REALS = "real numbers"


class TestedTask(UsesPlugins):
    """A task with every key filled in, and the record of its plug-ins. A study stores it, so that
    its report needs neither those plug-ins nor the file of a table."""

    task: SerializeAsAny[Task]

    @field_validator("task", mode="before")
    @classmethod
    def _task_by_kind(cls, given: Any) -> Task:
        return parse_task(given)

    @classmethod
    def of(cls, given: Mapping[str, Any], trained_on: Task) -> Self:
        """Lay the `given` keys over those of `trained_on`. With another kind they stand alone."""
        task_class = (
            class_of_kind(TASKS, given)[0] if raw_choice(given, "kind") else type(trained_on)
        )
        if issubclass(task_class, AdaptsToRun):
            given = task_class.keys_as_test(given, trained_on)
        try:
            task = parse_task(assign(inherited_keys(trained_on, given), given))
        except ValidationError as error:
            raise InputError(explain(error)) from None
        if keeps_kind(trained_on, given):
            refuse_other_meaning(trained_on, task)
        return cls(task=task)


def check_fit(config: RunConfig, task: Task) -> None:
    """Refuse a task whose prompts the run `config` cannot read, or whose labels it cannot give."""
    own = config.data
    for what, ours, theirs in (
        ("inputs", _inputs_in_words(own.x_space), _inputs_in_words(task.x_space)),
        ("labels", _labels_in_words(own.y_space), _labels_in_words(task.y_space)),
    ):
        are_signs_as_reals = what == "labels" and isinstance(task.y_space, Signs) and ours == REALS
        if ours != theirs and not are_signs_as_reals:
            raise InputError(f"the test's {what} are {theirs}, and the model's are {ours}")
    is_of_tokens = isinstance(task.x_space, Tokens)
    length = task.prompt_length - 1 if is_of_tokens else task.context_points
    if config.longest_context is not None and length > config.longest_context:
        raise InputError(
            f"the test has contexts of {length}, and the model has positions for "
            f"{config.longest_context}"
        )
    config.model.check_test(own, task)


def _inputs_in_words(space: Space) -> str:
    if isinstance(space, Tokens):
        return f"tokens of a vocabulary of {space.count}"
    return f"{'whole' if space.is_discrete else 'real'} numbers of dim {space.dim}"


def _labels_in_words(space: Space) -> str:
    if isinstance(space, Classes):
        return f"{space.count} classes"
    return {Signs: "±1", Integers: "whole numbers"}.get(type(space), REALS)
