"""The kinds of task that a run file can name: the folders of `tasks`, and users' own."""

from collections.abc import Mapping
from functools import cache
from typing import Any

from icl_lab.config.overrides import merge
from icl_lab.config.settings import given_value, written_value
from icl_lab.core.discovery import TASKS, kinds_in, submodules
from icl_lab.core.task import Task
from icl_lab.errors import InputError, unknown
from icl_lab.plugins import registry
from icl_lab.plugins.registry import TASK
from icl_lab.points.own_task import OwnTask
from icl_lab.tokens.own_task import OwnTokenTask, is_of_tokens


@cache
def task_kinds() -> dict[str, type[Task]]:
    """The built-in ones, with the default first."""
    found: dict[str, type[Task]] = {}
    for folder in submodules(TASKS):
        found |= kinds_in(f"{folder}.task", Task)
    return dict(sorted(found.items(), key=lambda item: not item[1].is_default))


@cache
def default_tasks() -> list[Task]:
    """Each built-in kind at its default settings."""
    return [kind.parse({}) for kind in task_kinds().values()]


def _default_kind(given: Any) -> str:
    """Return the kind of a `data` section that names none. Refuse keys that other kinds have."""
    keys = {str(key).casefold() for key in given} if isinstance(given, Mapping) else set()
    default = next(iter(task_kinds()))
    fitting = [kind for kind, task in task_kinds().items() if keys <= task.model_fields.keys()]
    if fitting and default not in fitting:
        stray = min(keys - task_kinds()[default].model_fields.keys())
        raise InputError(
            f"the default kind, {default}, has no key {stray!r}: add kind: {' or '.join(fitting)}"
        )
    return default


def parse_task(given: Any) -> Task:
    if isinstance(given, Task):
        return given
    kinds = task_kinds()
    kind = given_value(given, "kind") or _default_kind(given)
    if kind in kinds:
        return kinds[kind].model_validate(given)
    if not (name := registry.own_name(TASK, written_value(given, "kind"))):
        raise unknown("kind", kind, [*kinds, *registry.names(TASK)])
    own = OwnTokenTask if is_of_tokens(name, given) else OwnTask
    return own.model_validate(merge(given, {"kind": name}))
