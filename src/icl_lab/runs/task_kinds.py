"""Parsing a `data` section as the task that its `kind` names."""

from collections.abc import Mapping
from functools import cache
from typing import Any

from icl_lab.config.settings import raw_choice
from icl_lab.core.capabilities import FromDataset
from icl_lab.core.task import Task
from icl_lab.errors import InputError
from icl_lab.plugins.discovery import classes_in
from icl_lab.plugins.record import class_of_kind
from icl_lab.plugins.registry import TASK, Registry
from icl_lab.points.plugin_task import PluginPointTask
from icl_lab.tokens.plugin_task import PluginTokenTask, is_of_tokens

DEFAULT_KIND = "functions"


def _built_in_tasks() -> list[type[Task]]:
    return classes_in(Task, f"tasks.{DEFAULT_KIND}.task", "tasks.*.task")


TASKS = Registry[Task](TASK, _built_in_tasks, PluginPointTask)


@cache
def default_tasks() -> list[Task]:
    """Return each built-in task at its default settings, with the default kind first. A task of a
    data set has no default."""
    return [cls.parse({}) for cls in TASKS.built_ins.values() if not issubclass(cls, FromDataset)]


def parse_task(section: Any) -> Task:
    if isinstance(section, Task):
        return section
    if raw_choice(section, "kind") is None:
        _refuse_keys_of_other_kinds(section)
        return TASKS[DEFAULT_KIND].model_validate(section)
    cls, section = class_of_kind(TASKS, section)
    if cls is PluginPointTask and is_of_tokens(section):
        cls = PluginTokenTask
    return cls.model_validate(section)


def _refuse_keys_of_other_kinds(section: Any) -> None:
    """Name the missing `kind`, where a section without one has the keys of another task."""
    keys = {str(key).casefold() for key in section} if isinstance(section, Mapping) else set()
    fitting = [kind for kind, cls in TASKS.built_ins.items() if keys <= cls.model_fields.keys()]
    if fitting and DEFAULT_KIND not in fitting:
        stray = min(keys - TASKS[DEFAULT_KIND].model_fields.keys())
        raise InputError(
            f"the default kind, {DEFAULT_KIND}, has no key {stray!r}: "
            f"add kind: {' or '.join(fitting)}"
        )
