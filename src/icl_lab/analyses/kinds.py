"""The analyses that a study file can name: this package's, each task's own, and users'."""

from functools import cache
from typing import Annotated, Any

from pydantic import BeforeValidator, SerializeAsAny

from icl_lab.analyses.base import Analysis
from icl_lab.analyses.plugin_analysis import PluginAnalysis
from icl_lab.config.settings import raw_choice
from icl_lab.core.task import Task
from icl_lab.errors import InputError
from icl_lab.plugins.discovery import classes_in, names_of
from icl_lab.plugins.record import class_of_kind
from icl_lab.plugins.registry import ANALYSIS, Registry, reading_stored


@cache
def _built_in_analyses() -> list[type[Analysis]]:
    """Return the built-in analyses, the general ones first. A task may have its own form of one,
    with the same kind."""
    return classes_in(Analysis, "analyses.*", "tasks.*.analyses.*")


ANALYSES = Registry[Analysis](ANALYSIS, _built_in_analyses, PluginAnalysis)


def parse_analysis(keys: Any) -> Analysis:
    if isinstance(keys, Analysis):
        return keys
    if raw_choice(keys, "kind") is None:
        raise InputError(f"an analysis needs a kind: one of {', '.join(ANALYSES.built_ins)}")
    cls, keys = class_of_kind(ANALYSES, keys)
    return cls.parse(keys)


def for_task(analysis: Analysis, task: Task) -> Analysis:
    """Return the analysis in that task's own form, if it has one. Refuse a task of another kind."""
    if isinstance(analysis, PluginAnalysis):
        return analysis
    forms = [cls for cls in _built_in_analyses() if analysis.kind in names_of(cls)]
    for cls in forms[1:]:
        if isinstance(task, cls.needs.task):
            with reading_stored():  # the plug-ins are recorded already
                return cls.parse(analysis.model_dump(exclude_defaults=True))
    if not isinstance(task, analysis.needs.task):
        wanted = analysis.needs.task.model_fields["kind"].default
        fitting = dict.fromkeys(
            names_of(cls)[0] for cls in _built_in_analyses() if isinstance(task, cls.needs.task)
        )
        raise InputError(
            f"{analysis.kind} tests runs on {wanted} data, and this is {task.kind}, "
            f"which takes {', '.join(fitting)}"
        )
    return analysis


AnyAnalysis = Annotated[SerializeAsAny[Analysis], BeforeValidator(parse_analysis)]
