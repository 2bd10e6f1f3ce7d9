"""The analyses that a study file can name: this package's, each task's own, and users'."""

from functools import cache
from typing import Annotated, Any

from pydantic import BeforeValidator, SerializeAsAny

from icl_lab.analyses.base import Analysis
from icl_lab.analyses.own import OwnAnalysis
from icl_lab.config.overrides import merge
from icl_lab.config.settings import given_value, written_value
from icl_lab.core.discovery import TASKS, kinds_in, submodules
from icl_lab.core.task import Task
from icl_lab.errors import InputError, unknown
from icl_lab.plugins import registry
from icl_lab.plugins.registry import ANALYSIS, reading_stored


@cache
def analysis_classes() -> dict[str, list[type[Analysis]]]:
    """By kind. A task's folder may have its own form of a general one, listed after it."""
    packages = ["icl_lab.analyses", *(f"{folder}.analyses" for folder in submodules(TASKS))]
    found: dict[str, list[type[Analysis]]] = {}
    for module in (module for package in packages for module in submodules(package)):
        for kind, cls in kinds_in(module, Analysis).items():
            found.setdefault(kind, []).append(cls)
    return found


def analysis_kinds() -> dict[str, type[Analysis]]:
    return {kind: classes[0] for kind, classes in analysis_classes().items()}


def parse_analysis(given: Any) -> Analysis:
    if isinstance(given, Analysis):
        return given
    kinds = analysis_kinds()
    if (kind := given_value(given, "kind")) is None:
        raise InputError(f"an analysis needs a kind: one of {', '.join(kinds)}")
    if kind in kinds and not _is_users(given):
        return kinds[kind].parse(given)
    if not (name := registry.own_name(ANALYSIS, written_value(given, "kind"))):
        raise unknown("kind", kind, [*kinds, *registry.names(ANALYSIS)])
    return OwnAnalysis.parse(merge(given, {"kind": name}))


def _is_users(given: Any) -> bool:
    """Return whether `given` names a user's analysis, which wins over a built-in one."""
    name = written_value(given, "kind")
    if registry.is_stored():
        return f"{ANALYSIS} {name}" in given.get("code", {})
    return bool(registry.lookup(ANALYSIS, name))


def for_task(analysis: Analysis, task: Task) -> Analysis:
    """The analysis in that task's own form, if it has one. It may refuse the task."""
    if not isinstance(task, analysis.task_type):
        wanted = analysis.task_type.model_fields["kind"].default
        fitting = [
            kind for kind, cls in analysis_kinds().items() if isinstance(task, cls.task_type)
        ]
        raise InputError(
            f"{analysis.kind} tests runs on {wanted} data, and this is {task.kind}, "
            f"which takes {', '.join(fitting)}"
        )
    if isinstance(analysis, OwnAnalysis):
        return analysis
    for cls in analysis_classes()[analysis.kind][1:]:
        if isinstance(task, cls.task_type):
            with reading_stored():  # its plug-ins are recorded already
                return cls.parse(analysis.model_dump(exclude_defaults=True))
    return analysis


AnyAnalysis = Annotated[SerializeAsAny[Analysis], BeforeValidator(parse_analysis)]
