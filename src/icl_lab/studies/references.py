"""Choosing and checking the references that take a test beside a run."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from icl_lab.analyses.base import Analysis
from icl_lab.analyses.by_suite import SuiteAnalysis
from icl_lab.analyses.references import (
    RANDOM_WEIGHTS,
    RAW_PROMPT,
    UNTRAINED,
    is_path_of_model,
    reference_names,
    reference_spelling,
)
from icl_lab.core.suites import CEILING, IDEAL, SELECTOR, ReferencePredictor
from icl_lab.core.task import Task, reference_named
from icl_lab.errors import InputError, unknown
from icl_lab.models.template import read_template
from icl_lab.plugins.plugin import code_key
from icl_lab.plugins.registry import PREDICTOR
from icl_lab.references.external import template_files
from icl_lab.runs.config import RunConfig
from icl_lab.runs.saved_model import SavedModel
from icl_lab.store.locating import from_folder, is_shipped, locate
from icl_lab.studies.evaluation import Evaluation
from icl_lab.studies.subjects import (
    Ceiling,
    External,
    ModelReference,
    NoNetwork,
    Subject,
    TaskReference,
    UntrainedModel,
)


def references_of(
    evaluation: Evaluation, config: RunConfig, answers: Path | None = None
) -> Iterator[tuple[Subject, Evaluation]]:
    """Yield each reference that the run `config` has, with the test as that reference takes it.
    A served model keeps its answers in the folder `answers`."""
    analysis = evaluation.analysis
    for name in listed_references(evaluation):
        if not (subject := _reference(name, evaluation, config, answers)):
            continue
        taken = evaluation
        if isinstance(analysis, SuiteAnalysis) and (
            subject.is_costly or analysis.limit_all_references
        ):
            taken = evaluation.on_first(analysis.reference_contexts)
        yield subject, taken


def listed_references(evaluation: Evaluation) -> list[str]:
    """Return the names that an analysis lists, or its usual ones. A run may lack some of them."""
    analysis, task, names = evaluation.analysis, evaluation.task, evaluation.analysis.references
    if names is None:
        names = (choice := analysis.reference_choice).usual_for(task)
        # Some tasks leave it out, as being their ceiling. On other data it no longer is.
        if analysis.data and choice.any_predictor and IDEAL in task.references():
            names = tuple(dict.fromkeys([*names, IDEAL]))
    return [*names, *(_other_ideal_learners(analysis) if IDEAL in names else ())]


def _other_ideal_learners(analysis: Analysis) -> dict[str, float]:
    """Return the rates of `other_assumed_noise`, by the names of their ideal learners."""
    rates = analysis.other_assumed_noise if isinstance(analysis, SuiteAnalysis) else ()
    return {f"{IDEAL} at {rate:g}": rate for rate in rates}


def _reference(
    name: str, evaluation: Evaluation, config: RunConfig, answers: Path | None
) -> Subject | None:
    """Return what `name` means for a run, or None if that run has no such reference."""
    analysis, trained_on = evaluation.analysis, config.data
    rate = _other_ideal_learners(analysis).get(name)
    if not _is_offered(IDEAL if rate else name, evaluation, trained_on):
        return None
    if model := analysis.models.get(name):
        return ModelReference(name, model)
    if code := analysis.code.get(code_key(PREDICTOR, name)):
        return External(name, code, evaluation.task, analysis.templates.get(name), answers)
    if name == CEILING:
        ceiling = Ceiling.of(evaluation.suites())
        return ceiling if any(ceiling.by_suite) else None
    if name in (UNTRAINED, RANDOM_WEIGHTS):
        return UntrainedModel(name, config)
    if name == RAW_PROMPT:
        return NoNetwork()
    if (rate or name == IDEAL) and config.why_no_ideal_learner:
        return None
    predictor = _task_reference(IDEAL if rate else name, evaluation.task, trained_on)
    if predictor and rate:
        predictor = predictor.assuming_noise(rate)
    return TaskReference(name, predictor) if predictor and predictor.exists else None


def _task_reference(name: str, tested: Task, trained_on: Task) -> ReferencePredictor | None:
    """Return a task's reference. The ideal learner and the selector know the training task alone.
    Any other is the training task's too, unless a task of another kind is tested and has it."""
    if name in (IDEAL, SELECTOR):
        return reference_named(trained_on, name)
    first, second = (trained_on, tested) if tested.kind == trained_on.kind else (tested, trained_on)
    return reference_named(first, name) or reference_named(second, name)


def _is_offered(name: str, evaluation: Evaluation, trained_on: Task) -> bool:
    analysis, choice = evaluation.analysis, evaluation.analysis.reference_choice
    if code_key(PREDICTOR, name) in analysis.code or name in analysis.models:
        return choice.any_predictor
    return name in choice.named or (
        choice.any_predictor and bool(_task_reference(name, evaluation.task, trained_on))
    )


def check_listed(tests: Sequence[tuple[Evaluation, Task]]) -> None:
    """Refuse a listed reference that means nothing for any of an experiment's runs. `tests` has
    each run's test, with the task that the run trained on."""
    evaluation, trained_on = tests[0]
    choice = evaluation.analysis.reference_choice
    for name in evaluation.analysis.references or ():
        if not any(_is_offered(name, *test) for test in tests):
            of_tasks = [*trained_on.references(), *evaluation.task.references()]
            known = [*choice.named, *(of_tasks if choice.any_predictor else ())]
            raise unknown("reference", name, dict.fromkeys(known))


def check_ideal_learners(analysis: Analysis, configs: Sequence[RunConfig]) -> None:
    """Refuse an analysis that asks for the ideal learner, where every run has a user's loss."""
    choice = analysis.reference_choice
    has_no_other = choice.named == (IDEAL,) and not choice.any_predictor
    is_asked = has_no_other if analysis.references is None else IDEAL in analysis.references
    if is_asked and all(config.train.has_plugin_loss for config in configs):
        raise InputError(f"no run has {IDEAL}: {configs[0].why_no_ideal_learner}")


def folders_of_runs(keys: Any, folder: Path, is_listed: bool = False) -> dict[str, str]:
    """Return where the runs lie that the `references` in a study file's `keys` name, if the file
    is in `folder`."""
    if isinstance(keys, Mapping):
        parts = [(value, str(key).casefold().endswith("references")) for key, value in keys.items()]
    elif isinstance(keys, list | tuple):
        parts = [(value, is_listed) for value in keys]
    elif is_listed and isinstance(keys, str | Path):
        location = from_folder(folder, str(keys))
        is_run = not is_shipped(location) and locate(location)[0].exists()
        return {reference_spelling(str(keys)): location} if is_run else {}
    else:
        return {}
    return {
        name: location
        for value, listed in parts
        for name, location in folders_of_runs(value, folder, listed).items()
    }


def with_models(analysis: Analysis, folders: Mapping[str, str], tasks: Sequence[Task]) -> Analysis:
    """Return `analysis` with the finished models that its references name. `folders` is from
    `folders_of_runs`. A user's predictor, or a reference of the lab's or of the study's `tasks`,
    wins over a folder of its name."""
    if analysis.models:
        raise InputError("models is no key: list a run's folder or trained:NAME in references")

    def is_reference(name: str) -> bool:
        return name in reference_names() or any(reference_named(task, name) for task in tasks)

    models = {
        name: SavedModel.at(folders.get(name, name))
        for name in analysis.references or ()
        if is_path_of_model(name) or (name in folders and not is_reference(name))
        if code_key(PREDICTOR, name) not in analysis.code
    }
    return analysis.model_copy(update={"models": models}) if models else analysis


def with_templates(analysis: Analysis, paths: Mapping[str, Path]) -> Analysis:
    """Return `analysis` with the templates that its language models name, read from their files.
    `paths` says where those that a study file names lie."""
    if analysis.templates:
        raise InputError("templates is no key: name one in references, as hf:MODEL@FILE.yaml")
    templates = {
        name: read_template(paths.get(file, Path(file)))
        for name in analysis.references or ()
        for file in template_files(name)
    }
    if not templates:
        return analysis
    read = analysis.model_copy(update={"templates": templates})
    return read.model_copy(update={"code": read.current_code()})
