"""The names that tables of scores had before one rule named them all. This is frozen: it must
give those very hashes for as long as such folders are to open."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from icl_lab.analyses.base import Analysis
from icl_lab.analyses.by_suite import SuiteAnalysis
from icl_lab.config.settings import digest
from icl_lab.core.suites import IDEAL, SELECTOR
from icl_lab.core.task import Task
from icl_lab.plugins.registry import ANALYSIS, MIXER, MODEL
from icl_lab.points.family_task import listed_families
from icl_lab.runs.config import RunConfig
from icl_lab.store import files
from icl_lab.studies.evaluation import Evaluation
from icl_lab.studies.subjects import (
    REFERENCE_VERSION,
    Ceiling,
    External,
    ModelReference,
    Subject,
    TrainedModel,
)
from icl_lab.tasks.arithmetic.analyses.base import ArithmeticAnalysis
from icl_lab.tasks.arithmetic.task import ArithmeticTask
from icl_lab.tasks.functions.task import FunctionTask
from icl_lab.tasks.items.task import ItemTask
from icl_lab.tasks.regression.task import RegressionTask

OPTIONS = {"sparse": "sparsity", "relu": "hidden", "tree": "depth"}  # by family of regression
OPTIONS |= {"sparse-parity": "sparsity", "sparse-conjunction": "sparsity"}


def earlier_paths(
    evaluation: Evaluation, subject: Subject, config: RunConfig, directory: Path
) -> Iterator[Path]:
    """Yield the files in `directory` that hold these scores under an earlier name."""
    if evaluation.analysis.data or isinstance(subject, ModelReference):  # neither existed then
        names = []
    elif isinstance(subject, TrainedModel):
        names = _names_of_model(evaluation.analysis, subject)
    else:
        names = [_name_of_reference(evaluation, subject, config)]
    return filter(Path.exists, (files.plain_or_compressed(directory / name) for name in names))


def _names_of_model(analysis: Analysis, model: TrainedModel) -> list[str]:
    config, weights = model.run.config, model.run.folder.recorded_status().digest
    spellings = [{"snapshots": model.snapshots} if model.snapshots else {}]
    if analysis.needs.snapshots and model.snapshots == "all":  # which a study could leave unsaid
        spellings.append({})
    keys = (_key(analysis, config.data, snapshots) for snapshots in spellings)
    hashes = (digest([weights, config.id, key]) for key in keys)
    return [f"{analysis.kind}-{hashed}-v{analysis.version}.csv" for hashed in hashes]


def _name_of_reference(evaluation: Evaluation, subject: Subject, config: RunConfig) -> str:
    analysis, task = evaluation.analysis, config.data
    if isinstance(subject, Ceiling) and not all(subject.by_suite) and analysis.kind != "error":
        suites = (suite for suite, _, _ in subject.load(evaluation.suites(), "cpu"))
        families = tuple(dict.fromkeys(suite.conditions["family"] for suite in suites))
        analysis = analysis.model_copy(update={"families": families})
    knowledge = config.id if subject.network_config else _knowledge(task, subject.kind)
    key = [subject.name, knowledge, _key_for_references(analysis, task)]
    key += [value for what, value in config.code.items() if not what.startswith((MODEL, MIXER))]
    key += [subject.code] if isinstance(subject, External) else []
    versions = f"v{analysis.version}.{REFERENCE_VERSION}"
    return f"{analysis.kind}-{subject.kind}-{digest(key)}-{versions}.csv"


def _key(analysis: Analysis, task: Task, snapshots: dict[str, Any]) -> Any:
    kind, families = analysis.kind, getattr(analysis, "families", None)
    keys = analysis.identity() | snapshots | ({} if families is None else {"families": families})
    if f"{ANALYSIS} {kind}" in analysis.code:
        return [keys, _beyond_run(task, families or ())]
    if isinstance(analysis, ArithmeticAnalysis) and isinstance(task, ArithmeticTask):
        key = [keys, digest(analysis.tasks_for(task).members)]
        key += [digest(task.inherited_tasks)] if task.inherited_tasks else []
        if kind in ("exact_match", "decimal_places"):
            return [key, ["validation", "test"] if analysis.over or task.test else ["validation"]]
        return [key, _beyond_run(task, ())] if kind == "mistakes" else key
    if kind == "error":
        return [keys, _options(task, families or ())]
    if isinstance(analysis, SuiteAnalysis):
        keys["families"] = listed_families(task, analysis.families)
        beyond = _beyond_run(task, analysis.families)
        return keys if beyond is None else [keys, beyond]
    if kind == "patching" and isinstance(task, ArithmeticTask):
        return [keys, task.test and [digest(task.test.members), task.test.held_out]]
    return [keys, _beyond_run(task, ())] if kind in ("patching", "probe") else keys


def _key_for_references(analysis: Analysis, task: Task) -> Any:
    key = _key(analysis, task, {})
    if isinstance(analysis, ArithmeticAnalysis):
        return key
    if not isinstance(analysis, SuiteAnalysis) or analysis.kind == "ideal_gap":
        return [key, task]
    if isinstance(task, FunctionTask):
        later = [value for name, value in task.identity().items() if name in ("classes", "inputs")]
        return [key, task.dim, task.points, task.tested_families(analysis.families), *later]
    if isinstance(task, RegressionTask):
        return [key, task.model_copy(update=dict.fromkeys(["examples", "dim_ramp", "points_ramp"]))]
    return [key, task]


def _beyond_run(task: Task, families: tuple[str, ...]) -> Any:
    """Return what decided a task's suites, and was no part of a run's id."""
    if isinstance(task, RegressionTask):
        return _options(task, task.tested_families(families))
    if isinstance(task, ArithmeticTask):
        return task.test and digest(task.test.members)
    return task.burst if isinstance(task, ItemTask) else None


def _options(task: Task, families: tuple[str, ...]) -> dict[str, int]:
    return {key: getattr(task, key) for family, key in OPTIONS.items() if family in families}


def _knowledge(task: Task, reference: str) -> Any:
    """Return what a reference was told of the task."""
    if isinstance(task, FunctionTask):
        return {IDEAL: task, SELECTOR: task.seen_families}.get(reference)
    if isinstance(task, ArithmeticTask) and reference == SELECTOR and task.inherited_tasks:
        return [task, digest(task.inherited_tasks)]
    return None if isinstance(task, RegressionTask) else task
